"""Isomap, with the parameters and attributes of scikit-learn's."""

from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import manifold
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import BallTree, KDTree, NearestNeighbors
from sklearn.utils import gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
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
)
from ._inputs import Array, Data, RandomState
from ._metrics import Measure, MetricLike, check_memory

_SKLEARN_CONSTRAINTS = manifold.Isomap._parameter_constraints
_ARPACK_PRODUCTS = 20  # Matrix products per ARPACK iteration, the unit of max_iter.
_BLOCK_ROWS = 256  # Bounds the temporary matrices of reconstruction_error.


class Isomap(BaseEmbedding):
    """Isomap embedding, which preserves geodesic distances in the neighbor graph.

    It has the parameters and results of `sklearn.manifold.Isomap`, unless the graph needs a repair or
    the fit would exceed memory. An `IsofoldWarning` then describes the deviation.

    Parameters
    ----------
    n_neighbors : int, "auto" or None, default=5
        The number of neighbors of each row. "auto" selects it; it must be `None` with `radius`.
    radius : float, default=None
        Connects all rows within this distance instead.
    n_components : int, default=2
        The dimension of the embedding.
    eigen_solver : {"auto", "arpack", "dense"}, default="auto"
        "dense" solves to full precision; the others use `tol` and `max_iter`.
    tol : float, default=0
        The maximum residual of an eigenpair, as a fraction of the largest eigenvalue.
    max_iter : int, default=None
        The maximum number of eigensolver iterations, of 20 matrix products each.
    path_method : {"auto", "FW", "D"}, default="auto"
        "FW" is Floyd-Warshall; "D" and "auto" give the results of Dijkstra's algorithm.
    neighbors_algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        The algorithm of `nbrs_`. It does not affect the fit.
    n_jobs : int, default=None
        The number of threads. `None` uses every core.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn, "precomputed", or "chord". "cosine" is scikit-learn's, 1 - cos.
        "chord" is sqrt(2 - 2 cos), the Euclidean distance between unit vectors, which is additive
        along a path. The command, `embed` and `spark.fit` call the chord "cosine".
    p : float, default=2
        The exponent of the "minkowski" metric.
    metric_params : dict, default=None
        Keyword arguments of the metric. "seuclidean" and "mahalanobis" estimate omitted ones from the
        training data.
    landmarks : int, "all" or "auto", default=None
        The number of shortest-path sources. "auto" is the command's rule: all rows up to 5,000, else
        as many as the embedding needs to converge. `None` is "all" if memory allows.
    sample : int or "all", default=None
        The number of rows to fit; the others are transformed. `None` is "all" if every row is a
        landmark, else 100,000.
    graph : {"auto", "plain"}, default="auto"
        "auto" repairs the neighbor graph, for example by removing outliers and short-circuit edges.
    random_state : int, RandomState instance or None, default=0
        Seeds the selection of the sample and the landmarks.
    missing : {"error", "impute"}, default="error"
        "impute" estimates each NaN or null from similar rows, in `fit` and in `transform`.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The coordinates of the training data.
    model_ : Model
        The fitted model.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = _SKLEARN_CONSTRAINTS | {
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"}), None],
        "metric": [*_SKLEARN_CONSTRAINTS["metric"], StrOptions({"chord"})],
        "landmarks": LANDMARK_CONSTRAINTS,
        "missing": MISSING_CONSTRAINTS,
        "sample": SAMPLE_CONSTRAINTS,
        "graph": [StrOptions({"auto", "plain"})],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        n_neighbors: int | Literal["auto"] | None = 5,
        radius: float | None = None,
        n_components: int = 2,
        eigen_solver: Literal["auto", "arpack", "dense"] = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        path_method: Literal["auto", "FW", "D"] = "auto",
        neighbors_algorithm: Literal["auto", "brute", "kd_tree", "ball_tree"] = "auto",
        n_jobs: int | None = None,
        metric: MetricLike = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        landmarks: LandmarkCount = None,
        sample: SampleSize = None,
        graph: Literal["auto", "plain"] = "auto",
        random_state: RandomState = 0,
        missing: MissingMode = "error",
    ) -> None:
        self.missing = missing
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.n_components = n_components
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.path_method = path_method
        self.neighbors_algorithm = neighbors_algorithm
        self.n_jobs = n_jobs
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.landmarks = landmarks
        self.sample = sample
        self.graph = graph
        self.random_state = random_state

    def fit(self, X: Data, y: object = None) -> Self:
        """Compute the embedding of `X`.

        Parameters
        ----------
        X : {array-like, sparse matrix, table} of shape (n_samples, n_features)
            The training data. With `metric="precomputed"`, distances of shape (n_samples, n_samples).
            A `BallTree`, `KDTree` or `NearestNeighbors` stands for the rows that it indexes.
        y : array-like of shape (n_samples,), default=None
            Class labels for `predict`. They do not affect the embedding, and any other target is ignored.

        Returns
        -------
        self
        """
        if isinstance(X, BallTree | KDTree | NearestNeighbors):
            X = X._fit_X if isinstance(X, NearestNeighbors) else np.asarray(X.data)
        self._begin_fit()
        if self.n_neighbors is not None and self.radius is not None:
            raise ValueError("Both n_neighbors and radius are provided; set n_neighbors=None")
        if self.n_neighbors is None and self.radius is None:
            raise ValueError("Neither n_neighbors nor radius is provided")
        power = {"p": self.p} if self.metric == "minkowski" else {}
        max_products = self.max_iter and self.max_iter * _ARPACK_PRODUCTS
        solver_params: dict[str, Any] = (
            {} if self.eigen_solver == "dense" else {"tol": self.tol, "max_products": max_products}
        )
        options = power | (self.metric_params or {})
        self._set_training_data(X, Measure(self.metric, options, omits_zero_rows=issparse(X)))
        self._fit_model(
            y,
            n_neighbors=self.n_neighbors,
            radius=self.radius,
            graph=self.graph,
            floyd_warshall=self.path_method == "FW",
            **solver_params,
            **self._resolve_sampling(self.landmarks),
        )
        return self

    def fit_transform(self, X: Data, y: object = None) -> Array:
        """Call `fit`, and return `embedding_`, of shape (n_samples, n_components)."""
        return self.fit(X, y).embedding_

    @cached_property
    def dist_matrix_(self) -> Array:
        """Geodesic distances of shape (n_samples, n_samples), computed lazily. Requires an exact fit."""
        check_is_fitted(self)
        native, landmark_count = self.model_._native, self.report_["landmarks"]
        is_omitted, rows = self._measure.find_omitted_rows(self._rows), None
        if landmark_count != np.count_nonzero(~is_omitted):
            if landmark_count != self.model_.facts["stored_rows"]:
                raise AttributeError('the geodesic distance matrix requires landmarks="all"')
            check_memory(self._rows.shape[0] ** 2 * self._rows.dtype.itemsize)
            kept_rows = self._rows[~is_omitted] if is_omitted.any() else self._rows
            blocks = [block for _, block in self._measure.iter_query_blocks(kept_rows)]
            rows = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        distances = native.compute_geodesics(rows, _inputs.get_thread_count(self.n_jobs))
        return _insert_centroid_rows(distances, is_omitted) if is_omitted.any() else distances

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        """scikit-learn's neighbor index of the training data, fitted lazily."""
        check_is_fitted(self)
        is_chord, is_data_dependent = self.metric == "chord", self.metric in ("seuclidean", "mahalanobis")
        return NearestNeighbors(
            n_neighbors=self.report_["neighbors"],
            radius=self.radius,
            algorithm=self.neighbors_algorithm,
            metric=_chord if is_chord else self.metric,
            p=self.p,
            metric_params=self._measure.options if is_data_dependent else self.metric_params,
            n_jobs=self.n_jobs,
        ).fit(self._rows)

    @cached_property
    def kernel_pca_(self) -> KernelPCA:
        """scikit-learn's kernel PCA of `dist_matrix_`, fitted lazily."""
        solver = KernelPCA(
            self.n_components,
            kernel="precomputed",
            eigen_solver=self.eigen_solver,
            tol=self.tol,
            max_iter=self.max_iter,
            n_jobs=self.n_jobs,
        )
        return solver.set_output(transform="default").fit(-0.5 * self.dist_matrix_**2)

    def reconstruction_error(self) -> float:
        """Return the Frobenius norm of the geodesic kernel minus the embedding's, divided by n_samples."""
        distances, embedding = self.dist_matrix_, self.embedding_.astype(np.float64)
        embedding -= embedding.mean(axis=0)
        means = _compute_kernel_diagonal(distances)
        squared_error = 0.0
        for block in gen_batches(len(embedding), _BLOCK_ROWS):
            squared_distances = np.square(distances[block], dtype=np.float64)
            kernel = -0.5 * (squared_distances - means[block, None] - means)
            squared_error += np.sum((kernel - embedding[block] @ embedding.T) ** 2)
        return float(np.sqrt(squared_error) / len(embedding))


def _compute_kernel_diagonal(distances: Array) -> Array:
    """Return the squared distance of each row from the centroid. It can be negative for geodesics."""
    means = np.einsum("ij,ij->i", distances, distances, dtype=np.float64) / len(distances)
    return np.asarray(means - means.mean() / 2)


def _insert_centroid_rows(distances: Array, is_omitted: Array) -> Array:
    """Extend `distances` with the omitted rows, which lie at the centroid as they do in the embedding."""
    check_memory(len(is_omitted) ** 2 * distances.itemsize)
    matrix = np.zeros((len(is_omitted), len(is_omitted)), distances.dtype)
    radii = np.sqrt(np.maximum(_compute_kernel_diagonal(distances), 0))
    matrix[np.ix_(~is_omitted, ~is_omitted)] = distances
    matrix[np.ix_(is_omitted, ~is_omitted)] = radii
    matrix[np.ix_(~is_omitted, is_omitted)] = radii[:, None]
    return matrix


def _chord(a: Array, b: Array) -> float:
    """Return the distance between the unit vectors of `a` and `b`. A pickled `nbrs_` refers to this name."""
    return float(np.linalg.norm(a / np.linalg.norm(a) - b / np.linalg.norm(b)))
