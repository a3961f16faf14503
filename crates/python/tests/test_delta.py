"""Delta tables, whose rows must equal those that the deltalake package reads."""

import datetime
import decimal
import json
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import isofold

ROARING_TREEMAP_MAGIC, ROARING_BITMAP_MAGIC = 1681511377, 12346


def create_table(start, row_count, **columns):
    ids = np.arange(start, start + row_count)
    cycles = {name: pa.array(values).take(ids % len(values)) for name, values in columns.items()}
    return pa.table({"id": ids, "x": np.sin(ids), "y": np.cos(ids * 0.7)} | cycles)


@pytest.fixture
def model(tmp_path):
    pq.write_table(create_table(0, 50), tmp_path / "train.parquet")
    return isofold.embed(tmp_path / "train.parquet", tmp_path / "train.csv", method="pca", features=["x", "y"])


def assert_same_rows(model, path):
    """Compare every column and the coordinates with those from deltalake's reader."""
    query = QueryBuilder().register("source", DeltaTable(path)).execute("SELECT * FROM source ORDER BY id")
    expected = pa.table(query.read_all())
    isofold.transform(model, path, output := path.parent / "actual.parquet", keep="*")
    actual = pq.read_table(output).sort_by("id")
    assert actual.column_names == [*expected.column_names, "dim_0", "dim_1"]
    assert actual.select(expected.column_names).to_pylist() == expected.to_pylist()
    coordinates = np.column_stack([actual["dim_0"], actual["dim_1"]])
    np.testing.assert_allclose(coordinates, model.transform(expected.select(["x", "y"])), atol=1e-6)
    return actual


def create_field(name, data_type, field_id=None):
    mapping = {"delta.columnMapping.id": field_id, "delta.columnMapping.physicalName": f"col-{field_id}"}
    return {"name": name, "type": data_type, "nullable": True, "metadata": mapping if field_id else {}}


PLAIN_FIELDS = [create_field("id", "long"), create_field("x", "double"), create_field("y", "double")]


def create_protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def create_metadata(fields, partition_columns=(), **configuration):
    schema = json.dumps({"type": "struct", "fields": fields})
    configuration = {f"delta.{key.replace('_', '.')}": value for key, value in configuration.items()}
    identity = {"id": "00000000-0000-0000-0000-000000000000", "format": {"provider": "parquet", "options": {}}}
    layout = {"schemaString": schema, "partitionColumns": partition_columns, "configuration": configuration}
    return {"metaData": identity | layout}


def add_file(path, name, table, partition_values=None, **options):
    (path / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path / name, **options)
    sizes = {"size": (path / name).stat().st_size, "stats": json.dumps({"numRecords": len(table)})}
    fields = {"path": name, "partitionValues": partition_values or {}, "modificationTime": 0, "dataChange": True}
    return {"add": fields | sizes}


