"""MDS against s_gd2 and scikit-learn; classical MDS and PCA against scikit-learn."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import s_gd2
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.manifold import MDS, ClassicalMDS

from ..harness import (
    COMPARISON_COLUMNS,
    Suite,
    Timing,
    format_comparison,
    format_duration,
    get_dataset_path,
    get_scratch_path,
    time_call,
    time_isofold,
)
from ..tables import FloatArray, compute_disparity, read_coordinates, read_features, to_table

# The maximum ratio of isofold's stress-1 to the better peer's.
MAX_STRESS_RATIO = 1.002
# Stress takes quadratic memory, so it is computed over a sample of this many rows.
MAX_SCORED_ROWS = 7500

PEERS: dict[str, Callable[[FloatArray], Any]] = {
    "s_gd2": lambda rows: s_gd2.mds_direct(len(rows), pdist(rows), random_seed=1),
    "mds": lambda rows: MDS(init="classical_mds").fit_transform(rows.astype(np.float64)),
    "classical-mds": lambda rows: ClassicalMDS().fit_transform(rows),
    "pca": lambda rows: PCA(2).fit_transform(rows),
}


def time_method(method: str, name: str) -> Timing:
    return time_isofold(
        "embed", get_dataset_path(f"{name}.parquet"), "-o", get_scratch_path("ours.parquet"), "--method", method
    )


@cache
def time_peer(peer: str, name: str) -> Timing:
    source, output = get_dataset_path(f"{name}.parquet"), get_scratch_path(f"{peer}-{name}.parquet")
    return time_call(lambda: pq.write_table(to_table(PEERS[peer](read_features(source))), output))


def compute_stress_1(name: str, *output_names: str) -> list[float]:
    rows = read_features(get_dataset_path(f"{name}.parquet"))
    scored_indices = np.random.default_rng(0).permutation(len(rows))[:MAX_SCORED_ROWS]
    expected = pdist(rows[scored_indices])
    actual = (
        pdist(read_coordinates(get_scratch_path(f"{output_name}.parquet"))[scored_indices])
        for output_name in output_names
    )
    return [float(np.linalg.norm(distances - expected) / np.linalg.norm(expected)) for distances in actual]


def compare_stress(name: str, target: float) -> list[str]:
    timing, sgd, smacof = time_method("mds", name), time_peer("s_gd2", name), time_peer("mds", name)
    our_stress, *peers = compute_stress_1(name, "ours", f"s_gd2-{name}", f"mds-{name}")
    marker = "" if our_stress <= MAX_STRESS_RATIO * min(peers) else ", **missed**"
    others = f"peer {peers[0]:.4f}; scikit-learn {peers[1]:.4f} in {format_duration(smacof.seconds)}"
    return format_comparison(
        f"MDS, {name}", timing, "s_gd2", sgd, target, f"stress-1 {our_stress:.4f}{marker} ({others})"
    )


def compare_streamed() -> list[str]:
    timing, accuracy = time_method("mds", "fashion"), f"stress-1 {compute_stress_1('fashion', 'ours')[0]:.4f}"
    return format_comparison("MDS, all of fashion", timing, "s_gd2 on zip", time_peer("s_gd2", "zip"), 1, accuracy)


def compare_linear(title: str, method: str, name: str) -> list[str]:
    timing, peer = time_method(method, name), time_peer(method, name)
    disparity = compute_disparity(get_scratch_path("ours.parquet"), get_scratch_path(f"{method}-{name}.parquet"))
    return format_comparison(f"{title}, {name}", timing, "scikit-learn", peer, 2, f"{disparity:.1g} from the peer")


SUITE = Suite(
    COMPARISON_COLUMNS,
    {
        "digits": partial(compare_stress, "digits", 20),
        "zip": partial(compare_stress, "zip", 30),
        "fashion": compare_streamed,
        "classical": partial(compare_linear, "Classical MDS", "classical-mds", "digits"),
        "pca": partial(compare_linear, "PCA", "pca", "fashion"),
    },
)
