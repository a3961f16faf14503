"""Fit a model to a Spark data frame, and transform its rows on the executors.

The driver and every executor need the `spark` extra.
"""

import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeAlias, Unpack

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PySparkTypeError
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema, to_arrow_type

from . import _inputs, _native
from ._estimator import BaseEmbedding, get_model
from ._files import FitParams
from ._inputs import ColumnNames, Missing
from ._model import Model, issue_warnings, wrap_and_warn

__all__ = ["fit", "inverse_transform", "transform"]

_Options: TypeAlias = Mapping[str, object]

_INFERENCE_ROWS = 100  # The rows that the driver reads to select the features.
_MIN_GROUP_BYTES = 32 << 20  # Larger groups of batches do not transform faster.
_MIN_ROW_BYTES = 128  # The engine's approximate working memory for one row with few features.


def fit(
    df: DataFrame,
    *,
    features: ColumnNames | None = None,
    exclude: ColumnNames | None = None,
    label: str | None = None,
    missing: Missing = "error",
    memory: int | None = None,
    n_jobs: int | None = None,
    **params: Unpack[FitParams],
) -> Model:
    """Draw a uniform sample of `df` on the executors, and fit a model to it on the driver.

    The other parameters are those of `isofold.embed`. Only the sample's features and labels are collected.

    Returns
    -------
    Model
    """
    sample_size = _native.get_sample_size(params)
    if params.get("metric") == "precomputed":
        raise ValueError('metric="precomputed" needs ordered rows, which Spark lacks; use isofold.embed')
    df = _encode_columns(df)
    head = _collect_table(df.limit(_INFERENCE_ROWS))
    selected = head.select_features({"features": features, "exclude": exclude, "label": label}, allows_encodings=True)
    feature_names, label_names = _find_feature_columns(df, selected), [] if label is None else [label]
    df = df.select([_get_column(df, name) for name in [*feature_names, *label_names]])
    # Bernoulli sampling: oversample by six standard deviations, and let the engine truncate.
    fraction = (sample_size + 6 * sample_size**0.5 + 10) / max(df.count(), 1)
    if fraction < 1:
        df = df.sample(fraction=fraction, seed=params.get("random_state", 0) % 2**63)
    # The engine checks the variance of inferred features only, so they are inferred again.
    names = [name for name, _ in selected]
    is_inferred = features is None and (exclude is None or names == feature_names)
    options = {"features": None if is_inferred else names, "label": label, "missing": missing, "memory": memory}
    sample = _collect_table(df)
    return wrap_and_warn(_native.fit_table(sample, params, options, _inputs.get_thread_count(n_jobs)))


def transform(
    model: Model | BaseEmbedding,
    df: DataFrame,
    *,
    keep: ColumnNames | None = None,
    missing: Missing = "error",
    distance: bool = False,
    predict: bool = False,
    anomaly: bool = False,
    prefix: str | None = None,
) -> DataFrame:
    """Transform the rows of `df` on the executors, with `spark.task.cpus` threads per task.

    The other parameters are those of `isofold.transform`.

    Returns
    -------
    DataFrame
        The passthrough columns of `df`, then the float columns `dim_0`, `dim_1`, ..., then any
        of `distance`, `predicted_label` and `anomaly_score`.
    """
    native = get_model(model)._native
    if native.has_window:
        raise ValueError("a model with a window needs ordered rows, which Spark lacks; use isofold.transform")
    options = {
        "keep": keep,
        "missing": missing,
        "prefix": prefix,
        "distance": distance,
        "predict": predict,
        "anomaly": anomaly,
    }
    return _map_rows(_transform_table, native, df, options, native.features, _MIN_ROW_BYTES)


