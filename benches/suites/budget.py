"""Peak memory under `--memory`, for inputs with many columns or many files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..harness import Suite, format_duration, generate_once, generate_roll, get_scratch_path, run_isofold


def write_wide_table(path: Path) -> None:
    rows = np.random.default_rng(0).standard_normal((5000, 20_000), np.float32)
    pq.write_table(pa.table({f"c{index}": column for index, column in enumerate(rows)}), path)


def write_partitions(directory: Path) -> None:
    table = pq.read_table(generate_roll(10**6))
    for file in range(10_000):
        (partition := directory / f"day={file // 100}").mkdir(parents=True, exist_ok=True)
        pq.write_table(table.slice(100 * file, 100), partition / f"part-{file}.parquet")


def write_wide_array(path: Path) -> None:
    """Writes 60,000 rows of 3,072 features, of which 64 directions are independent."""
    rng = np.random.default_rng(0)
    np.save(path, rng.standard_normal((60_000, 64), np.float32) @ rng.standard_normal((64, 3072), np.float32))


def measure_memory(job: str, source: Callable[[], Path], budget_mib: int, *options: object) -> list[str]:
    run = run_isofold(
        "embed", source(), "-o", get_scratch_path("budget.parquet"), "--memory", f"{budget_mib}MiB", *options
    )
    marker = "" if (run.peak_mib or 0) <= budget_mib else ", **exceeded**"
    return [job, f"{budget_mib} MiB{marker}", f"{run.peak_mib:.0f} MiB", format_duration(run.seconds)]


SUITE = Suite(
    ("Job", "Budget", "Peak memory", "Time"),
    {
        "vectors": partial(
            measure_memory,
            "100,000 vectors of 1,536, sample 5,000",
            partial(generate_roll, 10**5, 1536),
            256,
            "--sample",
            5000,
        ),
        "default": partial(
            measure_memory, "60,000 rows of 3,072, NumPy", partial(generate_once, "wide.npy", write_wide_array), 2048
        ),
        "columns": partial(
            measure_memory,
            "20,000 rows of 5,000 columns, sample 1,000",
            partial(generate_once, "wide.parquet", write_wide_table),
            256,
            "--sample",
            1000,
        ),
        "files": partial(
            measure_memory, "10,000 files of 100 rows", partial(generate_once, "many", write_partitions), 256
        ),
    },
)
