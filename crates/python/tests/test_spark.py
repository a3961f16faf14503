"""Spark tests, on two executor processes."""

import os
import shutil
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from numpy.testing import assert_array_equal
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from scipy.spatial import procrustes

import isofold
import isofold.spark

ROW_COUNT = 20_000

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or {"JAVA_HOME", "CI"} & os.environ.keys()), reason="Spark needs Java 17 or later"
)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", os.path.dirname(pyspark.__file__))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.sql.execution.arrow.maxRecordsPerBatch", "3000")
            .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
            .getOrCreate()
        )
        yield session
        session.stop()


@pytest.fixture(scope="module")
def directory(run_command, tmp_path_factory):
    """Write a Swiss roll sorted along its length, so that only a uniform sample covers it."""
    directory = tmp_path_factory.mktemp("spark")
    run_command("generate", "swiss-roll", "--rows", ROW_COUNT, "-o", directory / "generated.parquet")
    table = pq.read_table(directory / "generated.parquet").sort_by("target_u")
    table = table.append_column("id", [np.arange(ROW_COUNT)])
    (directory / "roll").mkdir()
    for part in range(4):
        pq.write_table(table.slice(part * ROW_COUNT // 4, ROW_COUNT // 4), directory / f"roll/{part}.parquet")
    return directory


@pytest.fixture(scope="module")
def df(spark, directory):
    return spark.read.parquet(str(directory / "roll"))


@pytest.fixture(scope="module")
def model(df):
    return isofold.spark.fit(df, sample=4000)


@pytest.fixture(scope="module")
def expected(run_command, model, directory):
    model.save(directory / "model")
    run_command("transform", directory / "model", directory / "roll", "-o", directory / "embedding.parquet")
    return to_matrix(pq.read_table(directory / "embedding.parquet"))


def to_matrix(table, names=("dim_0", "dim_1")):
    return np.column_stack(table.sort_by("id").select(names).columns)


def test_fit_on_sample_recovers_swiss_roll(model, expected, directory):
    assert (model.report["sample"], model.report["features"]) == (4000, ["x", "y", "z"])
    truth = to_matrix(pq.read_table(directory / "roll"), ["target_u", "target_v"])
    assert procrustes(expected, truth)[2] < 0.002


def test_fit_excludes_outliers_unless_keep_outliers(spark, roll):
    frame = spark.createDataFrame([*roll.tolist(), [-9999.0, 0.0, 0.0]], ["x", "y", "z"])
    with pytest.warns(isofold.IsofoldWarning, match="keep_outliers=True"):
        assert isofold.spark.fit(frame, method="pca").report["outliers"] == 1
    assert isofold.spark.fit(frame, method="pca", keep_outliers=True).report["repairs"] == []


def test_transform_matches_command(model, df, expected):
    embedding = isofold.spark.transform(model, df).toArrow()
    assert embedding.column_names == ["target_u", "target_v", "id", "dim_0", "dim_1"]
    assert_array_equal(to_matrix(embedding), expected, strict=True)


def test_labels_and_anomaly_scores_match_the_model(df):
    df = df.select("id", "x", "y", "z", (F.col("id") >= ROW_COUNT // 2).cast("int").alias("half"))
    model = isofold.spark.fit(df, label="half", sample=2000)
    assert model.report["features"] == ["x", "y", "z"]
    output = isofold.spark.transform(model, df, keep="*", predict=True, anomaly=True).toArrow()
    assert np.mean(output["predicted_label"].to_numpy() == output["half"].to_numpy()) > 0.99
    assert_array_equal(output["anomaly_score"], -model.score_samples(output).astype(np.float32))


def test_window_model_is_rejected(df, roll):
    model = isofold.fit(pa.table(list(roll.T), names=["x", "y", "z"]), window=10, method="pca")
    with pytest.raises(ValueError, match="ordered rows"):
        isofold.spark.transform(model, df)


def test_retried_task_gives_identical_coordinates(model, df, expected, tmp_path):
    def fail_midway_once(batches):
        task = TaskContext.get()
        for batch_index, batch in enumerate(batches):
            if (task.partitionId(), task.attemptNumber(), batch_index) == (0, 0, 1):
                (tmp_path / "failed").touch()
                raise RuntimeError("injected failure")
            yield batch

    embedding = isofold.spark.transform(model, df, keep="id")
    embedding = embedding.mapInArrow(fail_midway_once, embedding.schema).toArrow()
    assert (tmp_path / "failed").exists()
    assert_array_equal(to_matrix(embedding), expected)


@pytest.mark.parametrize(
    "make_vector",
    [lambda: F.array("x", "y", "z"), lambda: array_to_vector(F.array("x", "y", "z"))],
    ids=["array", "ml"],
)
def test_vector_columns_are_fitted_and_passed_through(df, model, expected, make_vector):
    df = df.select("id", make_vector().alias("odd.`name"))
    fitted = isofold.spark.fit(df, sample=4000)
    embedding = isofold.spark.transform(fitted, df, keep="*")
    assert embedding.schema[1] == df.schema[1]
    assert procrustes(to_matrix(embedding.toArrow()), expected)[2] < 0.002


def test_transform_accepts_sparse_vectors_and_skips_nulls(spark, points):
    isomap = isofold.Isomap().fit(points)
    rows = [(0, Vectors.sparse(4, {1: 2.0})), (1, Vectors.dense(1, 2, 3, 4)), (2, None)]
    df = spark.createDataFrame(rows, ["id", "features"]).coalesce(1)
    embedding = isofold.spark.transform(isomap, df, missing="skip", distance=True).toArrow()
    assert embedding.column_names == ["id", "dim_0", "dim_1", "distance"]
    assert embedding["dim_0"].null_count == 1
    assert isofold.spark.fit(df, missing="skip", method="pca", n_components=1).report["features"] == ["features"]
    expected = isomap.transform([[0, 2, 0, 0], [1, 2, 3, 4]]).astype(np.float32)
    assert_array_equal(to_matrix(embedding[:2]), expected)
    with pytest.raises(PythonException, match=r'column `features`.*missing="skip"'):
        isofold.spark.transform(isomap, df).collect()


@pytest.mark.filterwarnings("ignore:.*merely consecutive rows")
def test_wide_sparse_vectors_stay_sparse(spark, tmp_path):
    width, memory = 1 << 18, 128 << 20
    rows = [(row, Vectors.sparse(width, {500 * word: 1.0 for word in range(row, row + 20)})) for row in range(400)]
    df = spark.createDataFrame(rows, ["id", "features"]).coalesce(1)
    model = isofold.spark.fit(df, metric="jaccard", n_components=1, memory=memory)
    expected = isofold.spark.transform(model, df).toArrow()["dim_0"]
    assert abs(np.corrcoef(expected, np.arange(400))[0, 1]) > 0.999
    df.write.parquet(str(tmp_path / "in"))
    isofold.transform(model, tmp_path / "in", tmp_path / "out.parquet", memory=memory)
    assert_array_equal(pq.read_table(tmp_path / "out.parquet")["dim_0"], expected)


def test_invalid_arguments_raise_before_job_starts(model, df):
    with pytest.raises(ValueError, match="lacks the model's feature `x`"):
        isofold.spark.transform(model, df.drop("x"))
    with pytest.raises(ValueError, match="prefix"):
        isofold.spark.transform(model, df.withColumn("dim_1", F.lit(1)))
    with pytest.raises(TypeError, match="n_neighbor"):
        isofold.spark.fit(df, n_neighbor=5)


def test_grouping_batches_preserves_rows():
    table = pa.table({"id": np.arange(600_000)})
    groups = list(isofold.spark._group_batches(iter(table.to_batches(10_000))))
    assert len(groups) == 3
    assert pa.concat_tables(groups) == table


PASSTHROUGH_EXPRESSIONS = {
    "timestamp": "timestamp'2024-11-03 01:30:00.000001-08:00'",  # Ambiguous in Los Angeles.
    "max_timestamp": "timestamp'9999-12-31 23:59:59.999999Z'",
    "min_timestamp": "timestamp'0001-01-01 00:00:00Z'",
    "timestamp_ntz": "timestamp_ntz'2024-03-10 02:30:00'",
    "date": "date'1582-10-10'",
    "day_interval": "interval '1 02:03:04.000005' day to second",
    "hour_interval": "interval '5' hour",
    "year_month.interval": "interval '-1-2' year to month",
    "calendar_interval": "make_interval(1, 2, 3, 4, 5, 6, 7.000008)",
    "decimal": "cast('1234567890123456789012345678.0123456789' as decimal(38, 10))",
    "long": "9223372036854775807L - id",
    "byte": "-128Y",
    "nan": "float('nan')",
    "boolean": "true",
    "binary": "x'00ff'",
    "collated": "'Zoë' collate utf8_lcase",
    "varchar": "cast('a' as varchar(3))",
    "void": "null",
    "variant": """parse_json('{"a": [1, 2.50]}')""",
    "array": "array(timestamp'2024-01-01 00:00:00Z', null)",
    "map": "map(interval '1' year, array(timestamp'2024-01-01 00:00:00Z'))",
    "struct": "named_struct('a', timestamp'2024-01-01 00:00:00Z', 'b', array(interval '3' month))",
    "duplicate_fields": "named_struct('a', 'x', 'a', date'2024-01-01')",
}


@pytest.mark.parametrize("time_zone", ["America/Los_Angeles", "+05:45"])
def test_passthrough_columns_keep_types_and_values(spark, df, time_zone):
    spark.conf.set("spark.sql.session.timeZone", time_zone)
    try:
        columns = {name: F.when(F.col("id") > 0, F.expr(sql)) for name, sql in PASSTHROUGH_EXPRESSIONS.items()}
        df = df.where("id < 20").select("id", "x", "y", "z").withColumns(columns).coalesce(1)
        model = isofold.spark.fit(df, features=["x", "y", "z"], method="pca")
        actual, expected = isofold.spark.transform(model, df).drop("dim_0", "dim_1"), df.drop("x", "y", "z")
        assert actual.dtypes == expected.dtypes
        # Python's datetime cannot represent all of these, so Spark formats them.
        strings = [F.col(f"`{name}`").cast("string") for name in expected.columns]
        values = [*strings, F.unix_micros("timestamp")]
        assert actual.select(values).collect() == expected.select(values).collect()
    finally:
        spark.conf.unset("spark.sql.session.timeZone")


def test_embed_preserves_int96_timestamps(spark, df, tmp_path):
    microseconds = F.when(F.col("id") == 0, 253_402_300_799_999_999).when(F.col("id") > 1, F.col("id") * 10**12 + 1)
    df = df.where("id < 20").select("id", "x", "y", F.timestamp_micros(microseconds).alias("time"))
    df.withColumn("times", F.array("time")).coalesce(1).write.parquet(str(tmp_path / "input"))
    [input_path] = (tmp_path / "input").glob("*.parquet")
    assert pq.read_metadata(input_path).schema.column(3).physical_type == "INT96"
    isofold.embed(tmp_path / "input", tmp_path / "embedding.parquet", features=["x", "y"], method="pca")
    actual, expected = (
        spark.read.parquet(str(tmp_path / name)).selectExpr("id", "unix_micros(time)", "unix_micros(times[0])")
        for name in ("embedding.parquet", "input")
    )
    assert actual.collect() == expected.collect()


def test_categories_gaps_and_vectors_round_trip(spark):
    df = spark.range(300).select(
        "id",
        F.when(F.col("id") % 10 != 3, F.col("id") % 7 * 1.0).alias("x"),
        F.when(F.col("id") % 7 < 3, "low").otherwise("high").alias("kind"),
        F.array(F.col("id") % 7 * 2.0, F.col("id") % 2 * 1.0).alias("vector"),
        F.date_add(F.lit("2024-01-01"), (F.col("id") % 5).cast("int")).alias("day"),
    )
    features = ["x", "kind", "vector", "day"]
    model = isofold.spark.fit(df, features=features, missing="impute", method="pca", n_components=5)
    embedding = isofold.spark.transform(model, df, missing="impute")
    restored = isofold.spark.inverse_transform(model, embedding).toArrow().sort_by("id")
    assert restored.column_names == ["id", *features]
    assert restored.select(["kind", "day"]).to_pydict() == df.select("kind", "day").toArrow().to_pydict()
    np.testing.assert_allclose(restored["x"], np.arange(300) % 7, atol=0.4)
    np.testing.assert_allclose(restored["vector"][3].as_py(), [6, 1], atol=0.05)
