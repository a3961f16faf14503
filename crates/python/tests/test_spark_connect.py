"""Spark Connect tests, against a server on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyspark
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import isofold
import isofold.spark

HOST = "127.0.0.1"
STARTUP_TIMEOUT_SECONDS = 300

pytestmark = pytest.mark.skipif(
    not (shutil.which("java") or {"JAVA_HOME", "CI"} & os.environ.keys()), reason="Spark needs Java 17 or later"
)


def wait_until_listening(server, port, log_path):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.5)
    pytest.fail(f"the Spark Connect server did not start:\n{log_path.read_text()}")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    directory, spark_home = tmp_path_factory.mktemp("connect"), Path(pyspark.__file__).parent
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    settings = {
        "spark.connect.grpc.binding.address": HOST,
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2,
    }
    command = [spark_home / "bin/spark-submit", "--master", "local[1]"]
    command += [argument for key, value in settings.items() for argument in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    with pytest.MonkeyPatch.context() as patch, (directory / "server.log").open("w") as log:
        patch.setenv("SPARK_HOME", str(spark_home))
        patch.setenv("SPARK_LOCAL_IP", HOST)
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("no_grpc_proxy", HOST)
        server = subprocess.Popen(command, cwd=directory, stdout=log, stderr=log)
        try:
            wait_until_listening(server, port, directory / "server.log")
            session = SparkSession.builder.remote(f"sc://{HOST}:{port}").getOrCreate()
            yield session
            session.stop()
        finally:
            server.terminate()
            server.wait()


@pytest.fixture
def df(spark, roll):
    table = pa.table({"id": np.arange(len(roll)), **dict(zip("xyz", roll.T, strict=True))})
    return spark.createDataFrame(table).withColumn("side", F.when(F.col("y") > 10, "far").otherwise("near"))


def test_fit_and_transform_match_the_local_model(df):
    model = isofold.spark.fit(df, label="side", sample=600, graph="plain")
    assert (model.report["sample"], model.report["features"]) == (600, ["x", "y", "z"])
    # The second call uploads an artifact that the session already has.
    for partition_count in (1, 3):
        output = isofold.spark.transform(model, df.repartition(partition_count), keep="*", predict=True, anomaly=True)
        output = output.toArrow()
        assert output.num_rows == 900
        assert_array_equal(np.column_stack([output["dim_0"], output["dim_1"]]), model.transform(output))
        assert output["predicted_label"].to_pylist() == model.predict(output).tolist()
        assert_allclose(output["anomaly_score"], -model.score_samples(output), rtol=1e-6)


def test_one_plan_can_use_two_models(df):
    model = isofold.spark.fit(df, features=["x", "y", "z"], method="pca", n_components=3)
    other = isofold.spark.fit(df, features=["x", "y"], method="pca")
    output = isofold.spark.inverse_transform(model, isofold.spark.transform(model, df))
    actual = isofold.spark.transform(other, output).toArrow().sort_by("id")
    expected = other.transform(df.toArrow().sort_by("id"))
    assert_allclose(np.column_stack([actual["dim_0"], actual["dim_1"]]), expected, atol=1e-3)
