//! Measures the sample rate of readings from a time column.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, TimeUnit};

use super::catalog::ColumnCatalog;
use super::identifiers::{find_identifier_reason, is_clock_name, split_words};
use super::leaf::Leaf;
use super::sample::sample_column;
use super::strings::is_string;
use crate::error::{Error, Result};

/// The first rows, from which the rate is measured.
const ROW_COUNT: usize = 4096;
/// A longer step than this multiple of the ninth decile is a pause between recordings.
const MAX_STEP_RATIO: f64 = 3.0;

/// Returns the readings per second by the column `name`, or else by the first time column that
/// gives a rate. It is `None` if there is no such column.
///
/// # Errors
///
/// If `name` is absent or gives no rate, or a file cannot be read.
pub(crate) fn measure_sample_rate(
    catalog: &ColumnCatalog,
    name: Option<&str>,
) -> Result<Option<f64>> {
    let Some(name) = name else { return detect_sample_rate(catalog, None) };
    match measure_column(catalog, &catalog.leaves[catalog.match_leaves(name)?[0]])? {
        Some(rate) => Ok(Some(rate)),
        None => Err(Error::SampleRate { column: name.into() }),
    }
}

/// As [`measure_sample_rate`], but a `preferred_name` that is absent or gives no rate is ignored.
///
/// # Errors
///
/// If a file cannot be read.
pub(crate) fn detect_sample_rate(
    catalog: &ColumnCatalog,
    preferred_name: Option<&str>,
) -> Result<Option<f64>> {
    if let Some(leaf) = preferred_name.and_then(|name| catalog.find_leaf(name))
        && let Some(rate) = measure_column(catalog, leaf)?
    {
        return Ok(Some(rate));
    }
    for leaf in catalog.leaves.iter().filter(|leaf| is_stored(catalog, leaf)) {
        if is_time_column(catalog, leaf)?
            && let Some(rate) = measure_column(catalog, leaf)?
        {
            return Ok(Some(rate));
        }
    }
    Ok(None)
}

fn is_stored(catalog: &ColumnCatalog, leaf: &Leaf) -> bool {
    let column = catalog.column(leaf);
    !column.is_partition && column.check().is_ok()
}

/// A column of numbers is a time only by the rule that omits it from the default features, so it
/// is never a channel too.
fn is_time_column(catalog: &ColumnCatalog, leaf: &Leaf) -> Result<bool> {
    Ok(match &leaf.data_type {
        data_type if get_type_unit(data_type).is_some() => true,
        _ if !is_clock_name(&leaf.name) => false,
        data_type if data_type.is_numeric() => {
            find_identifier_reason(catalog.source, leaf)?.is_some()
        }
        data_type => is_string(data_type),
    })
}

/// The seconds in one unit of a temporal type.
fn get_type_unit(data_type: &DataType) -> Option<f64> {
    use DataType::{Duration, Time32, Time64, Timestamp};
    let (Timestamp(unit, _) | Duration(unit) | Time32(unit) | Time64(unit)) = data_type else {
        return None;
    };
    Some(match unit {
        TimeUnit::Second => 1.0,
        TimeUnit::Millisecond => 1e-3,
        TimeUnit::Microsecond => 1e-6,
        TimeUnit::Nanosecond => 1e-9,
    })
}

/// The seconds in the unit that ends a column's `name`.
fn get_name_unit(name: &str) -> Option<f64> {
    match split_words(name).last()?.as_str() {
        "h" | "hours" => Some(3600.0),
        "min" | "minutes" => Some(60.0),
        "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "ms" | "msec" | "millis" | "milliseconds" => Some(1e-3),
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => Some(1e-6),
        "ns" | "nanos" | "nanoseconds" => Some(1e-9),
        _ => None,
    }
}

fn measure_column(catalog: &ColumnCatalog, leaf: &Leaf) -> Result<Option<f64>> {
    if !is_stored(catalog, leaf) {
        return Ok(None);
    }
    if !is_string(&leaf.data_type) {
        return measure_as_type(catalog, leaf, &leaf.data_type);
    }
    match measure_as_type(catalog, leaf, &DataType::Timestamp(TimeUnit::Microsecond, None))? {
        Some(rate) => Ok(Some(rate)),
        // A serial monitor prefixes each line with a time of day.
        None => measure_as_type(catalog, leaf, &DataType::Time64(TimeUnit::Microsecond)),
    }
}

fn measure_as_type(
    catalog: &ColumnCatalog,
    leaf: &Leaf,
    data_type: &DataType,
) -> Result<Option<f64>> {
    let mut times = Vec::new();
    sample_column(catalog.source, leaf, |cells| {
        let Ok(values) = convert_to_f64(cells, data_type) else { return Ok(Some(())) };
        times.extend(values.as_primitive::<Float64Type>().iter().map(|x| x.unwrap_or(f64::NAN)));
        Ok((times.len() >= ROW_COUNT).then_some(()))
    })?;
    times.truncate(ROW_COUNT);
    let Some(step) = compute_mean_step(&times) else { return Ok(None) };
    // A number without a unit could be in milliseconds, unless it advances by a fraction.
    let unit = (get_type_unit(data_type).or_else(|| get_name_unit(&leaf.name)))
        .or_else(|| (data_type.is_floating() && step < 1.0).then_some(1.0));
    // Four digits hide the rounding of the timestamps.
    let rate = unit.and_then(|unit| format!("{:.3e}", 1.0 / (step * unit)).parse::<f64>().ok());
    Ok(rate.filter(|&rate| (rate as f32).is_normal()))
}

fn convert_to_f64(cells: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    // Arrow would parse a string of digits as a time of day in the type's unit.
    let is_clock = |text: &str| text.contains(':');
    if is_string(cells.data_type())
        && !cast(cells, &DataType::LargeUtf8)?.as_string::<i64>().iter().flatten().all(is_clock)
    {
        return Err(ArrowError::CastError("expected a time with a colon".into()));
    }
    let mut values = cast(cells, data_type)?;
    if data_type.is_temporal() {
        values = cast(&values, &DataType::Int64)?;
    }
    cast(&values, &DataType::Float64)
}

/// The mean of the steps within recordings. A median would be biased by a coarse clock, and 0 for
/// readings that arrive in bursts.
fn compute_mean_step(times: &[f64]) -> Option<f64> {
    let steps = times.array_windows().map(|[a, b]| b - a).filter(|&step| step >= 0.0);
    let mut positive: Vec<_> = steps.clone().filter(|&step| step > 0.0).collect();
    positive.sort_unstable_by(f64::total_cmp);
    let max_step = MAX_STEP_RATIO * positive.get(positive.len().saturating_sub(1) * 9 / 10)?;
    let steps = steps.filter(|&step| step <= max_step);
    Some(steps.clone().sum::<f64>() / steps.count() as f64)
}
