from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Self, TypeAlias, TypedDict, final, type_check_only

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Features: TypeAlias = list[tuple[str, int | None]]
_Keywords: TypeAlias = Mapping[str, object]
_Path: TypeAlias = str | PathLike[str]

__all__ = [
    "VERSION",
    "ArrowTable",
    "Model",
    "embed_files",
    "fit_array",
    "fit_mapper",
    "fit_table",
    "get_memory_limit",
    "get_sample_size",
    "render_html",
    "render_mapper_html",
    "render_png",
    "transform_files",
    "transform_table",
    "write_file",
]

VERSION: str

@type_check_only
class FitResult(TypedDict):
    model: Model
    report: str
    warnings: list[str]

@final
class ArrowTable:
    def __new__(cls, producer: object) -> Self: ...
    @staticmethod
    def from_columns(columns: Sequence[tuple[str, _Array | list[str | None]]]) -> ArrowTable: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    @property
    def columns(self) -> list[tuple[str, bool]]: ...
    def select_features(self, options: _Keywords) -> _Features: ...
    def read_features(self, features: _Features, thread_count: int) -> _Array: ...

@final
class Model:
    def __new__(cls, bytes: bytes) -> Self: ...
    @staticmethod
    def load(path: _Path) -> Model: ...
    def save(self, path: _Path) -> None: ...
    def get_info(self) -> str: ...
    @property
    def features(self) -> _Features: ...
    @property
    def is_double(self) -> bool: ...
    def transform(self, rows: _Array, row_offset: int, thread_count: int) -> _Array: ...
    def transform_table(self, table: ArrowTable, features: _Features, thread_count: int) -> _Array: ...
    def compute_geodesics(self, rows: _Array | None, thread_count: int) -> _Array: ...

def get_memory_limit() -> int: ...
def get_sample_size(keywords: _Keywords) -> int: ...
def fit_array(
    rows: _Array,
    features: _Features | None,
    params: _Keywords,
    init: object,
    weights: _Array | None,
    thread_count: int,
) -> tuple[FitResult, _Array]: ...
def fit_table(table: ArrowTable, params: _Keywords, options: _Keywords, thread_count: int) -> FitResult: ...
def transform_table(model: Model, table: ArrowTable, options: _Keywords, thread_count: int) -> ArrowTable: ...
def embed_files(
    inputs: list[_Path],
    output: _Path,
    read_options: _Keywords,
    params: _Keywords,
    options: _Keywords,
    thread_count: int,
) -> FitResult: ...
def transform_files(
    model: Model, inputs: list[_Path], output: _Path, read_options: _Keywords, options: _Keywords, thread_count: int
) -> tuple[int, list[str]]: ...
def render_html(table: ArrowTable, args: object) -> tuple[bytes, list[str]]: ...
def render_png(table: ArrowTable, args: object) -> bytes: ...
def fit_mapper(input: object, labels: ArrowTable | None, thread_count: int) -> tuple[str, _Array, list[str]]: ...
def render_mapper_html(input: object, labels: ArrowTable | None, args: object, thread_count: int) -> bytes: ...
def write_file(path: _Path, content: bytes) -> None: ...
