"""The base class of the embedding estimators."""

import json
import math
from collections.abc import Callable
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _inputs, _labels, _native
from ._inputs import Array, Data, Path, RandomState, is_sparse
from ._metrics import Measure, MetricLike
from ._model import Model, issue_warnings, wrap_and_warn
from ._plot import Figure, plot_array

SampleSize: TypeAlias = int | Literal["all"] | None
LandmarkCount: TypeAlias = int | Literal["all", "auto"] | None
MissingMode: TypeAlias = Literal["error", "impute"]

MISSING_CONSTRAINTS = [StrOptions({"error", "impute"})]
SAMPLE_CONSTRAINTS = [Interval(Integral, 2, None, closed="left"), StrOptions({"all"}), None]
LANDMARK_CONSTRAINTS = [Interval(Integral, 2, None, closed="left"), StrOptions({"all", "auto"}), None]

_EXACT_MATRIX_COUNT = 3  # scikit-learn's Isomap allocates this many (n_samples, n_samples) matrices.
_SAMPLED_MATRIX_COUNT = 12  # A sample's distance matrix must leave memory for any method's own matrices.


def get_max_rows(matrix_count: int, item_bytes: int = 8) -> int:
    """Return the largest n for which `matrix_count` matrices of shape (n, n) fit in memory."""
    return math.isqrt(_native.get_memory_limit() // (matrix_count * item_bytes))


class BaseEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that fits a `Model`. Pickles refer to its private attributes by name."""

    n_components: int
    n_jobs: int | None
    metric: MetricLike
    sample: SampleSize
    random_state: RandomState
    missing: MissingMode = "error"  # Earlier pickles lack the attribute.

    embedding_: Array
    model_: Model
    classes_: Array

    @property
    def report_(self) -> dict[str, Any]:
        """The report of the fit: sample size, landmarks, repairs, residual variance and timings."""
        check_is_fitted(self)
        return self.model_.report or {}

    def transform(self, X: Data) -> Array:
        """Transform `X` to the embedding space. Each row is transformed independently.

        Parameters
        ----------
        X : {array-like, sparse matrix, table} of shape (n_queries, n_features)
            With `metric="precomputed"`, distances of shape (n_queries, n_samples_fit).

        Returns
        -------
        ndarray of shape (n_queries, n_components)
        """
        if self._accepts_unchecked(X):
            return self._transform_rows(_inputs.as_matrix(X))
        check_is_fitted(self)
        if self.missing == "impute":
            return self._transform_rows(self.impute(X))
        table = _inputs.as_table(X)
        if table is None:
            X = validate_data(self, X, reset=False, **_inputs.CHECK_ARRAY_PARAMS)
        elif self._measure.engine_metric != "precomputed":
            return self.model_.transform(table, n_jobs=self.n_jobs)
        else:
            features = _inputs.select_features(table, self._features)
            X = table.read_features(features, _inputs.get_thread_count(self.n_jobs))
        return self._transform_rows(X)

    def predict(self, X: Data) -> Array:
        """Predict the class of each row of `X`, by a distance-weighted vote of its 10 nearest training rows.

        `fit` must have been given class labels as `y`. `X` is as in `transform`.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        check_is_fitted(self)
        if "classes_" not in vars(self):
            raise ValueError("predict needs fit(X, y), where y has one class label for each row")
        indices = self._evaluate_rows(X, _native.predict_rows, lambda: self._majority_index, "class is the mode")
        return np.asarray(self.classes_[indices.astype(np.intp)])

    def score_samples(self, X: Data) -> Array:
        """Return the negated anomaly score of each row of `X`: the lower, the more abnormal.

        The score is the distance to the nearest training row over a threshold. About 1% of unseen
        rows like the training rows are below -1. `X` is as in `transform`.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        check_is_fitted(self)
        return -self._evaluate_rows(
            X, _native.score_rows, lambda: 1 / self.model_.facts["anomaly_threshold"], "distance is 1"
        )

    def impute(self, X: Data) -> Array:
        """Return `X` as an array, with estimates from the training data in place of NaN and null."""
        model = self._get_standalone_model()
        if (table := _inputs.as_table(X)) is None:
            return model.impute(validate_data(self, X, reset=False, **_inputs.CHECK_ARRAY_PARAMS), n_jobs=self.n_jobs)
        return model.impute(table, n_jobs=self.n_jobs)

    def inverse_transform(self, X: Data) -> Array:
        """Map coordinates back to features, by interpolating between the nearest training rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_components)

        Returns
        -------
        ndarray of shape (n_queries, n_features)
        """
        coordinates = _inputs.as_matrix(X)
        rows = self._get_standalone_model().inverse_transform(coordinates, n_jobs=self.n_jobs)
        return rows.astype(coordinates.dtype, copy=False)

    def save(self, path: Path) -> None:
        """Write the model to `path`, for `isofold.load`, Spark and the command."""
        self._get_standalone_model().save(path)

    def plot(
        self, color: Data = None, *, label: Data = None, tooltip: Data = None, images: Data = None, title: str = ""
    ) -> Figure:
        """Draw a scatter plot of `embedding_`.

        Parameters
        ----------
        color : array-like of shape (n_samples,), default=None
            A number or a label for each row.
        label : array-like of shape (n_samples,), default=None
            A name for each row, which is drawn beside its point.
        tooltip : dict or data frame, default=None
            Extra columns that the page contains, each of shape (n_samples,).
        images : array-like of shape (n_samples, height, width[, 3]) or (n_samples, n_pixels), default=None
            The image that each row's tooltip shows. Flat rows are square images.
        title : str, default=""
            The heading.

        Returns
        -------
        Figure
        """
        curve = self.report_["residual_variance"]
        return plot_array(
            self.embedding_, color, label=label, tooltip=tooltip, images=images, title=title, residual_variance=curve
        )

    def __dir__(self) -> list[str]:
        # Notebooks read every listed attribute, which would compute the lazy ones.
        names = object.__dir__(self)
        return [name for name in names if name in vars(self) or not self._is_lazy(name)]

    def __sklearn_is_fitted__(self) -> bool:
        return "embedding_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = self.missing != "impute"
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._get_metric() == "precomputed"
        tags.input_tags.allow_nan = self._get_metric() == "nan_euclidean" or self.missing == "impute"
        return tags

    @classmethod
    def _is_lazy(cls, name: str) -> bool:
        return isinstance(getattr(cls, name, None), cached_property)

    def _get_metric(self) -> MetricLike:
        """Return the metric that the parameters select."""
        return self.metric

    def _get_standalone_model(self) -> Model:
        """Return `model_`, or raise `ValueError` if it cannot transform rows without this estimator."""
        check_is_fitted(self)
        if self._measure.reference is not None:
            raise ValueError(
                f"a model cannot store metric={self._measure.metric!r} for this input, "
                "because scikit-learn computed the distances; pickle the estimator instead"
            )
        return self.model_

    def _begin_fit(self) -> None:
        """Validate the parameters, and discard the results of any previous fit."""
        self._validate_params()
        for name in list(vars(self)):
            if name in ("embedding_", "classes_") or self._is_lazy(name):
                delattr(self, name)

    def _set_training_data(self, X: Data, measure: Measure) -> None:
        """Validate and store `X`, and decide whether the engine or scikit-learn computes distances."""
        self._rows, self._features = _inputs.read_training_data(self, X)
        self._measure, self._seed = measure, _inputs.resolve_seed(self.random_state)
        if measure.needs_reference(self._rows):
            measure.estimate_params(self._rows)
            measure.reference = self._sample_reference()

    @property
    def _engine_row_count(self) -> int:
        """The number of rows that are passed to the engine."""
        reference = self._measure.reference
        return int((self._rows if reference is None else reference).shape[0])

    def _fit_model(
        self, y: object, *, n_init: int = 1, init: Array | bool = False, weights: Array | None = None, **params: object
    ) -> None:
        """Fit with `n_init` seeds, and keep the lowest stress. `init=True` is a random initialization."""
        rows, features, measure = self._rows, self._features, self._measure
        if measure.reference is not None:
            features = params["sample"] = None
        params |= {
            "n_components": self.n_components,
            "metric": measure.engine_metric,
            "double": rows.dtype == np.float64,
            "memory": _native.get_memory_limit(),
        }
        imputer, imputed_count, thread_count = None, 0, _inputs.get_thread_count(self.n_jobs)
        if self.missing == "impute":
            if measure.reference is not None:
                raise ValueError(f'missing="impute" does not apply to metric={measure.metric!r}; use isofold.impute')
            imputer_params = {"metric": measure.engine_metric, "random_state": self._seed, "memory": params["memory"]}
            incomplete = _inputs.as_matrix(rows)
            imputer, rows = _native.fit_imputer(incomplete, features, imputer_params, thread_count)
            self._rows, imputed_count = (
                rows,
                int(np.isnan(incomplete.data if is_sparse(incomplete) else incomplete).sum()),
            )
        matrix, labels = measure.prepare_fit_input(rows), self._set_classes(y)
        fits = (
            _native.fit_array(
                matrix, features, params | {"random_state": seed}, init, weights, imputer, labels, thread_count
            )
            for seed in range(self._seed, self._seed + n_init)
        )
        result, embedding = min(fits, key=lambda fit: json.loads(fit[0]["report"])["stress"])
        self.model_ = wrap_and_warn(result)
        if self.model_.report is not None:
            self.model_.report["imputed"] = imputed_count
        self._n_features_out = self.n_components
        has_all_rows = len(embedding) == rows.shape[0]
        self.embedding_ = embedding.astype(rows.dtype, copy=False) if has_all_rows else self._transform_rows(rows)

    def _sample_reference(self) -> Data:
        """Return a copy of the rows whose full distance matrix is fitted."""
        row_count, sample_size = self._rows.shape[0], self.sample
        if sample_size is None and row_count > get_max_rows(_EXACT_MATRIX_COUNT):
            sample_size = get_max_rows(_SAMPLED_MATRIX_COUNT)
            issue_warnings([f"the distances among {row_count} rows exceed memory, so sample={sample_size} is fitted"])
        if sample_size is None or sample_size == "all" or row_count <= sample_size:
            return self._rows.copy()
        return self._rows[self._sample_indices(sample_size)]

    def _sample_indices(self, sample_size: int) -> Array:
        """Return the ascending indices of a sample of the rows."""
        return np.sort(np.random.default_rng(self._seed).choice(self._rows.shape[0], sample_size, replace=False))

    def _set_classes(self, y: object) -> tuple[str, Array] | None:
        """If `y` is class labels, set `classes_`, and return them as JSON with the index of each engine row."""
        if (encoded := _labels.find_classes(y, self._rows.shape[0])) is None:
            return None
        self.classes_, indices = encoded
        self._majority_index = int(np.bincount(indices).argmax())
        if self._measure.reference is None:
            indices = indices[~self._measure.find_omitted_rows(self._rows)]
        else:
            indices = indices[self._sample_indices(self._engine_row_count)]
        return _labels.encode_classes(self.classes_), indices

    def _evaluate_rows(
        self,
        X: Data,
        function: Callable[[_native.Model, Array, int, int], Array],
        get_default: Callable[[], float],
        default_description: str,
    ) -> Array:
        """Return the value that the native `function` gives each row of `X`, or the default for an omitted row."""
        thread_count = _inputs.get_thread_count(self.n_jobs)
        if self.missing == "impute":
            rows = self.impute(X)
        elif (table := _inputs.as_table(X)) is None:
            rows = validate_data(self, X, reset=False, **_inputs.CHECK_ARRAY_PARAMS)
        else:
            rows = table.read_features(_inputs.select_features(table, self._features), thread_count)
        is_omitted = self._find_omitted_and_warn(rows, default_description)
        values = np.empty(len(is_omitted))
        if is_omitted.any():
            values[is_omitted], rows = get_default(), rows[~is_omitted]
        if not is_omitted.all():
            blocks = self._measure.iter_query_blocks(rows)
            results = [function(self.model_._native, block, row_offset, thread_count) for row_offset, block in blocks]
            values[~is_omitted] = np.concatenate(results).ravel()
        return values

    def _find_omitted_and_warn(self, rows: Data, result_description: str) -> Array:
        """Return whether each of `rows` is withheld from the engine, and warn of the result for such rows."""
        is_omitted = self._measure.find_omitted_rows(rows)
        if omitted_count := np.count_nonzero(is_omitted):
            issue_warnings([f"{omitted_count} rows are all zeros and have no cosine, so their {result_description}"])
        return is_omitted

    def _accepts_unchecked(self, X: Data) -> bool:
        """Return whether scikit-learn's validation, most of the time of a one-row transform, would at most copy."""
        return (
            self.__sklearn_is_fitted__()
            and self.missing == "error"
            and _inputs.is_plain_matrix(X)
            and X.shape[1] == self.n_features_in_
            and "feature_names_in_" not in vars(self)
        )

    def _transform_rows(self, rows: Data) -> Array:
        native, thread_count = self.model_._native, _inputs.get_thread_count(self.n_jobs)
        is_omitted = self._find_omitted_and_warn(rows, "coordinates are 0")
        if omitted_count := np.count_nonzero(is_omitted):
            embedding = np.zeros((len(is_omitted), self._n_features_out), rows.dtype)
            if omitted_count < len(is_omitted):
                embedding[~is_omitted] = self._transform_rows(rows[~is_omitted])
            return embedding
        blocks = self._measure.iter_query_blocks(rows)
        embeddings = [native.transform(block, row_offset, thread_count) for row_offset, block in blocks]
        return np.concatenate(embeddings, dtype=rows.dtype)

    def _resolve_sampling(self, landmarks: LandmarkCount) -> dict[str, Any]:
        """Return the engine's `sample` and `landmarks`: "all" whenever scikit-learn's fit would fit in memory."""
        row_count = self._engine_row_count
        is_sampled = isinstance(self.sample, Integral) and int(self.sample) < row_count
        if landmarks is None and not is_sampled:
            if row_count <= get_max_rows(_EXACT_MATRIX_COUNT, self._rows.dtype.itemsize):
                landmarks = "all"
            else:
                issue_warnings([f"an exact embedding of {row_count} rows exceeds memory, so landmarks are used"])
        sample = "all" if self.sample is None and landmarks == "all" else self.sample
        return {"sample": sample, "landmarks": None if landmarks == "auto" else landmarks}


def get_model(model: Model | BaseEmbedding) -> Model:
    """Return `model` itself, or the model of a fitted estimator."""
    if not isinstance(model, Model | BaseEmbedding):
        raise TypeError(f"model must be a Model or a fitted estimator, not {type(model).__name__}")
    return model._get_standalone_model() if isinstance(model, BaseEmbedding) else model
