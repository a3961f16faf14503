"""A fitted model, in the format that the command saves and loads."""

import json
import sys
import warnings
from collections.abc import Iterable
from typing import Any, Literal, overload

import numpy as np
from sklearn.utils import check_array

from . import _inputs, _labels, _native
from ._inputs import Array, Data, Missing, Path


class IsofoldWarning(UserWarning):
    """A fit deviated from the standard algorithm, or an input or output needs attention."""


def issue_warnings(messages: Iterable[str]) -> None:
    """Issue each message at the first stack frame outside this package and scikit-learn's wrappers."""
    frame, stack_level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") in ("isofold", "sklearn.utils"):
        frame, stack_level = frame.f_back, stack_level + 1
    for message in messages:
        warnings.warn(message, IsofoldWarning, stacklevel=stack_level)


class Model:
    """A fitted model of any method. It is immutable and thread-safe.

    `load`, `embed` and `spark.fit` return one, and an estimator has one as `model_`.

    Attributes
    ----------
    report : dict or None
        The report of the fit, as `isofold embed --report` writes it. `None` after `load`.
    """

    def __init__(self, native: _native.Model, report: dict[str, Any] | None = None) -> None:
        self._native = native
        self.report = report

    def __repr__(self) -> str:
        info = self.facts
        return f"<isofold.Model {info['identity']}: {info['method']}, {info['dims']} dimensions>"

    @property
    def facts(self) -> dict[str, Any]:
        """The model's parameters, features and size, as `isofold inspect --json` prints them."""
        return dict(json.loads(self._native.get_info()))

    @property
    def value_names(self) -> list[str]:
        """The name of each column of `impute` and `inverse_transform`: "x", "pixels[0]" or "color=red"."""
        return self._native.value_names

    def save(self, path: Path) -> None:
        """Write the model to `path` atomically."""
        self._native.save(path)

    @overload
    def transform(
        self, X: Data, *, missing: Missing = ..., return_distance: Literal[False] = ..., n_jobs: int | None = ...
    ) -> Array: ...

    @overload
    def transform(
        self, X: Data, *, missing: Missing = ..., return_distance: Literal[True], n_jobs: int | None = ...
    ) -> tuple[Array, Array]: ...

    def transform(
        self, X: Data, *, missing: Missing = "error", return_distance: bool = False, n_jobs: int | None = None
    ) -> Array | tuple[Array, Array]:
        """Transform `X` to the embedding space.

        Parameters
        ----------
        X : {array-like, table} of shape (n_queries, n_features)
            The features of a table are matched by name, and those of an array by index. A model
            with a window takes consecutive readings, and returns a row for each window.
        missing : {"error", "skip", "impute"}, default="error"
            "skip" gives NaN for a row that contains a null, NaN or infinity. "impute" estimates each
            null or NaN from similar rows of the fit, and skips only a row without any value.
        return_distance : bool, default=False
            Whether to return each row's distance to the training set too.
        n_jobs : int, default=None
            The number of threads. `None` uses every core.

        Returns
        -------
        embedding : ndarray of shape (n_queries, n_components)
        distances : ndarray of shape (n_queries,)
            Only with `return_distance`.
        """
        thread_count = _inputs.get_thread_count(n_jobs)
        if missing == "error" and not (return_distance or self._native.has_encodings or self._native.has_window):
            return self._transform_complete(X, thread_count)
        rows, dtype = self._read_incomplete(X, thread_count, missing)
        output = _native.transform_incomplete(self._native, rows, {"missing": missing}, thread_count)
        embedding = output[:, :-1].astype(dtype, order="C")
        return (embedding, output[:, -1].astype(dtype)) if return_distance else embedding

    def predict(self, X: Data, *, n_jobs: int | None = None) -> Array:
        """Predict the label of each row or window of `X`, by a vote of the nearest training rows.

        The model must have been fitted with labels. `X` is as in `transform`.
        """
        classes, thread_count = _labels.decode_classes(self._native.get_labels()), _inputs.get_thread_count(n_jobs)
        indices = _native.predict_rows(self._native, self._read_incomplete(X, thread_count)[0], 0, thread_count)
        return np.asarray(classes[indices.ravel().astype(np.intp)])

    def score_samples(self, X: Data, *, n_jobs: int | None = None) -> Array:
        """Return the negated anomaly score of each row or window of `X`: the lower, the more abnormal.

        About 1% of unseen rows like the training rows are below -1. `X` is as in `transform`.
        """
        thread_count = _inputs.get_thread_count(n_jobs)
        return -_native.score_rows(self._native, self._read_incomplete(X, thread_count)[0], 0, thread_count).ravel()

    def impute(self, X: Data, *, n_jobs: int | None = None) -> Array:
        """Return the features of `X`, with estimates from the rows of the fit in place of NaN and null.

        A row without any value becomes the mean. The columns are those of `value_names`. A model
        with a window returns the statistics of each window of the completed readings.
        """
        thread_count = _inputs.get_thread_count(n_jobs)
        rows, _ = self._read_incomplete(X, thread_count, "impute")
        return rows if self._native.has_window else _native.impute_rows(self._native, rows, thread_count)

    def inverse_transform(self, X: Data, *, n_jobs: int | None = None) -> Array:
        """Map coordinates of shape (n_queries, n_components) to features, in the units of the input.

        PCA is inverted exactly, and the other methods interpolate between the nearest training rows.
        The result is `float64`, with the columns of `value_names`.
        """
        return _native.inverse_transform_rows(self._native, _inputs.as_matrix(X), _inputs.get_thread_count(n_jobs))

    def _read_incomplete(self, X: Data, thread_count: int, missing: Missing = "error") -> tuple[Array, np.dtype[Any]]:
        """Return the features of `X`, with NaN in each missing cell, and the dtype of their embedding.

        For a model with a window, they are the statistics of the readings that `missing` accepts.
        """
        dtype = np.dtype(np.float64 if self._native.is_double else np.float32)
        if self._native.has_window:
            return self._read_windows(X, thread_count, missing), dtype
        X = self._drop_other_columns(X)
        is_typed = self._native.has_encodings and _inputs.is_pandas(X)
        if (table := _inputs.require_table(X) if is_typed else _inputs.as_table(X)) is None:
            rows = _inputs.as_matrix(self._select_columns(X))
            return rows, rows.dtype
        features = _inputs.select_features(table, self._native.features)
        rows, messages = _native.read_incomplete(table, features, self._native, thread_count)
        issue_warnings(messages)
        return rows, dtype

    def _read_windows(self, X: Data, thread_count: int, missing: Missing) -> Array:
        """Return the statistics of each window. A table's group columns separate the windows."""
        channels = self._native.features
        options: dict[str, object] = {"missing": missing}
        if (table := _inputs.require_table(X) if _inputs.is_pandas(X) else _inputs.as_table(X)) is None:
            readings = check_array(X, dtype=np.float64, ensure_all_finite=False)
            table = _native.ArrowTable.from_columns([(f"x{index}", column) for index, column in enumerate(readings.T)])
            channels = [(name, None) for name, _ in table.columns]
            options["group_by"] = ()
        windows, messages = _native.read_windows(self._native, table, channels, options, thread_count)
        issue_warnings(messages)
        return windows

    def _drop_other_columns(self, X: Data) -> Data:
        """Return the model's features if `X` is a pandas frame that has them all, and otherwise `X`."""
        names = [name for name, _ in self._native.features]
        return X[names] if _inputs.is_pandas(X) and all(name in getattr(X, "columns", ()) for name in names) else X

    def _select_columns(self, X: Data) -> Data:
        """Return the model's features if `X` is a pandas frame of scalars, and otherwise `X`."""
        features = self._native.features
        if not _inputs.is_pandas(X) or any(length is not None for _, length in features):
            return X
        if missing_names := [name for name, _ in features if name not in X]:
            raise ValueError(f"the table lacks the model's feature `{missing_names[0]}`")
        return X[[name for name, _ in features]]

    def _transform_complete(self, X: Data, thread_count: int) -> Array:
        """Transform `X` without a copy of all its features."""
        X = self._drop_other_columns(X)
        if (table := _inputs.as_table(X)) is not None:
            features = _inputs.select_features(table, self._native.features)
            embedding = self._native.transform_table(table, features, thread_count)
            return embedding if self._native.is_double else embedding.astype(np.float32)
        rows = _inputs.as_matrix(self._select_columns(X))
        return self._native.transform(rows, 0, thread_count).astype(rows.dtype, copy=False)


def wrap_and_warn(result: "_native.FitResult") -> Model:
    """Issue the warnings of `result`, and return its model with the report attached."""
    issue_warnings(result["warnings"])
    return Model(result["model"], json.loads(result["report"]))


def load(path: Path) -> Model:
    """Read a model that `save` or `isofold embed --save-model` wrote. No code in the file is executed."""
    return Model(_native.Model.load(path))
