"""Adapts scikit-learn's metrics to the engine's."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches

from . import _native
from ._inputs import Array, Data, is_sparse, to_canonical

MetricLike: TypeAlias = str | Callable[..., float]

_ENGINE_METRICS = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "chebyshev": "chebyshev",
    "cosine": "one-minus-cosine",
    "chord": "cosine",
    "correlation": "correlation",
    "braycurtis": "braycurtis",
    "jaccard": "jaccard",
    "hamming": "hamming",
    "precomputed": "precomputed",
}
_MINKOWSKI_ALIASES = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
_MAX_ENGINE_FEATURES = 1 << 20  # Only a sparse matrix can be wider and still fit in memory.
_MAX_BLOCK_VALUES = 1 << 24  # Limits a block of a transform's distances to 128 MiB.


@dataclass
class Measure:
    """A metric and its parameters. One that the engine lacks is evaluated here and passed as precomputed.

    Pickled estimators refer to this class and its fields by name.
    """

    metric: MetricLike
    options: dict[str, Any]
    """The metric's keyword arguments."""
    zero_is_unknown: bool = False
    """Whether a precomputed 0 is a missing distance."""
    reference: Data = None
    """The training set, of shape (n_samples, n_features), if distances are evaluated here."""
    omits_zero_rows: bool = False
    """Whether "cosine" omits rows of zeros, such as empty documents, instead of evaluating all distances here."""

    def __post_init__(self) -> None:
        if self.metric == "minkowski" and self.options.get("w") is None:
            power = self.options.get("p", 2)
            if power in _MINKOWSKI_ALIASES:
                self.metric, self.options = _MINKOWSKI_ALIASES[power], {}
            else:
                self.options = {"p": power}
        elif self.metric == "mahalanobis" and "V" in self.options:
            # scikit-learn's neighbor search accepts the covariance V; SciPy accepts only its inverse.
            self.options = dict(self.options)
            covariance = self.options.pop("V")
            if self.options.get("VI") is None and covariance is not None:
                self.options["VI"] = np.linalg.inv(covariance)
        elif self.options and self.metric in ("precomputed", "chord"):
            raise ValueError(f"metric_params does not apply to metric={self.metric!r}")

    @property
    def engine_metric(self) -> str:
        """The name of the metric that the engine uses."""
        if self.reference is not None:
            return "precomputed"
        if self.metric == "minkowski":
            return f"minkowski:{self.options['p']}"
        return _ENGINE_METRICS[str(self.metric)]

    def needs_reference(self, rows: Data) -> bool:
        """Return whether the distances among `rows` must be evaluated here instead of in the engine."""
        if self.metric == "minkowski":
            return "w" in self.options or self.options["p"] < 1
        if self.metric in ("precomputed", "chord"):
            return False
        if self.options or not isinstance(self.metric, str) or self.metric not in _ENGINE_METRICS:
            return True
        if is_sparse(rows) and rows.shape[1] > _MAX_ENGINE_FEATURES:
            return True
        # scikit-learn defines the cosine distance of a zero vector as 1; the engine rejects it.
        return self.metric == "cosine" and not self.omits_zero_rows and bool(_find_zero_rows(rows).any())

    def find_omitted_rows(self, rows: Data) -> Array:
        """Return whether each of `rows` is withheld from the engine."""
        is_omitting = self.omits_zero_rows and self.engine_metric == "one-minus-cosine"
        return _find_zero_rows(rows) if is_omitting else np.zeros(rows.shape[0], bool)

    def estimate_params(self, rows: Data) -> None:
        """Estimate data-dependent parameters from `rows` as scikit-learn does, for every later distance."""
        if self.metric == "seuclidean" and self.options.get("V") is None and not is_sparse(rows):
            self.options = self.options | {"V": np.var(rows, axis=0, ddof=1, dtype=np.float64)}
        elif self.metric == "mahalanobis" and self.options.get("VI") is None and not is_sparse(rows):
            self.options = self.options | {"VI": np.linalg.inv(np.atleast_2d(np.cov(rows.T))).T}

    def prepare_fit_input(self, rows: Data) -> Data:
        """Return `rows` as the engine takes them, or the distance matrix of `reference` if that is set."""
        if self.reference is not None:
            return self.compute_distance_matrix(self.reference)
        is_omitted = self.find_omitted_rows(rows)
        return self._to_engine_rows(rows[~is_omitted] if is_omitted.any() else rows)

    def iter_query_blocks(self, rows: Data) -> Iterator[tuple[int, Data]]:
        """Yield (row_offset, block): `rows` as the engine takes them, or blocks of their distances to `reference`."""
        if self.reference is None:
            yield 0, self._to_engine_rows(rows)
            return
        for block in gen_batches(rows.shape[0], max(1, _MAX_BLOCK_VALUES // self.reference.shape[0])):
            yield block.start, self._compute_distances(rows[block], self.reference)

    def compute_distance_matrix(self, rows: Data) -> Array:
        """Return the distances among `rows`, of shape (n_samples, n_samples)."""
        if self.metric == "precomputed":
            return _expand_graph(self._to_engine_rows(rows))
        check_memory(rows.shape[0] ** 2 * rows.dtype.itemsize)
        distances = self._compute_distances(rows, None)
        np.fill_diagonal(distances, 0)
        return distances

    def _compute_distances(self, queries: Data, targets: Data) -> Array:
        if self.metric == "chord":
            return np.asarray(np.sqrt(2 * pairwise_distances(queries, targets, metric="cosine")))
        distances = pairwise_distances(queries, targets, metric=self.metric, **self.options)
        return np.ascontiguousarray(distances)

    def _to_engine_rows(self, rows: Data) -> Data:
        if self.zero_is_unknown and self.metric == "precomputed":
            if not is_sparse(rows):
                return np.where(rows == 0, np.inf, rows)
            rows = rows.copy()
            rows.eliminate_zeros()
        return to_canonical(rows)


def _find_zero_rows(rows: Data) -> Array:
    # SciPy's comparison would sort the indices of the caller's matrix in place.
    return np.asarray((to_canonical(rows) != 0).sum(axis=1) == 0).ravel()


def _expand_graph(graph: Data) -> Array:
    """Return the dense form of `graph`, in which an absent entry is an unknown distance and a stored 0 is not."""
    if not is_sparse(graph):
        return np.asarray(graph)
    check_memory(math.prod(graph.shape) * graph.dtype.itemsize)
    matrix, entries = np.full(graph.shape, np.inf, graph.dtype), graph.tocoo()
    matrix[entries.row, entries.col] = entries.data
    np.fill_diagonal(matrix, 0)
    return matrix


def check_memory(matrix_bytes: int) -> None:
    """Raise `MemoryError` unless a matrix of `matrix_bytes` and the engine's copy of it fit in memory."""
    if 2 * matrix_bytes > _native.get_memory_limit():
        raise MemoryError(
            f"this input needs {2 * matrix_bytes >> 20} MiB as a dense matrix, and the machine has "
            f"{_native.get_memory_limit() >> 20} MiB; fit fewer rows, and transform the rest"
        )
