"""Shared by all suites: input files, timing, and the formatting of results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

ROOT = Path(__file__).parent.parent
ISOFOLD = Path(os.environ.get("ISOFOLD", ROOT / "target/release/isofold"))
COMPARISON_COLUMNS = ("Job", "isofold", "Peak memory", "Peer", "Peer's time", "Ratio", "Target", "Accuracy")
MAX_RUNS, MAX_TOTAL_SECONDS = 15, 3

# A child process inherits its parent's peak RSS, so a minimal process spawns and measures isofold.
LAUNCHER_SCRIPT = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass
class Suite:
    """One table of results. Each case measures one row and returns one cell per column."""

    columns: Sequence[str]
    cases: Mapping[str, Callable[[], Sequence[str]]]


@dataclass(order=True)
class Timing:
    seconds: float
    peak_mib: float | None = None


class MissingDatasetError(Exception):
    """A case needs a public data set that is not installed."""


def get_dataset_path(name: str) -> Path:
    """Returns the path of a public data set in the directory ISOFOLD_DATA."""
    path = Path(os.environ.get("ISOFOLD_DATA", ROOT.parent / "shared/data")) / name
    if not path.exists():
        raise MissingDatasetError(path)
    return path


def get_scratch_path(name: str) -> Path:
    directory = ISOFOLD.parent.parent / "bench"
    directory.mkdir(exist_ok=True)
    return directory / name


def generate_once(name: str, write: Callable[[Path], object]) -> Path:
    """Returns the path of a cached input, calling `write` to create it if it does not exist."""
    path = get_scratch_path(name)
    if not path.exists():
        write(partial_path := get_scratch_path(f"partial-{name}"))
        partial_path.rename(path)
    return path


def generate_roll(row_count: int, feature_count: int = 3, noise: float = 0) -> Path:
    """Returns the path of a Swiss roll, with its ground truth in target_u and target_v."""
    options = ["--rows", row_count, "--noise", noise] + (["--features", feature_count] if feature_count > 3 else [])
    name = f"roll-{row_count}-{feature_count}-{noise}.parquet"
    return generate_once(name, lambda path: run_isofold("generate", "swiss-roll", *options, "-o", path))


def generate_excerpt(name: str, rows: int) -> Path:
    source = get_dataset_path(f"{name}.parquet")
    return generate_once(f"{name}-{rows}.parquet", lambda path: pq.write_table(pq.read_table(source)[:rows], path))


def run_isofold(*args: object) -> Timing:
    """Times the whole process of `isofold ARGS`."""
    command = [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, str(ISOFOLD), *map(str, args)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        raise RuntimeError(f"isofold {args} failed:\n{process.stderr}")
    return Timing(*map(float, process.stdout.split()[-2:]))


def measure_best(measure: Callable[[], Timing]) -> Timing:
    """Returns the fastest of up to MAX_RUNS runs. No run starts after MAX_TOTAL_SECONDS."""
    runs = [measure()]
    while len(runs) < MAX_RUNS and sum(run.seconds for run in runs) < MAX_TOTAL_SECONDS:
        runs.append(measure())
    return min(runs)


def time_isofold(*args: object) -> Timing:
    return measure_best(lambda: run_isofold(*args))


def time_call(job: Callable[[], object]) -> Timing:
    """Times a call in this process, so imports and compilation beforehand do not count."""

    def measure() -> Timing:
        start = time.perf_counter()
        job()
        return Timing(time.perf_counter() - start)

    return measure_best(measure)


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def format_comparison(
    job: str, ours: Timing, peer: str, theirs: Timing, target: float, accuracy: str = ""
) -> list[str]:
    """Returns the cells of COMPARISON_COLUMNS, marking a ratio below `target`."""
    ratio = theirs.seconds / ours.seconds
    memory = f"{ours.peak_mib:.0f} MiB" if ours.peak_mib else ""
    target_cell = f"{target:g}x" if ratio >= target else f"{target:g}x, **missed**"
    return [
        job,
        format_duration(ours.seconds),
        memory,
        peer,
        format_duration(theirs.seconds),
        f"{ratio:.1f}x",
        target_cell,
        accuracy,
    ]
