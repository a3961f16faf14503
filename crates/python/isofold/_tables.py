"""Functions of data in memory that need no estimator."""

from typing import Unpack

from . import _inputs, _native
from ._files import FitParams
from ._inputs import Array, ColumnNames, Data, Missing
from ._model import Model, wrap_and_warn


def fit(
    table: Data,
    *,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    label: str | None = None,
    window: int | None = None,
    hop: int | None = None,
    group_by: ColumnNames | None = None,
    sample_rate: float | None = None,
    time_column: str | None = None,
    missing: Missing = "error",
    memory: int | None = None,
    n_jobs: int | None = None,
    **params: Unpack[FitParams],
) -> Model:
    """Fit a model to a pandas, Polars or Arrow table, with the column rules of `embed`.

    Unlike an estimator, it takes categories, dates and timestamps. The parameters are those of `embed`.

    Returns
    -------
    Model
    """
    options: dict[str, object] = {"features": features, "exclude": exclude, "missing": missing, "memory": memory}
    options |= {"label": label, "window": window, "hop": hop, "group_by": group_by}
    options |= {"sample_rate": sample_rate, "time_column": time_column}
    thread_count = _inputs.get_thread_count(n_jobs)
    return wrap_and_warn(_native.fit_table(_inputs.require_table(table), params, options, thread_count))


def impute(X: Data, *, standardize: bool = False, random_state: int = 0, n_jobs: int | None = None) -> Array:
    """Estimate each NaN or null in `X` by a regression on the most similar rows.

    Parameters
    ----------
    X : {array-like, table} of shape (n_samples, n_features)
        No row needs to be complete. A row without any value becomes the mean.
    standardize : bool, default=False
        Whether rows are compared after scaling each feature to unit variance.
    random_state : int, default=0
        Seeds the sample of a large input.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
    """
    features, thread_count = None, _inputs.get_thread_count(n_jobs)
    if (table := _inputs.as_table(X)) is None:
        rows = _inputs.as_matrix(X)
    else:
        features = _inputs.select_features(table)
        rows, _ = _native.read_incomplete(table, features, None, thread_count)
    params = {"standardize": standardize, "random_state": random_state, "memory": _native.get_memory_limit()}
    return _native.fit_imputer(rows, features, params, thread_count)[1]