def inverse_transform(
    model: Model | BaseEmbedding,
    df: DataFrame,
    *,
    keep: ColumnNames | None = None,
    missing: Literal["error", "skip"] = "error",
    prefix: str | None = None,
) -> DataFrame:
    """Map the coordinates in `df` to features on the executors, as `isofold.inverse_transform` does.

    Returns
    -------
    DataFrame
        The passthrough columns of `df`, then the features of the model. A vector is an array.
    """
    native = get_model(model)._native
    axis_prefix = "dim_" if prefix is None else prefix
    axis_names = [f"{axis_prefix}{axis}" for axis in range(len(df.columns))]
    axes: _inputs.Features = [(name, None) for name in df.columns if name in axis_names or len(df.columns) == 1]
    options = {"keep": keep, "missing": missing, "prefix": prefix}
    return _map_rows(_inverse_transform_table, native, df, options, axes, _MIN_ROW_BYTES + 8 * len(native.value_names))


def _transform_table(model: _native.Model, table: pa.Table, options: _Options, thread_count: int) -> pa.Table:
    output, messages = _native.transform_table(model, _native.ArrowTable(table), options, thread_count)
    issue_warnings(messages)
    return pa.table(output)


def _inverse_transform_table(model: _native.Model, table: pa.Table, options: _Options, thread_count: int) -> pa.Table:
    return pa.table(_native.inverse_transform_table(model, _native.ArrowTable(table), options, thread_count))


def _map_rows(
    apply: Callable[[_native.Model, pa.Table, _Options, int], pa.Table],
    native: _native.Model,
    df: DataFrame,
    options: _Options,
    features: _inputs.Features,
    min_row_bytes: int,
) -> DataFrame:
    """Return the passthrough columns of `df`, and the columns that `apply` computes from `features`."""
    # Passthrough columns bypass the engine, so their types and values stay as Spark sent them.
    engine_options = {**options, "keep": ()}
    input_schema, df = df.schema, _encode_columns(df)
    # Transforming an empty table yields the output's columns, and any error, before a job starts.
    empty_table = pa.Table.from_batches([], to_arrow_schema(df.schema, timezone="UTC"))
    output_names = apply(native, empty_table, options, 1).column_names
    new_schema = from_arrow_schema(apply(native, empty_table, engine_options, 1).schema, prefer_timestamp_ntz=True)
    new_fields = [T.StructField(field.name, field.dataType) for field in new_schema]
    new_arrow_schema = to_arrow_schema(T.StructType(new_fields), timezone="UTC")
    passthrough_names = output_names[: -len(new_fields)]
    output_schema = T.StructType([*(df.schema[name] for name in passthrough_names), *new_fields])
    feature_names = _find_feature_columns(df, features)
    input_names = list(dict.fromkeys([*passthrough_names, *feature_names]))
    load_model = _distribute_model(df.sparkSession, native)

    def transform_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        task = TaskContext.get()
        thread_count = task.cpus() if task else 1
        for table in _group_batches((batch.rename_columns(input_names) for batch in batches), min_row_bytes):
            # A worker process deserializes the model once, and caches it across tasks.
            output = apply(load_model(), table.select(feature_names), engine_options, thread_count)
            columns = [*table.select(passthrough_names).columns, *output.cast(new_arrow_schema).columns]
            yield from pa.table(columns, names=output_names).to_batches()

    # mapInArrow parses its input's column names and fails on a dot, so they are replaced by indices.
    indexed_columns = [_get_column(df, name).alias(f"_{index}") for index, name in enumerate(input_names)]
    output = df.select(indexed_columns).mapInArrow(transform_batches, output_schema)
    return _cast_columns(output, {name: input_schema[name].dataType for name in passthrough_names})


def _is_connect(session: SparkSession) -> bool:
    """Return whether `session` is a Spark Connect client, which has no `SparkContext`."""
    return not hasattr(session, "sparkContext")


