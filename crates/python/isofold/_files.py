"""Streams input files to output files, in memory that is independent of the row count."""

import os
from collections.abc import Iterable
from typing import Literal, TypedDict, Unpack

from . import _inputs, _native
from ._estimator import BaseEmbedding, get_model
from ._inputs import ColumnNames, Missing, Path
from ._model import Model, issue_warnings, wrap_and_warn


class FitParams(TypedDict, total=False):
    """The parameters of a fit, with the command's defaults and metric names."""

    method: Literal["isomap", "mds", "classical-mds", "pca"]
    n_components: int
    n_neighbors: int | Literal["auto"]
    radius: float
    graph: Literal["auto", "plain"]
    metric: str
    sample: int | Literal["all"]
    landmarks: int | Literal["all"]
    max_iter: int
    min_relative_change: float
    nonmetric: bool
    standardize: bool
    keep_outliers: bool
    random_state: int
    assess: bool


class ReadOptions(TypedDict, total=False):
    """The parameters of `embed` that override the inferred dialect of text files."""

    header: bool
    delimiter: str
    quote: str
    decimal: Literal[".", ","]
    skip_rows: int
    encoding: str


def embed(
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    label: str | None = None,
    window: int | None = None,
    hop: int | None = None,
    sample_rate: float | None = None,
    time_column: str | None = None,
    keep: ColumnNames | None = None,
    missing: Missing = "error",
    group_by: ColumnNames | None = None,
    distance: bool = False,
    predict: bool = False,
    anomaly: bool = False,
    prefix: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    escape_formulas: bool = True,
    prune: bool | None = None,
    memory: int | None = None,
    n_jobs: int | None = None,
    **params: Unpack[FitParams],
) -> Model:
    """Fit a model to files and write the coordinates of every row, as `isofold embed` does.

    Parameters
    ----------
    inputs : path or iterable of paths
        Files in any format that the command reads, directories, globs or Delta tables. Any path
        may be an `s3://`, `gs://` or `az://` URL.
    output : path
        A file, whose extension selects the format, or a directory.
    features : str or sequence of str, default=None
        Column names or globs. `None` selects the only vector column, or else the numeric columns.
        A named column of text or booleans is a category, and one of dates or timestamps is a number.
    exclude : str or sequence of str, default=None
        Columns that are not features.
    label : str, default=None
        The column whose labels the model stores, for `predict`.
    window : int, default=None
        Embed the mean, standard deviation, minimum and maximum of this many consecutive rows.
    hop : int, default=None
        The rows from the start of one window to the start of the next. `None` is `window`.
    sample_rate : float, default=None
        The rows per second, at which a board samples. `None` measures it from `time_column`.
    time_column : str, default=None
        The column of times. `None` selects it by its type or name.
    keep : str or sequence of str, default=None
        The passthrough columns. `None` keeps every column that is not a feature.
    missing : {"error", "skip", "impute"}, default="error"
        "skip" writes null coordinates for a row that contains a null, NaN or infinity. "impute"
        estimates each null or NaN from similar rows.
    group_by : str or sequence of str, default=None
        No window spans a change in these columns. In `transform`, `None` is those of the fit.
    distance : bool, default=False
        Whether to add a column with each row's distance to the training set.
    predict : bool, default=False
        Whether to add `predicted_label`, by a vote of the nearest training rows.
    anomaly : bool, default=False
        Whether to add `anomaly_score`. About 1% of unseen rows like the training rows exceed 1.
    prefix : str, default=None
        The prefix of the new columns' names, instead of "dim_".
    header : bool, default=None
        Whether text inputs have a header row. `None` infers it, as for the next four parameters.
    delimiter : str, default=None
        The character between the cells of text inputs.
    quote : str, default=None
        The character around quoted cells, or "none".
    decimal : {".", ","}, default=None
        The decimal separator. If it is set, numbers may have thousands separators.
    skip_rows : int, default=None
        The number of lines above the header.
    encoding : str, default=None
        The encoding of text inputs, such as "windows-1252". `None` is UTF-8, or the byte-order mark's.
    escape_formulas : bool, default=True
        Whether CSV and TSV files escape text that a spreadsheet would execute.
    prune : bool, default=None
        Whether to delete the files that isofold wrote to an output directory for inputs that no longer
        exist. `None` keeps them, but raises `ValueError` if newer outputs may hold the same rows.
    memory : int, default=None
        The memory budget in bytes. `None` is 2 GiB.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.
    **params
        The command's options for a fit: `method`, `n_components`, `n_neighbors`, `radius`, `graph`,
        `metric`, `sample`, `landmarks`, `max_iter`, `min_relative_change`, `nonmetric`,
        `standardize`, `keep_outliers`, `random_state` and `assess`. `metric="cosine"` is the chord,
        sqrt(2 - 2 cos), which `Isomap` calls "chord"; the "cosine" of `Isomap` is 1 - cos.

    Returns
    -------
    Model
    """
    read_options, options = _split_options(locals())
    options |= {"features": features, "exclude": exclude, "label": label}
    options |= {"window": window, "hop": hop, "sample_rate": sample_rate, "time_column": time_column}
    thread_count = _inputs.get_thread_count(n_jobs)
    return wrap_and_warn(_native.embed_files(_list_paths(inputs), output, read_options, params, options, thread_count))


