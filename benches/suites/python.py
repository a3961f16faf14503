"""The Python package against scikit-learn, in one process."""

import importlib
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import procrustes
from sklearn import manifold
from sklearn.datasets import make_swiss_roll

from ..harness import COMPARISON_COLUMNS, Suite, Timing, format_comparison, time_call

CALL_COUNT = 200


def create_swiss_roll(row_count: int, dtype: str, seed: int) -> NDArray[Any]:
    return np.asarray(make_swiss_roll(row_count, random_state=seed)[0], dtype)


def format_accuracy(ours: NDArray[Any], theirs: NDArray[Any]) -> str:
    return f"{procrustes(ours.astype(float), theirs.astype(float))[2]:.0e} from the peer"


@lru_cache(maxsize=1)
def fit_estimators(row_count: int, dtype: str) -> list[tuple[Any, Timing]]:
    """Returns isofold's and scikit-learn's fitted estimators, each with its fit time."""
    # Other suites run without the package, which needs a separate build.
    ours = importlib.import_module("isofold").Isomap
    estimators = ours(n_neighbors=10), manifold.Isomap(n_neighbors=10)
    points = create_swiss_roll(row_count, dtype, 0)
    return [(isomap, time_call(partial(isomap.fit_transform, points))) for isomap in estimators]


def measure_fit(row_count: int, dtype: str) -> list[str]:
    (ours, our_time), (theirs, their_time) = fit_estimators(row_count, dtype)
    job, target = f"`fit_transform`, {row_count:,} rows, {dtype}", 10 if row_count >= 2000 else 1
    accuracy = format_accuracy(ours.embedding_, theirs.embedding_)
    return format_comparison(job, our_time, "scikit-learn", their_time, target, accuracy)


def measure_transform(row_count: int, dtype: str) -> list[str]:
    points = create_swiss_roll(row_count, dtype, 1)
    ours, theirs = (partial(isomap.transform, points) for isomap, _ in fit_estimators(row_count, dtype))
    job, target = f"`transform`, {row_count:,} new rows, {dtype}", 10 if row_count >= 2000 else 1
    return format_comparison(
        job, time_call(ours), "scikit-learn", time_call(theirs), target, format_accuracy(ours(), theirs())
    )


def measure_latency(row_count: int, dtype: str) -> list[str]:
    points = np.split(create_swiss_roll(CALL_COUNT, dtype, 1), CALL_COUNT)

    def time_per_call(isomap: Any) -> Timing:
        return Timing(time_call(lambda: [isomap.transform(row) for row in points]).seconds / CALL_COUNT)

    ours, theirs = (time_per_call(isomap) for isomap, _ in fit_estimators(row_count, dtype))
    return format_comparison(f"`transform`, one row onto {row_count:,}, {dtype}", ours, "scikit-learn", theirs, 1)


CASES = {
    f"{row_count}-{dtype}-{measure.__name__.removeprefix('measure_')}": partial(measure, row_count, dtype)
    for row_count in (150, 2000, 10_000)
    for dtype in ("float32", "float64")
    for measure in (measure_fit, measure_transform, measure_latency)
}
SUITE = Suite(COMPARISON_COLUMNS, CASES)
