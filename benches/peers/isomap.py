"""Isomap by scikit-learn, and landmark Isomap assembled from the fastest libraries on PyPI."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree
from sklearn.manifold import Isomap

from ..tables import FloatArray, get_feature_names, read_features, to_matrix, to_table

CORE_COUNT = os.cpu_count() or 1
CHUNK_ROWS = 2**18
NeighborResult = tuple[FloatArray, NDArray[Any]]


@dataclass(frozen=True)
class Job:
    k: int = 10
    radius: float | None = None
    dims: int = 2
    metric: str = "euclidean"
    landmarks: int | None = None
    sample: int | None = None
    uses_faiss: bool = False

    def get_options(self) -> list[object]:
        """Returns the equivalent options of `isofold embed`."""
        graph = ["--radius", self.radius] if self.radius else ["-k", self.k]
        sizes = ["--landmarks", self.landmarks or "all", "--sample", self.sample or "all"]
        return [*graph, "-d", self.dims, "--metric", self.metric, *sizes]


def run_scikit_learn(job: Job, source: Path, output: Path) -> None:
    metric, _, power = job.metric.partition(":")
    neighbors = None if job.radius else job.k
    isomap = Isomap(
        n_neighbors=neighbors, radius=job.radius, n_components=job.dims, metric=metric, p=float(power or 2), n_jobs=-1
    )
    pq.write_table(to_table(isomap.fit_transform(read_features(source))), output)


@cache
def get_worker_pool() -> Pool:
    """Returns a process pool, because SciPy's Dijkstra holds the GIL."""
    return multiprocessing.get_context("forkserver").Pool(CORE_COUNT)


def compute_shortest_paths(graph: Any, sources: NDArray[Any]) -> FloatArray:
    return np.asarray(dijkstra(graph, indices=sources), np.float32)


