import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from isofold import Isomap

NAMES = ["a", "id", "c*", "d"]


def to_vector_array(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def to_table(rows):
    return pa.table(dict(zip(NAMES, rows.T, strict=True)))


def to_unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


CONVERTERS = {
    "fortran": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "unaligned": to_unaligned,
    "pandas": lambda rows: pd.DataFrame(rows, columns=NAMES),
    "pandas vectors": lambda rows: pd.DataFrame({"name": "x", "v": list(rows)}),
    "pandas series": lambda rows: pd.Series(list(rows)),
    "polars": lambda rows: pl.DataFrame(rows, schema=NAMES),
    "polars vectors": lambda rows: pl.DataFrame({"v": rows, "weight": rows[:, 0]}),
    "polars series": lambda rows: pl.Series(rows),
    "arrow": to_table,
    "arrow vectors": lambda rows: pa.table({"v": to_vector_array(rows)}),
    "arrow column": lambda rows: pa.chunked_array([to_vector_array(rows).slice(0, 9), to_vector_array(rows)[9:]]),
    "arrow stream": lambda rows: pa.RecordBatchReader.from_batches(
        to_table(rows).schema, iter(to_table(rows).to_batches(7))
    ),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_input_containers_give_identical_embeddings(points, convert, dtype):
    train, queries = np.split(points.astype(dtype), [130])
    expected, isomap = Isomap().fit(train), Isomap().fit(convert(train))
    assert isomap.n_features_in_ == 4
    assert_array_equal(isomap.embedding_, expected.embedding_, strict=True)
    for embedding in isomap.transform(convert(queries)), isomap.model_.transform(convert(queries)):
        assert_array_equal(embedding, expected.transform(queries), strict=True)
    assert_array_equal(expected.model_.transform(convert(queries)), expected.transform(queries))


def test_other_dtypes_are_fitted_in_float64(points):
    integers = np.round(points * 1000)
    expected = Isomap().fit_transform(integers)
    for rows in integers.astype(np.int16), integers.astype(">f8"), integers.tolist():
        assert_array_equal(Isomap().fit_transform(rows), expected, strict=True)


@pytest.mark.parametrize("convert", [CONVERTERS[name] for name in ("pandas", "polars", "arrow")])
def test_model_matches_table_features_by_name(points, convert):
    isomap = Isomap().fit(convert(points))
    assert list(isomap.feature_names_in_) == NAMES
    shuffled = to_table(points).select(NAMES[::-1]).append_column("extra", [points[:, 0]])
    for table in shuffled, shuffled.to_pandas():
        assert_array_equal(isomap.model_.transform(table), isomap.embedding_)


def test_missing_feature_error_names_column(points):
    model = Isomap().fit(to_table(points)).model_
    incomplete = to_table(points).drop_columns("d")
    for table in incomplete, incomplete.to_pandas():
        with pytest.raises(ValueError, match="lacks the model's feature `d`"):
            model.transform(table)


def test_c_contiguous_array_is_not_copied():
    rows = np.random.default_rng(0).normal(size=(300, 2000)).astype(np.float32)
    rows.setflags(write=False)
    tracemalloc.start()
    Isomap(graph="plain").fit(rows).transform(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 4


def test_non_finite_value_error_names_row_and_column(points):
    isomap, rows = Isomap().fit(points), np.tile(points, (200, 1))
    rows[30_000, 3] = np.inf
    for call in Isomap().fit, isomap.transform:
        with pytest.raises(ValueError, match="row 30000, column 3 is NaN or infinite"):
            call(rows)
    with pytest.raises(ValueError, match=r"row 30001 .* column `d`: the value is infinite"):
        Isomap().fit(to_table(rows))


def test_string_column_error_names_column(points):
    with pytest.raises(ValueError, match="`kind`"):
        Isomap().fit(to_table(points).append_column("kind", [["x"] * len(points)]))


def test_arrow_stream_error_is_propagated(points):
    def generate_batches():
        yield from to_table(points).to_batches()
        raise OSError("device disconnected")

    with pytest.raises(ValueError, match="device disconnected"):
        Isomap().fit(pa.RecordBatchReader.from_batches(to_table(points).schema, generate_batches()))


@pytest.mark.parametrize("cell", ["a", pd.Timestamp("2020-01-01")])
def test_non_numeric_pandas_column_error_names_column(points, cell):
    with pytest.raises(ValueError, match="column `note` contains"):
        Isomap().fit(pd.DataFrame(points, columns=NAMES).assign(note=cell))


def test_strided_row_skips_validation_and_matches_a_contiguous_one(monkeypatch):
    rows = np.asfortranarray(np.random.default_rng(0).normal(size=(50, 4)))
    isomap = Isomap(n_neighbors=8).fit(rows[1:])
    expected = isomap.transform(rows[:1].copy())
    monkeypatch.delattr("isofold._estimator.validate_data")
    monkeypatch.delattr("isofold._inputs.check_array")
    assert_array_equal(isomap.transform(rows[:1]), expected)
    assert_array_equal(isomap.model_.transform(rows[:1]), expected)
