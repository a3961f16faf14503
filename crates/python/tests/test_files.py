import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

import isofold


def read_embedding(path):
    return np.column_stack(pq.read_table(path, columns=["dim_0", "dim_1"]).columns)


@pytest.fixture
def table(roll):
    return pa.table({"id": range(len(roll)), **dict(zip("xyz", roll.T, strict=True))})


@pytest.fixture
def source(table, tmp_path):
    pq.write_table(table, tmp_path / "roll.parquet")
    return tmp_path / "roll.parquet"


def test_embed_matches_command(run_command, source, tmp_path):
    actual, expected, model_path = (tmp_path / name for name in ("a.parquet", "b.parquet", "model"))
    model = isofold.embed(source, actual, n_neighbors=8, sample=800, random_state=3)
    run_command("embed", source, "-o", expected, "-k8", "--sample=800", "--seed=3", "--save-model", model_path)
    assert pq.read_table(actual) == pq.read_table(expected)
    assert model.facts == isofold.load(model_path).facts
    assert model.report["features"] == ["x", "y", "z"]
    assert_array_equal(isofold.load(model_path).transform(pq.read_table(source)), read_embedding(expected))


def test_command_loads_model_saved_by_estimator(run_command, table, source, tmp_path):
    isomap = isofold.Isomap(n_neighbors=8).fit(table.to_pandas()[["z", "x", "y"]][:800])
    isomap.save(tmp_path / "model")
    run_command("transform", tmp_path / "model", source, "-o", tmp_path / "embedding.parquet")
    expected = isomap.transform(table).astype(np.float32)
    assert_array_equal(read_embedding(tmp_path / "embedding.parquet"), expected)


def test_transform_accepts_multiple_files_and_options(table, source, tmp_path):
    isomap, incomplete = isofold.Isomap(n_neighbors=8).fit(table.drop_columns("id")), tmp_path / "b.csv"
    incomplete.write_text("id,x,y,z\n900,1.5,,2.5\n")
    output = tmp_path / "embedding.parquet"
    with pytest.raises(ValueError, match=r'b\.csv, row 1 .* column `y`.*missing="skip"'):
        isofold.transform(isomap, incomplete, output)
    assert not output.exists()

    options = {"missing": "skip", "keep": "x", "distance": True, "prefix": "p"}
    assert isofold.transform(isomap, [source, source], output, **options) == 1800
    assert pq.read_table(output).column_names == ["x", "p0", "p1", "pdistance"]
    isofold.transform(isomap, incomplete, output, **options)
    assert pq.read_table(output)["p0"].to_pylist() == [None]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"features": ["w"]}, ValueError, "no column `w`"),
        ({"n_neighbor": 5}, TypeError, "n_neighbor=5"),
        ({"n_neighbors": 5, "radius": 1.0}, ValueError, "not both"),
        ({"n_components": "two"}, TypeError, "n_components='two'"),
        ({"method": "pca", "n_neighbors": 5}, ValueError, "n_neighbors has no meaning"),
        ({"missing": "drop"}, ValueError, '"skip" or "impute"'),
        ({"memory": 1000}, MemoryError, "MiB"),
    ],
)
def test_invalid_option_error_names_argument(source, tmp_path, options, error_type, message):
    with pytest.raises(error_type, match=message):
        isofold.embed(source, tmp_path / "embedding.parquet", **options)


def test_embed_rejects_input_as_output(table, source):
    with pytest.raises(ValueError, match="input"):
        isofold.embed(source, source)
    assert pq.read_table(source) == table


