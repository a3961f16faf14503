"""Conversions between Parquet files and NumPy arrays."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from scipy.spatial import procrustes

FloatArray = NDArray[np.float32]
MAX_SCORED_ROWS = 200_000


def get_feature_names(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if name != "label" and not name.startswith("target_")]


def to_matrix(table: pa.Table | pa.RecordBatch) -> FloatArray:
    """Returns the vector column, or all scalar columns, with shape (row_count, feature_count)."""
    if pa.types.is_nested(table.schema.types[0]):
        return np.asarray(pc.list_flatten(table.column(0)), np.float32).reshape(len(table), -1)
    return np.stack([np.asarray(column, np.float32) for column in table.columns], axis=1)


def read_features(path: Path) -> FloatArray:
    return to_matrix(pq.read_table(path, columns=get_feature_names(pq.read_schema(path)), memory_map=True))


def to_table(points: FloatArray) -> pa.Table:
    return pa.table({f"dim_{axis}": column.astype(np.float32) for axis, column in enumerate(points.T)})


def write_vectors(path: Path, rows: FloatArray) -> None:
    pq.write_table(pa.table({"vector": pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])}), path)


def read_coordinates(path: Path) -> FloatArray:
    """Returns the first MAX_SCORED_ROWS coordinates of a file, or its ground truth if it has none."""
    file = pq.ParquetFile(path)
    names = [name for name in file.schema_arrow.names if name.startswith("dim_")] or ["target_u", "target_v"]
    return to_matrix(next(file.iter_batches(MAX_SCORED_ROWS, columns=names)))


def compute_disparity(a: Path, b: Path) -> float:
    return float(procrustes(read_coordinates(a), read_coordinates(b))[2])
