"""Each stage of the headline jobs, against a hardware limit for its minimum work."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ..harness import Suite, format_duration, generate_roll, get_dataset_path, get_scratch_path, run_isofold, time_call

CORE_COUNT = os.cpu_count() or 1
JOBS: dict[str, tuple[Callable[[], Path], str]] = {
    "zip": (partial(get_dataset_path, "zip.parquet"), "--landmarks all"),
    "fashion": (partial(get_dataset_path, "fashion.parquet"), "--landmarks 256"),
    "roll-10m": (partial(generate_roll, 10**7), "--landmarks 256 --keep="),
}
Limit = tuple[float, str]


@cache
def time_stages(job: str) -> dict[str, float]:
    """Returns each stage's minimum time in seconds over three runs."""
    (source, options), report, runs = JOBS[job], get_scratch_path("report.json"), []
    for _ in range(3):
        run_isofold("embed", source(), "-o", get_scratch_path("ours.parquet"), "--report", report, *options.split())
        runs.append(json.loads(report.read_text())["seconds"])
    return {stage: min(run[stage] for run in runs) for stage in runs[0]}


def measure_decoding_limit(job: str) -> Limit:
    return time_call(partial(pq.read_table, JOBS[job][0]())).seconds, "pyarrow decoding the file"


def measure_arithmetic_limit(multiply_adds: float, description: str) -> Limit:
    square = np.ones((2048, 2048), np.float32)
    rate = len(square) ** 3 / time_call(lambda: square @ square).seconds
    return multiply_adds / rate, f"{description}, at BLAS's {rate / 1e9:.0f} billion a second"


def measure_bandwidth_limit(value_count: float, description: str) -> Limit:
    parts = np.ones((CORE_COUNT, 2**26), np.float32)
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        rate = parts.nbytes / time_call(lambda: list(pool.map(np.max, parts))).seconds
    return 4 * value_count / rate, f"{description}, at memory's {rate / 1e9:.0f} GB/s"


def compare_with_limit(job: str, stage: str, limit: Callable[[], Limit]) -> list[str]:
    stage_seconds, (limit_seconds, description) = time_stages(job)[stage], limit()
    return [
        format_duration(stage_seconds),
        format_duration(limit_seconds),
        f"{stage_seconds / limit_seconds:.2g}",
        description,
    ]


# A graph of 10 neighbors has about 16 edges per vertex for images, and 11.5 for a Swiss roll.
LIMITS: dict[tuple[str, str], Callable[[], Limit]] = {
    ("zip", "neighbors"): partial(
        measure_arithmetic_limit, 7291**2 * 256, "a multiply-add for each feature of each pair"
    ),
    ("zip", "geodesics"): partial(
        measure_arithmetic_limit, 7291**2 * 16 * 2, "two operations for each source and edge"
    ),
    ("zip", "axes"): partial(measure_bandwidth_limit, 7291**2 * 10, "reading the table ten times"),
    ("fashion", "sample"): partial(measure_decoding_limit, "fashion"),
    ("fashion", "neighbors"): partial(
        measure_arithmetic_limit, 70_000**2 * 784, "a multiply-add for each feature of each pair"
    ),
    ("fashion", "geodesics"): partial(
        measure_bandwidth_limit, 70_000 * 224 * 16, "reading a distance for each source and edge"
    ),
    ("roll-10m", "sample"): partial(measure_decoding_limit, "roll-10m"),
    ("roll-10m", "geodesics"): partial(
        measure_bandwidth_limit, 10**5 * 224 * 11.5, "reading a distance for each source and edge"
    ),
    ("roll-10m", "place"): partial(
        measure_arithmetic_limit, 10**7 * 256 * 23, "23 operations for each row and landmark"
    ),
}

SUITE = Suite(
    ("isofold", "Limit", "Over the limit", "The limit is"),
    {f"{job}-{stage}": partial(compare_with_limit, job, stage, limit) for (job, stage), limit in LIMITS.items()},
)