def test_invalid_files_raise_builtin_exceptions(points, source, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        isofold.load(tmp_path / "absent")
    with pytest.raises(ValueError, match=r"roll\.parquet"):
        isofold.load(source)
    with pytest.raises(OSError, match="nowhere"):
        isofold.Isomap().fit(points).save(source / "nowhere/model")


def test_table_input_and_missing_file_are_rejected(table, tmp_path):
    with pytest.raises(TypeError, match="must be paths"):
        isofold.embed(table, tmp_path / "embedding.parquet")
    with pytest.raises(FileNotFoundError, match="No such file or directory: "):
        isofold.load(tmp_path / "absent.isofold")


def test_text_options_override_inference(points, tmp_path):
    frame = pd.DataFrame(points.round(3), columns=list("abcd")).assign(name="Zoë|x")
    text = frame.to_csv(index=False, sep="|", decimal=",", quotechar="'")
    (tmp_path / "input.csv").write_bytes(f"1|2|3|4|5\n{text}".encode("windows-1252"))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    model = isofold.embed(tmp_path / "clean.csv", tmp_path / "expected.parquet", method="pca")
    options = {"delimiter": "|", "quote": "'", "decimal": ",", "skip_rows": 1, "encoding": "latin1", "header": True}
    isofold.embed(tmp_path / "input.csv", tmp_path / "embed.parquet", method="pca", **options)
    isofold.transform(model, tmp_path / "input.csv", tmp_path / "transform.parquet", **options)
    for name in "embed.parquet", "transform.parquet":
        assert pq.read_table(tmp_path / name) == pq.read_table(tmp_path / "expected.parquet")


@pytest.mark.parametrize(
    ("last_line", "options", "message"),
    [
        (b"Zo\xeb,1,2", {}, 'encoding="windows-1252"'),
        (b"a,1,2,3,4", {}, "delimiter="),
        (b"a,1,2", {"delimiter": "ab"}, "delimiter='ab': expected"),
        (b"a,1,2", {"encoding": "utf-9"}, "encoding='utf-9': expected"),
        (b"a,1,2", {"skip_rows": -1}, "skip_rows=-1"),
    ],
)
def test_text_error_names_python_argument(tmp_path, last_line, options, message):
    lines = [b"name,x,y", *(b"a,%d.5,%d.5" % (index, index % 7) for index in range(50)), last_line]
    (tmp_path / "input.csv").write_bytes(b"\n".join(lines))
    with pytest.raises(ValueError, match=message):
        isofold.embed(tmp_path / "input.csv", tmp_path / "embedding.parquet", method="pca", **options)


def test_text_option_is_rejected_for_parquet(source, tmp_path):
    with pytest.raises(ValueError, match="omit the argument delimiter"):
        isofold.embed(source, tmp_path / "embedding.parquet", delimiter=";")


def test_orphaned_output_warns(table, tmp_path):
    (tmp_path / "input").mkdir()
    for name in "ab":
        pq.write_table(table, tmp_path / f"input/{name}.parquet")
    model = isofold.embed(tmp_path / "input", f"{tmp_path}/output/", method="pca")
    (tmp_path / "input/b.parquet").unlink()
    with pytest.warns(isofold.IsofoldWarning, match=r"b\.parquet"):
        isofold.transform(model, tmp_path / "input", f"{tmp_path}/output/")


@pytest.mark.parametrize(
    "index",
    [pd.RangeIndex(1000, 1160), pd.RangeIndex(5, 485, 3), pd.RangeIndex(160, name="row"), pd.RangeIndex(160, 0, -1)],
    ids=repr,
)
def test_embed_preserves_pandas_range_index(points, tmp_path, index):
    pd.DataFrame(points, index, list("abcd")).to_parquet(tmp_path / "input.parquet", row_group_size=50)
    isofold.embed(tmp_path / "input.parquet", tmp_path / "embedding.parquet", method="pca")
    actual = pd.read_parquet(tmp_path / "embedding.parquet")
    pd.testing.assert_index_equal(actual.index, index)
    assert list(actual.columns) == ["dim_0", "dim_1"]


# The output is a FIFO, so the run blocks on it, with most of its input unread, until the input is truncated.
TRUNCATION_SCRIPT = """
import os, sys, threading
import isofold

model_path, source, output = sys.argv[1:]
os.mkfifo(output)

def truncate_and_drain():
    with open(output, "rb") as pipe:
        pipe.read(1)
        os.truncate(source, 4096)
        pipe.read()

threading.Thread(target=truncate_and_drain, daemon=True).start()
try:
    isofold.transform(isofold.load(model_path), source, output, memory=64 << 20, n_jobs=1)
except OSError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a FIFO")
@pytest.mark.parametrize("extension", ["npy", "parquet", "arrow"])
def test_input_truncated_during_run_raises_os_error(tmp_path, extension):
    rows, source = np.random.default_rng(0).random((160_000, 128), np.float32), tmp_path / f"input.{extension}"
    table = pa.table({"features": pa.FixedSizeListArray.from_arrays(rows.ravel(), 128)})
    if extension == "npy":
        np.save(source, rows)
    elif extension == "parquet":
        pq.write_table(table, source, row_group_size=5000, use_dictionary=False)
    else:
        with pa.ipc.new_file(source, table.schema) as writer:
            writer.write_table(table, 5000)
    isofold.ClassicalMDS().fit(rows[:50]).save(tmp_path / "model")
    arguments = [sys.executable, "-c", TRUNCATION_SCRIPT, tmp_path / "model", source, tmp_path / "output.csv"]
    process = subprocess.run(arguments, capture_output=True, text=True, timeout=300, check=False)
    assert process.returncode == 0, process.stderr
    assert f"{source} changed" in process.stdout


def test_escape_formulas_controls_csv_escaping(table, tmp_path):
    source, output = tmp_path / "input.parquet", tmp_path / "output.csv"
    pq.write_table(table.append_column("note", [["=1+1"] * len(table)]), source)
    model = isofold.embed(source, output, method="pca", escape_formulas=False)
    assert set(pd.read_csv(output)["note"]) == {"=1+1"}
    with pytest.warns(isofold.IsofoldWarning, match="escape_formulas=False"):
        isofold.transform(model, source, output)
    assert set(pd.read_csv(output)["note"]) == {"'=1+1"}
