"""Reading each format and vector layout, at two sizes.

isofold's time is a whole `embed` with a sample of 20, minus its second pass: it starts, decodes every
row, converts it to floats and checks it. The peer only loads the file.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq

from ..harness import (
    Suite,
    Timing,
    format_duration,
    generate_once,
    get_dataset_path,
    get_scratch_path,
    measure_best,
    run_isofold,
    time_call,
)
from ..tables import FloatArray, write_vectors

Write = Callable[[FloatArray, Path], object]
Load = Callable[[Path], object]
FEATURE_COUNT = 384


def to_vector_array(rows: FloatArray, data_type: pa.DataType) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]).cast(data_type)


def create_list_writer(data_type: pa.DataType) -> Write:
    return lambda rows, path: pq.write_table(
        pa.table({"vector": to_vector_array(rows, data_type)}), path, row_group_size=10_000
    )


def write_spark_vectors(rows: FloatArray, path: Path) -> None:
    fields = {
        "type": pa.array(np.ones(len(rows), np.int8)),
        "size": pa.nulls(len(rows), pa.int32()),
        "indices": pa.nulls(len(rows), pa.list_(pa.int32())),
        "values": to_vector_array(rows, pa.list_(pa.float64())),
    }
    column = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    pq.write_table(pa.table({"vector": column}), path, row_group_size=10_000)


def create_scalar_writer(write: Callable[[pa.Table, Path], object]) -> Write:
    return lambda rows, path: write(pa.table({f"c{index}": column for index, column in enumerate(rows.T)}), path)


def write_arrow(rows: FloatArray, path: Path) -> None:
    table = pa.table({"vector": to_vector_array(rows, pa.list_(pa.float32(), FEATURE_COUNT))})
    pyarrow.feather.write_feather(table, path, chunksize=10_000)


def time_reading(path: Path) -> Timing:
    report, output = get_scratch_path("reading.json"), get_scratch_path("reading.parquet")
    output.unlink(missing_ok=True)  # Freeing the previous output's blocks would count as reading.
    run = run_isofold("embed", path, "-o", output, "--sample", 20, "--keep=", "--report", report)
    return Timing(run.seconds - json.loads(report.read_text())["seconds"]["place"], run.peak_mib)


def compare_readers(job: str, paths: list[Path], load: Load) -> list[str]:
    ours = [measure_best(partial(time_reading, path)) for path in paths]
    theirs = [time_call(partial(load, path)) for path in paths]
    times = [", ".join(format_duration(run.seconds) for run in runs) for runs in (ours, theirs)]
    return [job, *times, f"{theirs[-1].seconds / ours[-1].seconds:.1f}x", f"{ours[-1].peak_mib:.0f} MiB"]


def measure_format(
    job: str, name: str, write: Write, load: Load, shape: tuple[int, int] = (20_000, FEATURE_COUNT)
) -> list[str]:
    def path(rows: int) -> Path:
        generate_rows = partial(np.random.default_rng(0).standard_normal, (rows, shape[1]), np.float32)
        return generate_once(f"{rows}-{name}", lambda path: write(generate_rows(), path))

    return compare_readers(
        f"{job}; {shape[0]:,} and {10 * shape[0]:,} rows", [path(shape[0]), path(10 * shape[0])], load
    )


def create_parquet_case(job: str, name: str, write: Write) -> Callable[[], list[str]]:
    return partial(measure_format, f"Parquet, {job}", f"{name}.parquet", write, pq.read_table)


NARROW_SHAPE = (300_000, 3)

SUITE = Suite(
    ("Input", "isofold", "pyarrow or NumPy", "Ratio", "Peak memory"),
    {
        "fashion": lambda: compare_readers(
            "Parquet, 70,000 lists of 784 uint8", [get_dataset_path("fashion.parquet")], pq.read_table
        ),
        "fixed-list": create_parquet_case(
            f"fixed lists of {FEATURE_COUNT} float32",
            "fixed",
            create_list_writer(pa.list_(pa.float32(), FEATURE_COUNT)),
        ),
        "list": create_parquet_case(
            f"lists of {FEATURE_COUNT} float32", "list", create_list_writer(pa.list_(pa.float32()))
        ),
        "one-group": create_parquet_case(
            f"fixed lists of {FEATURE_COUNT} float32 in one row group",
            "one-group",
            lambda rows, path: write_vectors(path, rows),
        ),
        "large-list": create_parquet_case(
            f"large lists of {FEATURE_COUNT} float64", "large", create_list_writer(pa.large_list(pa.float64()))
        ),
        "half-list": create_parquet_case(
            f"lists of {FEATURE_COUNT} float16", "half", create_list_writer(pa.list_(pa.float16()))
        ),
        "spark": create_parquet_case(f"dense Spark vectors of {FEATURE_COUNT}", "spark", write_spark_vectors),
        "columns": create_parquet_case(f"{FEATURE_COUNT} columns", "columns", create_scalar_writer(pq.write_table)),
        "narrow": partial(
            measure_format,
            "Parquet, 3 columns",
            "narrow.parquet",
            create_scalar_writer(pq.write_table),
            pq.read_table,
            NARROW_SHAPE,
        ),
        "csv": partial(
            measure_format,
            "CSV, 3 columns",
            "in.csv",
            create_scalar_writer(pyarrow.csv.write_csv),
            pyarrow.csv.read_csv,
            NARROW_SHAPE,
        ),
        "arrow": partial(
            measure_format,
            f"Arrow, lists of {FEATURE_COUNT} float32",
            "in.arrow",
            write_arrow,
            pyarrow.feather.read_table,
        ),
        "npy": partial(
            measure_format, f"NumPy, {FEATURE_COUNT} float32", "in.npy", lambda rows, path: np.save(path, rows), np.load
        ),
    },
)