def commit_actions(path, *actions):
    """Append a commit, for the features that deltalake reads but does not write."""
    (log := path / "_delta_log").mkdir(parents=True, exist_ok=True)
    version = len(list(log.glob("*.json")))
    (log / f"{version:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def delete_rows(path, action, row_indices):
    """Commit a deletion vector for the file that `action` added, and return its new action."""
    # One array container, which holds up to 4,096 indices below 65,536.
    header = struct.pack("<IQIIIHHI", ROARING_TREEMAP_MAGIC, 1, 0, ROARING_BITMAP_MAGIC, 1, 0, len(row_indices) - 1, 16)
    bitmap = header + np.array(row_indices, "<u2").tobytes()
    vector_path = path / f"deletion_vector_{zlib.crc32(bitmap)}.bin"
    vector_path.write_bytes(struct.pack(">BI", 1, len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    location = {"storageType": "p", "pathOrInlineDv": vector_path.as_uri(), "offset": 1}
    vector = location | {"sizeInBytes": len(bitmap), "cardinality": len(row_indices)}
    added = {"add": action["add"] | {"deletionVector": vector}}
    commit_actions(path, {"remove": action["add"]}, added)
    return added


def test_appends_deletes_updates_and_a_checkpoint_give_the_live_rows(model, tmp_path):
    path = tmp_path / "table"
    for start in (0, 100, 200):
        write_deltalake(path, create_table(start, 30, tag=["a", None, "b"]), mode="append")
    DeltaTable(path).delete("id % 7 = 0")
    assert_same_rows(model, path)
    DeltaTable(path).create_checkpoint()
    for old_commit in sorted((path / "_delta_log").glob("*.json"))[:-1]:
        old_commit.unlink()
    DeltaTable(path).update({"x": "x + 1"}, predicate="id > 210")
    extra = {"day": [datetime.date(2024, 2, 29)], "nested": [{"a": [1.5], "b": "c"}]}
    write_deltalake(path, create_table(300, 5, tag=["c"], **extra), mode="append", schema_mode="merge")
    assert len(assert_same_rows(model, path)) == 82


def test_partition_values_have_the_types_of_the_table(model, tmp_path):
    partitions = {
        "code": ["007", "a/b=c %20", None, "12"],
        "number": pa.array([1, -2], pa.int16()),
        "day": [datetime.date(2024, 2, 29), None],
        "time": [datetime.datetime(2024, 1, 2, 3, 4, 5, 678, datetime.UTC)],
        "flag": [True, False],
        "price": [decimal.Decimal("1.50")],
    }
    write_deltalake(tmp_path / "table", create_table(0, 20, **partitions), partition_by=list(partitions))
    actual = assert_same_rows(model, tmp_path / "table")
    assert (actual["number"].type, actual["time"].type) == (pa.int16(), pa.timestamp("us", "UTC"))


def test_deletion_vectors_drop_rows_before_they_are_checked(model, tmp_path):
    path, table = tmp_path / "table", create_table(0, 60_000, tag=["a", "b", None])
    table = table.set_column(1, "x", pa.array(table["x"].to_numpy(), mask=np.arange(len(table)) == 59_999))
    large = add_file(path, "large.parquet", table, row_group_size=25_000)
    small = add_file(path, "small.parquet", create_table(60_000, 3, tag=["c"]))
    metadata = create_metadata([*PLAIN_FIELDS, create_field("tag", "string")])
    commit_actions(path, create_protocol("deletionVectors"), metadata, large, small)
    random_indices = np.random.default_rng(0).choice(60_000, 3000, replace=False)
    large = delete_rows(path, large, sorted({0, 24_999, 25_000, 49_999, 50_000, 59_999, *random_indices}))
    assert_same_rows(model, path)
    isofold.transform(model, path, f"{tmp_path}/out/")

    delete_rows(path, large, [59_999])
    delete_rows(path, small, [0, 1, 2])
    DeltaTable(path).create_checkpoint()
    assert len(assert_same_rows(model, path)) == 59_999
    assert isofold.transform(model, path, f"{tmp_path}/out/") == 59_999
    assert pq.read_table(tmp_path / "out").num_rows == 59_999


def test_deletion_vector_filters_a_vector_column(tmp_path):
    path, rows = tmp_path / "table", np.random.default_rng(0).normal(size=(40, 5))
    action = add_file(path, "a.parquet", pa.table({"vector": rows.tolist()}))
    vector_type = {"type": "array", "elementType": "double", "containsNull": True}
    commit_actions(path, create_protocol("deletionVectors"), create_metadata([create_field("vector", vector_type)]))
    commit_actions(path, action)
    delete_rows(path, action, [0, 7])
    model = isofold.embed(path, tmp_path / "out.parquet", method="pca")
    expected = model.transform(np.delete(rows, [0, 7], axis=0))
    np.testing.assert_allclose(pq.read_table(tmp_path / "out.parquet").to_pandas(), expected, atol=1e-5)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_follows_renamed_dropped_and_nested_columns(model, tmp_path, mode):
    def create_stored_field(field_id, data_type):
        return pa.field(f"col-{field_id}", data_type, metadata={"PARQUET:field_id": str(field_id)})

    def commit_schema(names, tag_id, *actions):
        point_type = {"type": "struct", "fields": [create_field("inner", "long", 7), create_field("new", "long", 9)]}
        points_type = {"type": "array", "elementType": point_type, "containsNull": True}
        types = {1: "long", 2: "double", 3: "double", tag_id: "string", 5: "integer", 6: points_type}
        fields = [create_field(name, types[field_id], field_id) for name, field_id in zip(names, types, strict=True)]
        options = {"columnMapping_mode": mode, "columnMapping_maxColumnId": "9"}
        commit_actions(path, *actions, create_metadata(fields, ["day"], **options))

    path, table = tmp_path / "table", create_table(0, 10, tag=["old"], points=[[{"col-7": 4}], None])
    types = [*table.schema.types[:4], pa.list_(pa.struct([create_stored_field(7, pa.int64())]))]
    schema = pa.schema(map(create_stored_field, [1, 2, 3, 4, 6], types))
    action = add_file(path, "Xy/a.parquet", table.rename_columns(schema.names).cast(schema), {"col-5": "3"})
    commit_schema(["id", "x", "y", "tag", "day", "points"], 4, create_protocol("columnMapping"), action)
    assert assert_same_rows(model, path)["points"][0].as_py() == [{"inner": 4, "new": None}]
    isofold.transform(model, path, f"{tmp_path}/out/")

    commit_schema(["id", "y", "x", "tag", "day", "points"], 8)
    actual = assert_same_rows(model, path)
    assert (actual["tag"].null_count, actual["y"]) == (10, table["x"])
    assert isofold.transform(model, path, f"{tmp_path}/out/") == 10
    assert (tmp_path / "out/day=3/a.parquet").exists()


def test_added_column_leaves_outputs_up_to_date_and_compaction_needs_prune(model, tmp_path):
    path, output = tmp_path / "table", f"{tmp_path}/out/"
    write_deltalake(path, create_table(0, 10))
    isofold.transform(model, path, output)
    write_deltalake(path, create_table(10, 5, tag=["a"]), mode="append", schema_mode="merge")
    assert isofold.transform(model, path, output) == 5
    DeltaTable(path).optimize.compact()
    with pytest.raises(ValueError, match="prune=True"):
        isofold.transform(model, path, output)
    assert isofold.transform(model, path, output, prune=True) == 15
    assert sorted(pq.read_table(output)["id"].to_pylist()) == list(range(15))


@pytest.mark.parametrize("feature", ["futureFeature", "geospatial"])
def test_unsupported_table_feature_is_rejected_by_name(model, tmp_path, feature):
    action = add_file(path := tmp_path / "table", "a.parquet", create_table(0, 5))
    commit_actions(path, create_protocol(feature), create_metadata(PLAIN_FIELDS), action)
    with pytest.raises(ValueError, match=feature):
        isofold.transform(model, path, tmp_path / "out.csv")


def test_variant_column_is_rejected_by_name_only_if_it_is_used(model, tmp_path):
    action = add_file(path := tmp_path / "table", "a.parquet", create_table(0, 5))
    metadata = create_metadata([*PLAIN_FIELDS, create_field("extra", "variant")])
    commit_actions(path, create_protocol("variantType"), metadata, action)
    with pytest.raises(ValueError, match=r"`extra` .*variant"):
        isofold.transform(model, path, tmp_path / "out.csv")
    assert isofold.transform(model, path, tmp_path / "out.csv", keep="id") == 5


@pytest.mark.parametrize("damage", ["truncated commit", "absent commit", "no path", "absent file", "absent vector"])
def test_damaged_table_is_an_error_and_leaves_no_output(model, tmp_path, damage):
    action = add_file(path := tmp_path / "table", "a.parquet", create_table(0, 5))
    commit_actions(path, create_protocol("deletionVectors"), create_metadata(PLAIN_FIELDS))
    commit_actions(path, action)
    delete_rows(path, action, [1])
    assert isofold.transform(model, path, tmp_path / "intact.csv") == 4
    commit = path / f"_delta_log/{1:020}.json"
    match damage:
        case "truncated commit":
            commit.write_text(commit.read_text()[:40])
        case "no path":
            commit_actions(path, {"remove": {"dataChange": True}})
        case _:
            patterns = {"absent commit": "_delta_log/*1.json", "absent file": "*.parquet", "absent vector": "*.bin"}
            next(path.glob(patterns[damage])).unlink()
    with pytest.raises((ValueError, OSError), match="table"):
        isofold.transform(model, path, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_table_without_rows_is_reported(model, tmp_path):
    write_deltalake(path := tmp_path / "table", create_table(0, 5))
    DeltaTable(path).delete()
    with pytest.raises(ValueError, match="no rows at its latest version"):
        isofold.transform(model, path, tmp_path / "out.parquet")
