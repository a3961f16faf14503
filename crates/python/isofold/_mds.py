"""Multidimensional scaling, with the parameters of scikit-learn's, and a transform."""

import warnings
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn import manifold
from sklearn.utils.validation import check_is_fitted

from . import _inputs
from ._estimator import (
    LANDMARK_CONSTRAINTS,
    MISSING_CONSTRAINTS,
    SAMPLE_CONSTRAINTS,
    BaseEmbedding,
    LandmarkCount,
    MissingMode,
    SampleSize,
    get_max_rows,
)
from ._inputs import Array, Data, RandomState
from ._metrics import Measure, MetricLike
from ._model import issue_warnings

_SMACOF_MATRIX_COUNT = 6  # scikit-learn's MDS allocates this many (n_samples, n_samples) matrices.
_MAX_RELATIVE_CHANGE = 0.999  # scikit-learn accepts any eps; the engine requires less than 1.


class _BaseMDS(BaseEmbedding):
    """An estimator that preserves pairwise distances."""

    @cached_property
    def dissimilarity_matrix_(self) -> Array:
        """Pairwise distances of shape (n_samples, n_samples), computed lazily."""
        check_is_fitted(self)
        return self._measure.compute_distance_matrix(self._rows)


class MDS(_BaseMDS):
    """Multidimensional scaling by stress minimization, with an out-of-sample `transform`.

    It has the parameters of `sklearn.manifold.MDS`. Its optimizer is L-BFGS instead of SMACOF, so it
    reaches a comparable stress with different coordinates.

    Parameters
    ----------
    n_components : int, default=2
        The dimension of the embedding.
    metric_mds : bool, default=True
        `False` preserves only the rank order of the distances. A precomputed 0 is then missing.
    n_init : int, default=1
        The number of random initializations. The result with the lowest stress is kept.
    init : {"random", "classical_mds"}, default="classical_mds"
        The initialization. The default is that of scikit-learn 1.10.
    max_iter : int, default=300
        The maximum number of iterations per initialization.
    verbose : int, default=0
        If nonzero, prints the final stress and iteration count.
    eps : float, default=1e-6
        Stops when an iteration reduces the stress by less than this fraction.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.
    random_state : int, RandomState instance or None, default=None
        Seeds the initializations and the sample.
    dissimilarity : str
        scikit-learn's deprecated name for `metric`.
    metric : str or callable, default="euclidean"
        As in `Isomap`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    normalized_stress : bool or "auto", default="auto"
        Whether `stress_` is Kruskal's stress-1. "auto" is `not metric_mds`.
    sample : int or "all", default=None
        The number of rows to fit; the others are transformed. `None` is "all" if memory allows.
    missing : {"error", "impute"}, default="error"
        "impute" estimates each NaN or null from similar rows, in `fit` and in `transform`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates of the training data.
    model_ : Model
        The fitted model.
    stress_ : float
        The final stress over the fitted rows.
    n_iter_ : int
        The number of iterations of the best initialization.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = manifold.MDS._parameter_constraints | {
        "missing": MISSING_CONSTRAINTS,
        "sample": SAMPLE_CONSTRAINTS,
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int = 1,
        init: Literal["random", "classical_mds"] = "classical_mds",
        max_iter: int = 300,
        verbose: int = 0,
        eps: float = 1e-6,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        dissimilarity: str = "deprecated",
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        normalized_stress: bool | Literal["auto"] = "auto",
        sample: SampleSize = None,
        missing: MissingMode = "error",
    ) -> None:
        self.missing = missing
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.dissimilarity = dissimilarity
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress
        self.sample = sample

    def fit(self, X: Data, y: object = None, init: Data = None, *, weights: Data = None) -> Self:
        """Compute the embedding of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, table} of shape (n_samples, n_features)
            The training data. With `metric="precomputed"`, distances of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,), default=None
            Class labels for `predict`. They do not affect the embedding, and any other target is ignored.
        init : array-like of shape (n_samples, n_components), default=None
            The initial coordinates, which override the `init` parameter.
        weights : array-like of shape (n_samples, n_samples), default=None
            The symmetric weight of each pair in the stress. 0 excludes a pair.

        Returns
        -------
        self
        """
        self._begin_fit()
        metric, nonmetric = self._resolve_deprecated_params()
        self._set_training_data(X, Measure(metric, self.metric_params or {}, zero_is_unknown=nonmetric))
        sample, row_count = self.sample, self._engine_row_count
        if sample is None and row_count <= get_max_rows(_SMACOF_MATRIX_COUNT):
            sample = "all"
        elif sample is None:
            issue_warnings([f"the distances among {row_count} rows exceed memory, so a sample is fitted"])
        init = self.init != "classical_mds" if init is None else _inputs.as_matrix(init)
        if self.n_init != 1 and init is not True:
            issue_warnings([f'n_init={self.n_init} applies only to init="random", so one initialization is used'])
        self._fit_model(
            y,
            n_init=self.n_init if init is True else 1,
            method="mds",
            keep_outliers=True,
            nonmetric=nonmetric,
            max_iter=self.max_iter,
            min_relative_change=min(self.eps, _MAX_RELATIVE_CHANGE),
            sample=sample,
            init=init,
            weights=None if weights is None else _inputs.as_matrix(weights),
        )
        report = self.report_
        self.stress_, self.n_iter_ = report["stress"], report["iterations"]
        if nonmetric if self.normalized_stress == "auto" else self.normalized_stress:
            squared_distances = report["sample"] * sum(report["eigenvalues"])
            self.stress_ = (self.stress_ / squared_distances) ** 0.5 if squared_distances else 0.0
        if self.verbose:
            print(f"stress {self.stress_:.6g} after {self.n_iter_} iterations")
        return self

    def fit_transform(self, X: Data, y: object = None, init: Data = None, *, weights: Data = None) -> Array:
        """Call `fit`, and return `embedding_`, of shape (n_samples, n_components)."""
        return self.fit(X, y, init=init, weights=weights).embedding_

    def _get_metric(self) -> MetricLike:
        return self.metric if self.dissimilarity == "deprecated" else self.dissimilarity

    def _resolve_deprecated_params(self) -> tuple[MetricLike, bool]:
        """Return (metric, nonmetric), accepting the parameters that scikit-learn has deprecated."""
        metric, is_metric = self.metric, self.metric_mds
        if isinstance(metric, bool):
            warnings.warn(f"Use metric_mds={metric}, not metric={metric}", FutureWarning, 3)
            metric, is_metric = "euclidean", metric
        if self.dissimilarity != "deprecated":
            if metric != "euclidean":
                raise ValueError("You provided both `dissimilarity` and `metric`; use `metric`")
            warnings.warn("The `dissimilarity` parameter is now `metric`", FutureWarning, 3)
            metric = self.dissimilarity
        return metric, not is_metric


class ClassicalMDS(_BaseMDS):
    """Classical (Torgerson) scaling, with scikit-learn's results and an out-of-sample `transform`.

    Parameters
    ----------
    n_components : int, default=2
        The dimension of the embedding.
    metric : str or callable, default="euclidean"
        As in `Isomap`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    landmarks : int, "all" or "auto", default=None
        As in `Isomap`. The Euclidean metric needs no landmarks.
    sample : int or "all", default=None
        As in `Isomap`.
    random_state : int, RandomState instance or None, default=0
        Seeds the selection of the sample and the landmarks.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.
    missing : {"error", "impute"}, default="error"
        "impute" estimates each NaN or null from similar rows, in `fit` and in `transform`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates of the training data.
    model_ : Model
        The fitted model.
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalue of each component.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = manifold.ClassicalMDS._parameter_constraints | {
        "landmarks": LANDMARK_CONSTRAINTS,
        "missing": MISSING_CONSTRAINTS,
        "sample": SAMPLE_CONSTRAINTS,
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: MetricLike = "euclidean",
        metric_params: dict[str, Any] | None = None,
        landmarks: LandmarkCount = None,
        sample: SampleSize = None,
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        missing: MissingMode = "error",
    ) -> None:
        self.missing = missing
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.landmarks = landmarks
        self.sample = sample
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: object = None) -> Self:
        """Compute the embedding of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, table} of shape (n_samples, n_features)
            The training data. With `metric="precomputed"`, distances of shape (n_samples, n_samples).
        y : array-like of shape (n_samples,), default=None
            Class labels for `predict`. They do not affect the embedding, and any other target is ignored.

        Returns
        -------
        self
        """
        self._begin_fit()
        self._set_training_data(X, Measure(self.metric, self.metric_params or {}))
        is_linear = self.landmarks is None and self._measure.engine_metric in ("euclidean", "cosine")
        sampling = self._resolve_sampling("all" if is_linear else self.landmarks)
        self._fit_model(y, method="classical-mds", keep_outliers=True, **sampling)
        self.eigenvalues_ = np.array(self.report_["eigenvalues"])
        return self

    def fit_transform(self, X: Data, y: object = None) -> Array:
        """Call `fit`, and return `embedding_`, of shape (n_samples, n_components)."""
        return self.fit(X, y).embedding_