def transform(
    model: Model | BaseEmbedding,
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    keep: ColumnNames | None = None,
    missing: Missing = "error",
    group_by: ColumnNames | None = None,
    distance: bool = False,
    predict: bool = False,
    anomaly: bool = False,
    max_drift: float | None = None,
    prefix: str | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    quote: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    escape_formulas: bool = True,
    prune: bool | None = None,
    memory: int | None = None,
    n_jobs: int | None = None,
) -> int:
    """Transform the rows of files and write their coordinates, as `isofold transform` does.

    `model` is a `Model` or a fitted estimator. If more than the fraction `max_drift` of the rows have
    an anomaly score above 1, nothing is written and `ValueError` is raised. The other parameters are
    those of `embed`.

    Returns
    -------
    int
        The number of rows written.
    """
    read_options, options = _split_options(locals())
    options["max_drift"] = max_drift
    native, thread_count = get_model(model)._native, _inputs.get_thread_count(n_jobs)
    paths = _list_paths(inputs)
    row_count, messages = _native.transform_files(native, paths, output, read_options, options, thread_count)
    issue_warnings(messages)
    return row_count


def inverse_transform(
    model: Model | BaseEmbedding,
    inputs: Path | Iterable[Path],
    output: Path,
    *,
    keep: ColumnNames | None = None,
    missing: Literal["error", "skip"] = "error",
    prefix: str | None = None,
    escape_formulas: bool = True,
    prune: bool | None = None,
    memory: int | None = None,
    n_jobs: int | None = None,
    **read_options: Unpack[ReadOptions],
) -> int:
    """Map the coordinates in files to features, and write those, as `isofold inverse-transform` does.

    `prefix` is that of the input's coordinates. The other parameters are those of `transform`.

    Returns
    -------
    int
        The number of rows written.
    """
    options: dict[str, object] = {
        "keep": keep,
        "missing": missing,
        "prefix": prefix,
        "escape_formulas": escape_formulas,
    }
    options |= {"prune": prune, "memory": memory}
    native, paths, thread_count = get_model(model)._native, _list_paths(inputs), _inputs.get_thread_count(n_jobs)
    row_count, messages = _native.inverse_transform_files(native, paths, output, read_options, options, thread_count)
    issue_warnings(messages)
    return row_count


def _split_options(arguments: dict[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """Return the read options and the job options among the `arguments` of `embed` or `transform`."""
    read_names = ("header", "delimiter", "quote", "decimal", "skip_rows", "encoding")
    column_names = ("keep", "group_by", "distance", "predict", "anomaly", "prefix")
    job_names = (*column_names, "missing", "escape_formulas", "prune", "memory")
    return {name: arguments[name] for name in read_names}, {name: arguments[name] for name in job_names}


def _list_paths(inputs: Path | Iterable[Path]) -> list[Path]:
    if len(getattr(inputs, "shape", ())) > 1:
        raise TypeError("inputs must be paths; for data in memory, use an estimator such as Isomap")
    return [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
