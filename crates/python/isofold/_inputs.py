"""Converts user input to the types that the extension accepts."""

import datetime
import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from ._native import ArrowTable, read_incomplete

Array: TypeAlias = NDArray[Any]
ColumnNames: TypeAlias = str | Sequence[str]
"""One name or glob, or several."""
Data: TypeAlias = Any
"""An array, a sparse matrix, a data frame, or any object with `__arrow_c_stream__`."""
Features: TypeAlias = list[tuple[str, int | None]]
"""The name of each feature column, and its length if it contains vectors."""
Missing: TypeAlias = Literal["error", "skip", "impute"]
Path: TypeAlias = str | os.PathLike[str]
RandomState: TypeAlias = int | np.random.RandomState | None

_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))

# The engine rejects non-finite values itself, and its error names the row and column.
CHECK_ARRAY_PARAMS = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "order": "C",
    "ensure_all_finite": False,
}


def get_thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for `n_jobs`; 0 means one per core."""
    if n_jobs is not None:
        return int(joblib.effective_n_jobs(n_jobs))
    # joblib limits the threads of its workers through this variable.
    thread_limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(thread_limit) if thread_limit.isdecimal() else 0


def resolve_seed(random_state: RandomState) -> int:
    """Return `random_state` if it is an integer, else a seed drawn from it."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def is_plain_matrix(data: Data) -> bool:
    """Return whether `check_array`, which takes longer than transforming a row, would at most copy `data`."""
    return type(data) is np.ndarray and data.ndim == 2 and data.size > 0 and data.dtype in _DTYPES


def as_matrix(data: Data) -> Data:
    """Return `data` as a float array or CSR matrix that the extension can borrow, copying it only if necessary."""
    rows = np.ascontiguousarray(data) if is_plain_matrix(data) else check_array(data, **CHECK_ARRAY_PARAMS)
    return to_canonical(rows)


def to_canonical(rows: Data) -> Data:
    """Return the array `rows` aligned, or the CSR matrix `rows` with sorted indices and no duplicates."""
    if not is_sparse(rows):
        return rows if rows.flags.aligned else rows.copy()
    if rows.has_canonical_format and rows.data.flags.carray:
        return rows
    rows = rows.copy()
    rows.sum_duplicates()
    return rows


def is_sparse(data: Data) -> bool:
    """Unlike `issparse`, this does not narrow the type of `data` to a base class without attributes."""
    return bool(issparse(data))


def is_pandas(data: Data) -> bool:
    """Return whether `data` is a pandas frame or series, without importing pandas."""
    return hasattr(data, "iloc")


def as_table(data: Data) -> ArrowTable | None:
    """Import the record batches of `data`, or return `None` if it should be read as an array."""
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # A Polars LazyFrame.
        data = data.collect()
    if not hasattr(data, "__arrow_c_stream__"):
        return None
    # pandas needs pyarrow to export a stream, so only frames with a vector column are exported.
    if is_pandas(data):
        first_row = np.asarray(data.iloc[:1]).ravel()
        if first_row.dtype != object:
            return None
        if not any(np.ndim(cell) for cell in first_row):
            _check_numeric(getattr(data, "columns", ()), first_row)
            return None
    return ArrowTable(data)


def require_table(data: Data) -> ArrowTable:
    """Import `data` with the type of each column, even if it is a pandas frame of scalars."""
    table = ArrowTable(data) if is_pandas(data) else as_table(data)
    if table is None:
        raise TypeError(f"expected a data frame or an Arrow table, not {type(data).__name__}")
    return table


def _check_numeric(names: Iterable[object], row: Array) -> None:
    """Reject a string or date in `row` by column name, which scikit-learn's error omits."""
    for name, cell in zip(names, row, strict=False):
        if isinstance(cell, str | datetime.date):
            try:
                float(str(cell))
            except ValueError:
                raise ValueError(f"column `{name}` contains {cell!r}, which is not a number") from None


def _is_unnamed(features: Features) -> bool:
    """Return whether `features` are those of a model that was fitted to an array."""
    return len(features) == 1 and features[0][0] == "features" and features[0][1] is not None


def select_features(table: ArrowTable, fitted_features: Features | None = None) -> Features:
    """Select `fitted_features` if they are named, else the vector column, else every column."""
    if fitted_features and not _is_unnamed(fitted_features):
        return fitted_features
    if any(is_nested for _, is_nested in table.columns):
        return table.select_features({})
    names = [name for name, _ in table.columns if not name.startswith("__index_level_")]
    return table.select_features({"features": names})


def read_training_data(estimator: BaseEstimator, data: Data) -> tuple[Data, Features | None]:
    """Return a dense or CSR matrix of shape (n_samples, n_features), and its features if named.

    Sets `n_features_in_` and `feature_names_in_` on `estimator`.
    """
    table = as_table(data)
    if table is None:
        rows = validate_data(estimator, data, ensure_min_samples=2, **CHECK_ARRAY_PARAMS)
        names = getattr(estimator, "feature_names_in_", ())
        return rows, [(name, None) for name in names] or None
    features = select_features(table)
    thread_count = get_thread_count(estimator.n_jobs)
    if getattr(estimator, "missing", None) == "impute":
        rows, _ = read_incomplete(table, features, None, thread_count)
    else:
        rows = table.read_features(features, thread_count)
    validate_data(estimator, rows, skip_check_array=True)
    if all(length is None for _, length in features):
        estimator.feature_names_in_ = np.array([name for name, _ in features], dtype=object)
    return rows, features
