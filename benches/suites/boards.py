"""Instructions, RAM and flash on emulated boards. QEMU counts exactly, so these do not depend on the host."""

import json
import re
import statistics
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..harness import ROOT, Suite, generate_once, get_dataset_path, get_scratch_path, run_isofold

CHANNELS = ["ax", "ay", "az", "wx", "wy", "wz"]


def run_board_tool(*args: object) -> str:
    """Runs xtask-boards with `args`, and returns its output."""
    command = ["cargo", "run", "--quiet", "--release", "--bin", "xtask-boards", "--", *map(str, args)]
    return subprocess.run(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    ).stdout


def measure_counts(*args: object) -> dict[str, list[int]]:
    return {
        name: json.loads(values) for name, values in re.findall(r"(?m)^(\S+) (\[.*)", run_board_tool("measure", *args))
    }


def write_rows(name: str, rows: NDArray[np.floating]) -> Path:
    names = CHANNELS if rows.shape[1] == len(CHANNELS) else [f"x{index}" for index in range(rows.shape[1])]
    return generate_once(f"boards-{name}.parquet", partial(pq.write_table, pa.table(list(rows.T.astype("f4")), names)))


@cache
def load_imu() -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Returns the training rows (subjects 1 to 7) and the queries, each of shape (row_count, 6)."""
    table = pq.read_table(get_dataset_path("imu.parquet"))
    rows, is_train = np.column_stack([table[name] for name in CHANNELS]), table["subject"].to_numpy() <= 7
    return rows[is_train], rows[~is_train]


def subsample(rows: NDArray[np.floating], count: int) -> NDArray[np.floating]:
    return rows[np.arange(count) * len(rows) // count]


def format_row(job: str, measured: int, limit: int, unit: str, notes: str = "") -> list[str]:
    return [job, f"{measured:,} {unit}", f"{limit:,}" + ("" if measured <= limit else ", **missed**"), notes]


def format_transform_row(job: str, counts: dict[str, list[int]], limit: int) -> list[str]:
    instruction_counts = counts["transform"]
    mean, stack_bytes = statistics.mean(instruction_counts), counts["transform-stack"][0]
    notes = f"Worst of {len(instruction_counts):,} rows; mean {mean:,.0f}; {stack_bytes} B of stack"
    return format_row(job, max(instruction_counts), limit, "instructions", notes)


def measure_fit() -> list[str]:
    train, queries = load_imu()
    counts = measure_counts(
        "--fit", write_rows("512", subsample(train, 512)), write_rows("100", subsample(queries, 100))
    )
    notes = (
        f"Longest step {counts['longest-step'][0]:,}; square root {counts['sqrt'][0]}, libm's {counts['libm-sqrt'][0]}"
    )
    total = counts["fit"][0] + max(counts["transform"])
    return format_row("l475: fit 512 x 6, k 8, then transform", total, 40_000_000, "instructions", notes)


def measure_ram(board: str, rows: int, feature_count: int, kib: int) -> list[str]:
    train = write_rows(f"{rows}x{feature_count}", subsample(load_imu()[0], rows)[:, :feature_count])
    output = run_board_tool("emulate", "--board", board, "--input", train, "-o", get_scratch_path("boards-out.parquet"))
    ram_bytes = int(re.findall(r"ram=(\d+)", output)[-1])
    return format_row(
        f"{board}: fit {rows} x {feature_count}, then transform",
        ram_bytes,
        kib << 10,
        "B of RAM",
        "Whole firmware, with stack",
    )


def measure_wide_transform(name: str, rows: Callable[[], NDArray[np.floating]]) -> list[str]:
    all_rows = rows()
    counts = measure_counts(
        "--fit", write_rows(f"{name}-known", all_rows[:128]), write_rows(f"{name}-unseen", all_rows[128:])
    )
    return format_transform_row(f"l475: transform, 128 x 32 of {name}, k 5, 32 landmarks", counts, 17_800)


def create_windows() -> NDArray[np.floating]:
    train, queries = (np.lib.stride_tricks.sliding_window_view(part[:, 0], 32) for part in load_imu())
    return np.vstack([subsample(train, 128), subsample(queries, 100)])


def create_noise() -> NDArray[np.floating]:
    return np.random.default_rng(0).normal(size=(228, 32))


def measure_exported_model() -> list[str]:
    (train, queries), full_model, compact_model = (
        load_imu(),
        get_scratch_path("boards-full.isofold"),
        get_scratch_path("boards-small.isofold"),
    )
    run_isofold(
        "embed",
        write_rows("known", train),
        "--standardize",
        "-d",
        3,
        "-o",
        get_scratch_path("boards-out.parquet"),
        "--save-model",
        full_model,
    )
    run_isofold("export", full_model, "-o", compact_model, "--flash", "64KiB")
    counts = measure_counts("--model", compact_model, write_rows("1000", subsample(queries, 1000)))
    return format_transform_row("l475: transform with the 64 KiB imu model", counts, 40_000)


def measure_footprint() -> list[str]:
    notes = "Both model types, with start-up code"
    return format_row(
        "The core's code, fit and transform",
        int(run_board_tool("footprint").split()[-1]),
        24 << 10,
        "B of flash",
        notes,
    )


SUITE = Suite(
    ("Job", "Measured in QEMU", "At most", "Notes"),
    {
        "fit": measure_fit,
        "ram-l475": partial(measure_ram, "l475", 512, 6, 80),
        "ram-microbit": partial(measure_ram, "microbit", 64, 3, 16),
        "windows": partial(measure_wide_transform, "motion", create_windows),
        "noise": partial(measure_wide_transform, "noise", create_noise),
        "exported": measure_exported_model,
        "footprint": measure_footprint,
    },
)