@numba.njit(parallel=True, fastmath=True)  # type: ignore[untyped-decorator]
def triangulate(
    neighbor_distances: FloatArray,
    neighbor_indices: NDArray[Any],
    table: FloatArray,
    means: FloatArray,
    axes: FloatArray,
) -> FloatArray:
    embedding = np.empty((len(neighbor_indices), len(axes)), np.float32)
    by_locality = np.argsort(neighbor_indices[:, 0] >> 6)
    for block in numba.prange((len(neighbor_indices) + 1023) // 1024):
        paths = np.empty_like(means)
        for row in by_locality[block * 1024 : (block + 1) * 1024]:
            paths.fill(1e30)
            for neighbor in range(neighbor_indices.shape[1]):
                landmark_distances, distance = table[neighbor_indices[row, neighbor]], neighbor_distances[row, neighbor]
                for column in range(len(paths)):
                    paths[column] = min(paths[column], distance + landmark_distances[column])
            for axis, weights in enumerate(axes):
                coordinate = np.float32(0)
                for column in range(len(paths)):
                    coordinate += weights[column] * (paths[column] * paths[column] - means[column])
                embedding[row, axis] = coordinate
    return embedding


def build_faiss_search(points: FloatArray) -> Callable[[FloatArray, int], NeighborResult]:
    """Returns faiss's fastest search at a recall of 0.99 on sentence embeddings: 4-bit codes, reranked."""
    import faiss  # Slow to import, and most cases do not need it.

    (row_count, feature_count), list_count = points.shape, min(len(points) // 40, 512)
    index = faiss.index_factory(feature_count, f"IVF{list_count},PQ{feature_count // 2}x4fs,RFlat")
    index.train(points[np.random.default_rng(0).permutation(row_count)[:20_000]])
    index.add(points)
    faiss.ParameterSpace().set_index_parameters(index, f"nprobe={list_count * 5 // 16},k_factor_rf=4")

    def search(queries: FloatArray, count: int) -> NeighborResult:
        squares, rows = index.search(queries, count)
        return np.sqrt(squares), rows

    return search


def build_neighbor_search(
    job: Job, points: FloatArray
) -> tuple[NeighborResult, Callable[[FloatArray], NeighborResult]]:
    """Returns the k + 1 nearest neighbors of each point, itself first, and a function that queries the index."""
    name, _, power = job.metric.partition(":")
    if job.uses_faiss:
        search = build_faiss_search(points)
        return search(points, job.k + 1), lambda queries: search(queries, job.k)
    if points.shape[1] <= 16 and name == "euclidean":
        tree = KDTree(points)
        return tree.query(points, job.k + 1), lambda queries: tree.query(queries, job.k)
    from pynndescent import NNDescent  # Slow to import, and most cases do not need it.

    metric_params = {"metric": name, "metric_kwds": {"p": float(power)} if power else None}
    index = NNDescent(
        points.copy(), n_neighbors=job.k + 5, n_jobs=CORE_COUNT, parallel_batch_queries=True, **metric_params
    )
    rows, distances = (part[:, : job.k + 1] for part in index.neighbor_graph)
    return (distances, rows), lambda queries: index.query(queries, job.k)[::-1]


class AssembledIsomap:
    """pykdtree, pynndescent or faiss for neighbors, SciPy for shortest paths, and numba for the transform."""

    def __init__(self, job: Job, points: FloatArray) -> None:
        (lengths, rows), self.search = build_neighbor_search(job, points)
        row_count = len(points)
        row_offsets = np.arange(row_count + 1) * job.k
        edges = sparse.csr_matrix(
            (lengths[:, 1:].ravel() + 1e-12, rows[:, 1:].ravel(), row_offsets), (row_count, row_count)
        )
        graph, landmarks = (
            edges.maximum(edges.T),
            np.random.default_rng(1).choice(row_count, job.landmarks or row_count, False),
        )
        tasks = [(graph, sources) for sources in np.array_split(landmarks, CORE_COUNT)]
        self.table = np.vstack(get_worker_pool().starmap(compute_shortest_paths, tasks)).T

        squares = np.square(self.table[landmarks], dtype=np.float64)
        means = squares.mean(axis=0)
        values, vectors = np.linalg.eigh((means[:, None] + means - means.mean() - squares) / 2)
        top = np.argsort(-values)[: job.dims]
        self.axes = np.ascontiguousarray((vectors[:, top] / np.sqrt(values[top]) / -2).T, np.float32)
        self.means = means.astype(np.float32)

    def compute_embedding(self) -> FloatArray:
        return np.asarray((np.square(self.table) - self.means) @ self.axes.T)

    def transform(self, source: Path, output: Path) -> None:
        self.table = np.ascontiguousarray(self.table)
        schema = to_table(self.axes.T).schema
        with pq.ParquetWriter(output, schema, use_dictionary=False) as writer:
            for chunk in iter_chunks(source):
                neighbor_distances, neighbor_indices = self.search(chunk)
                embedding = triangulate(
                    neighbor_distances, neighbor_indices.astype(np.int64), self.table, self.means, self.axes
                )
                writer.write_table(to_table(embedding))


def iter_chunks(source: Path) -> Iterator[FloatArray]:
    file = pq.ParquetFile(source, memory_map=True)
    return (to_matrix(batch) for batch in file.iter_batches(CHUNK_ROWS, columns=get_feature_names(file.schema_arrow)))


def fit_sample(job: Job, source: Path) -> AssembledIsomap:
    fraction, rng = (job.sample or 0) / pq.read_metadata(source).num_rows, np.random.default_rng(2)
    sample = np.concatenate([chunk[rng.random(len(chunk)) < fraction] for chunk in iter_chunks(source)])
    # In tree order, neighbors share cache lines of the table.
    return AssembledIsomap(job, sample[cKDTree(sample).indices] if sample.shape[1] <= 16 else sample)


def run_assembled(job: Job, source: Path, output: Path) -> None:
    if job.sample:
        fit_sample(job, source).transform(source, output)
    else:
        pq.write_table(to_table(AssembledIsomap(job, read_features(source)).compute_embedding()), output)


def warm_up(job: Job, source: Path) -> None:
    """Starts the workers and JIT-compiles the functions that `run_assembled` calls."""
    points = next(iter_chunks(source))[:5000].copy()
    model = AssembledIsomap(Job(k=30, metric=job.metric, landmarks=8, uses_faiss=job.uses_faiss), points)
    if job.sample:
        neighbor_distances, neighbor_indices = model.search(points)
        triangulate(
            neighbor_distances,
            neighbor_indices.astype(np.int64),
            np.ascontiguousarray(model.table),
            model.means,
            model.axes,
        )