def _distribute_model(session: SparkSession, native: _native.Model) -> Callable[[], _native.Model]:
    """Send `native` to each executor once, and return a function that loads it there."""
    if not _is_connect(session):
        broadcast = session.sparkContext.broadcast(native)
        return lambda: broadcast.value
    # An artifact is uploaded in chunks. A closure would be in every plan, whose size gRPC limits.
    name = f"{Model(native).facts['identity']}.isofold"
    with tempfile.TemporaryDirectory() as directory:
        native.save(path := os.path.join(directory, name))
        session.addArtifacts(path, file=True)
    return functools.partial(_load_artifact, name)


@functools.lru_cache(maxsize=1)
def _load_artifact(name: str) -> _native.Model:
    """Load a model on an executor. `name` has its checksum, so a cached model is never stale."""
    from pyspark.core.files import SparkFiles  # The `pyspark-client` package lacks this module.

    return _native.Model.load(SparkFiles.get(name))


def _get_transport_type(data_type: T.DataType) -> T.DataType:
    """Return a type that PySpark can convert to Arrow, and that `data_type` casts to and from exactly."""
    match data_type:
        case T.ArrayType():
            return T.ArrayType(_get_transport_type(data_type.elementType), data_type.containsNull)
        case T.MapType():
            key_type, value_type = map(_get_transport_type, (data_type.keyType, data_type.valueType))
            return T.MapType(key_type, value_type, data_type.valueContainsNull)
        case T.StructType():
            names = data_type.names
            if len(set(names)) < len(names):
                names = [f"{name}_{index}" for index, name in enumerate(names)]
            return T.StructType(
                [
                    T.StructField(name, _get_transport_type(field.dataType), field.nullable, field.metadata)
                    for name, field in zip(names, data_type, strict=True)
                ]
            )
    try:
        to_arrow_type(data_type, timezone="UTC")
    except PySparkTypeError:  # Year-month and calendar intervals.
        return T.StringType()
    return data_type


def _cast_columns(df: DataFrame, data_types: Mapping[str, T.DataType]) -> DataFrame:
    """Cast each column of `df` whose type differs from its entry in `data_types`."""
    casts = {
        field.name: _get_column(df, field.name).cast(data_types[field.name])
        for field in df.schema
        if data_types.get(field.name, field.dataType) != field.dataType
    }
    return df.withColumns(casts) if casts else df


def _encode_columns(df: DataFrame) -> DataFrame:
    """Cast each column of `df` to its transport type."""
    return _cast_columns(df, {field.name: _get_transport_type(field.dataType) for field in df.schema})


def _collect_table(df: DataFrame) -> _native.ArrowTable:
    """Collect `df` without the final cast of `toArrow`, which fails on a null struct with required fields."""
    if _is_connect(df.sparkSession):
        return _native.ArrowTable(df._to_table()[0])  # type: ignore[operator]
    batches = df._collect_as_arrow(empty_list_if_zero_records=False)  # type: ignore[operator]
    return _native.ArrowTable(pa.Table.from_batches(batches))


def _group_batches(batches: Iterator[pa.RecordBatch], min_row_bytes: int = _MIN_ROW_BYTES) -> Iterator[pa.Table]:
    """Concatenate Spark's small batches, because the engine transforms large ones faster per row."""
    group, group_bytes = [], 0
    for batch in batches:
        group.append(batch)
        group_bytes += max(batch.nbytes, min_row_bytes * len(batch))
        if group_bytes >= _MIN_GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group, group_bytes = [], 0
    if group:
        yield pa.Table.from_batches(group)


def _find_feature_columns(df: DataFrame, features: _inputs.Features) -> list[str]:
    """Return the top-level columns that contain `features`. A struct field is named `column.field`."""
    names = {name for name, _ in features}
    nested_names = names.difference(df.columns)
    return [
        column
        for column in df.columns
        if column in names or any(name.startswith(f"{column}.") for name in nested_names)
    ]


def _get_column(df: DataFrame, name: str) -> Column:
    """Return the column `name`, which may contain dots and backticks."""
    return df["`" + name.replace("`", "``") + "`"]
