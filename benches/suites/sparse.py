"""Sparse TF-IDF, and the metrics that are not norms, against scikit-learn's search and SciPy's Dijkstra."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors

from ..harness import (
    COMPARISON_COLUMNS,
    Suite,
    format_comparison,
    generate_once,
    get_scratch_path,
    time_call,
    time_isofold,
)
from ..tables import compute_disparity, to_table

NEIGHBOR_COUNT, LANDMARK_COUNT = 10, 256
WORD_COUNT, MEAN_DOCUMENT_WORDS = 50_000, 150
# The fraction of a document's words that follow Zipf's law. The others are near its topic.
COMMON_WORD_FRACTION = 0.6
SPECIES_COUNT = 256


def sample_positions(row_count: int) -> Any:
    """Returns points on a sheet of 1 by 0.4, of shape (row_count, 2)."""
    return np.random.default_rng(0).uniform(size=(row_count, 2)) * [1, 0.4]


def write_documents(row_count: int, path: Path) -> None:
    """Writes the TF-IDF of documents whose topics lie on a sheet, as do the words of the vocabulary."""
    rng = np.random.default_rng(1)
    rows = np.repeat(np.arange(row_count), rng.poisson(MEAN_DOCUMENT_WORDS, row_count))
    frequencies = 1 / np.arange(1, WORD_COUNT + 1)
    common_words = rng.choice(WORD_COUNT, len(rows), p=frequencies / frequencies.sum())
    x, y = (sample_positions(row_count)[rows] * 300 + rng.normal(0, 5, (len(rows), 2)) + 15).astype(int).T
    words = np.where(rng.uniform(size=len(rows)) < COMMON_WORD_FRACTION, common_words, (x * 150 + y) % WORD_COUNT)
    counts = sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, words)), (row_count, WORD_COUNT))
    sparse.save_npz(path, TfidfTransformer().fit_transform(counts))


def write_abundances(row_count: int, path: Path) -> None:
    """Writes counts of species, each of which peaks at a point of two environmental gradients."""
    rng = np.random.default_rng(1)
    optima = rng.uniform(size=(SPECIES_COUNT, 2)) * [1.2, 0.6] - 0.1
    positions = sample_positions(row_count)
    squares = sum(np.subtract.outer(positions[:, axis], optima[:, axis]) ** 2 for axis in range(2))
    np.save(path, rng.poisson(8 * np.exp(-squares / 0.03)).astype(np.float32))


def run_peer(load: Callable[[], Any], metric: str, sample_count: int, output: Path) -> None:
    """Fits landmark Isomap to the first `sample_count` rows, and transforms the others."""
    rows = load()
    rows = rows != 0 if metric == "jaccard" else rows
    search = NearestNeighbors(n_neighbors=NEIGHBOR_COUNT, metric=metric, n_jobs=-1).fit(rows[:sample_count])
    graph = search.kneighbors_graph(mode="distance")
    if metric == "cosine":
        graph.data = np.sqrt(2 * graph.data)
    geodesics = dijkstra(graph, directed=False, indices=np.arange(LANDMARK_COUNT)).T
    if sample_count < rows.shape[0]:
        distances, neighbors = search.kneighbors(rows[sample_count:])
        distances = np.sqrt(2 * distances) if metric == "cosine" else distances
        paths = [
            (geodesics[row] + lengths[:, None]).min(axis=0) for row, lengths in zip(neighbors, distances, strict=True)
        ]
        geodesics = np.vstack([geodesics, paths])
    squares = geodesics**2
    means = squares[:LANDMARK_COUNT].mean(axis=0)
    values, vectors = np.linalg.eigh((means[:, None] + means - means.mean() - squares[:LANDMARK_COUNT]) / 2)
    pq.write_table(to_table((means - squares) @ (vectors[:, -2:] / np.sqrt(values[-2:]) / 2)), output)


def compare(title: str, source: Path, row_count: int, metric: str, sample_count: int) -> list[str]:
    ours, theirs, truth = (get_scratch_path(f"{name}.parquet") for name in ("ours", "peer", "truth"))
    options = ["--metric", metric, "--landmarks", LANDMARK_COUNT, "--sample", sample_count, "--memory", "512M"]
    timing = time_isofold("embed", source, "-o", ours, "--save-model", get_scratch_path("ours.isofold"), *options)
    load = partial(sparse.load_npz if source.suffix == ".npz" else np.load, source)
    peer_timing = time_call(partial(run_peer, load, metric, sample_count, theirs))
    pq.write_table(to_table(sample_positions(row_count)), truth)
    accuracy = f"{compute_disparity(truth, ours):.2g} from the truth (peer {compute_disparity(truth, theirs):.2g})"
    return format_comparison(title, timing, "scikit-learn and SciPy", peer_timing, 3, accuracy)


def compare_documents(row_count: int, sample_count: int) -> list[str]:
    source = generate_once(f"tfidf-{row_count}.npz", partial(write_documents, row_count))
    title = f"TF-IDF, {row_count:,} x {WORD_COUNT:,}, sample of {sample_count:,}"
    return compare(title, source, row_count, "cosine", sample_count)


def compare_abundances(metric: str, row_count: int, sample_count: int) -> list[str]:
    source = generate_once(f"abundances-{row_count}.npy", partial(write_abundances, row_count))
    title = f"{metric}, {row_count:,} x {SPECIES_COUNT}, sample of {sample_count:,}"
    return compare(title, source, row_count, metric, sample_count)


SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "tfidf-small": partial(compare_documents, 20_000, 20_000),
        "tfidf-large": partial(compare_documents, 200_000, 20_000),
    }
    | {
        f"{metric}-{size}": partial(compare_abundances, metric, row_count, 5000)
        for metric in ("braycurtis", "jaccard", "hamming", "correlation")
        for size, row_count in (("small", 5000), ("large", 50_000))
    },
)
