"""Transform throughput through Spark on one core, including reading and conversion."""

import importlib
import os
import sys
from functools import partial

from pyspark.sql import SparkSession

from ..harness import Suite, generate_roll, time_call


def create_session() -> SparkSession:
    return (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )


def measure_transform(row_count: int, feature_count: int) -> list[str]:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    # Other suites run without the package, which needs a separate build.
    isofold_spark, spark = importlib.import_module("isofold.spark"), create_session()
    df = spark.read.parquet(str(generate_roll(row_count, feature_count))).drop("target_u", "target_v")
    output = isofold_spark.transform(isofold_spark.fit(df), df)
    run_job = output.write.format("noop").mode("overwrite").save
    run_job()  # Warm-up: starts the worker, which loads the model.
    rate = row_count / time_call(run_job).seconds
    job = f"Swiss roll, {feature_count} features"
    return [job, f"{rate:,.0f}", f"{1e9 / rate / 60:,.0f}"]


SUITE = Suite(
    ("Job", "Rows a second on one core", "Core-minutes for a billion rows"),
    {
        "narrow": partial(measure_transform, 2_000_000, 3),
        "wide": partial(measure_transform, 300_000, 128),
    },
)
