"""Memory and time against rows and threads, and the overhead of `--graph auto`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..harness import (
    Suite,
    Timing,
    format_duration,
    generate_excerpt,
    generate_roll,
    get_dataset_path,
    get_scratch_path,
    run_isofold,
    time_isofold,
)


def time_embed(source: Path, *options: object) -> Timing:
    return time_isofold("embed", source, "-o", get_scratch_path("ours.parquet"), *options)


def measure_row_scaling() -> list[str]:
    small, large = (time_embed(generate_roll(count), "--memory", "512MiB") for count in (10**7, 10**8))
    measured = (
        f"{small.peak_mib:.0f} and {large.peak_mib:.0f} MiB; "
        f"{format_duration(small.seconds)} and {format_duration(large.seconds)} ({large.seconds / small.seconds:.1f}x)"
    )
    return ["10 and 100 million rows under `--memory 512MiB`", measured, "memory within 10%; time at most 10x"]


def measure_export() -> list[str]:
    model, options = get_scratch_path("model.isofold"), ["--features", "a?,w?", "--standardize", "-d", 3]
    run_isofold(
        "embed",
        get_dataset_path("imu.parquet"),
        "-o",
        get_scratch_path("ours.parquet"),
        *options,
        "--save-model",
        model,
    )
    timing = time_isofold("export", model, "-o", get_scratch_path("small.isofold"), "--flash", "64KiB")
    return ["`export` of imu's model, to 64 KiB", format_duration(timing.seconds), "none; it has no peer"]


def measure_model_size() -> list[str]:
    model = get_scratch_path("model.isofold")
    time_embed(generate_roll(10**6), "--save-model", model)
    return ["The default model of a long roll", f"{model.stat().st_size / 1e6:.1f} MB", "25 MB"]


def compare_options(job: str, source: Callable[[], Path], first: str, second: str, target: str) -> list[str]:
    a, b = (time_embed(source(), *options.split()).seconds for options in (first, second))
    return [f"{job}: `{first}` over `{second}`", f"{format_duration(a)} / {format_duration(b)} = {a / b:.2f}", target]


fashion_5k = partial(generate_excerpt, "fashion", 5000)
SOURCES: dict[str, Callable[[], Path]] = {
    "digits": partial(get_dataset_path, "digits.parquet"),
    "zip": partial(get_dataset_path, "zip.parquet"),
    "roll-100k": partial(generate_roll, 10**5),
    "roll-3m": partial(generate_roll, 3 * 10**6),
    "fashion": partial(get_dataset_path, "fashion.parquet"),
}

SUITE = Suite(
    ("Job", "Measured", "Target"),
    {
        "rows": measure_row_scaling,
        "export": measure_export,
        **{
            f"threads-{name}": partial(compare_options, name, SOURCES[name], "--threads 1", "--threads 2", "near 2")
            for name in ("zip", "roll-3m", "fashion")
        },
        "dims-300": partial(compare_options, "5,000 rows of fashion", fashion_5k, "-d 300", "-d 30", "at most 10"),
        "dims-1000": partial(
            compare_options, "5,000 rows of fashion", fashion_5k, "-d 1000", "-d 30", "well under 60 s"
        ),
        "model-size": measure_model_size,
        **{
            f"auto-{name}": partial(
                compare_options, name, SOURCES[name], "--graph auto", "--graph plain", "at most 1.2"
            )
            for name in ("digits", "zip", "roll-100k")
        },
    },
)
