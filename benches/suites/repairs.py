"""Disparity from the ground truth on Swiss rolls where standard Isomap fails."""

import json
from functools import partial

import numpy as np
import pyarrow.parquet as pq
from scipy.spatial import procrustes

from ..harness import Suite, get_dataset_path, get_scratch_path, run_isofold
from ..tables import to_matrix

MAX_DISPARITIES = {
    "noisy": 0.05,
    "strays": 0.05,
    "sentinels": 0.01,
    "near-duplicates": 0.01,
    "pieces": 0.2,
    "far-origin": 0.01,
}


def measure_repair(name: str) -> list[str]:
    output, report, cells = get_scratch_path("ours.parquet"), get_scratch_path("report.json"), []
    for graph in ("plain", "auto"):
        run_isofold(
            "embed", get_dataset_path(f"hard/{name}.parquet"), "-o", output, "--graph", graph, "--report", report
        )
        truth, embedding = np.hsplit(to_matrix(pq.read_table(output).drop_null()), 2)
        cells.append(f"{procrustes(truth, embedding)[2]:.2g}")
    repairs = ", ".join(f"`{repair['kind']}`" for repair in json.loads(report.read_text())["repairs"])
    return [*cells, str(MAX_DISPARITIES[name]), repairs or "none"]


SUITE = Suite(
    ("`--graph plain`", "Default", "At most", "Repair"),
    {name: partial(measure_repair, name) for name in MAX_DISPARITIES},
)
