//! Parsing the lines that a board prints.

use std::error::Error;
use std::str::FromStr;

use anyhow::{Context, Result};
use percent_encoding::percent_decode_str;

/// A `point` line.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// The coordinates.
    pub coordinates: Vec<f32>,
    /// The distance to the nearest stored row.
    pub distance: f32,
    /// The anomaly score, if the model has a threshold.
    pub score: Option<f32>,
    /// The predicted label, if the model has labels.
    pub label: Option<String>,
}

impl FromStr for Point {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let coordinates = line.strip_prefix("point ").and_then(|rest| rest.split(' ').next());
        let coordinates = coordinates.with_context(|| format!("not a point: {line}"))?;
        let label = find_field(line, "label").map(|text| percent_decode_str(text).decode_utf8());
        Ok(Self {
            coordinates: coordinates.split(',').map(str::parse).collect::<Result<_, _>>()?,
            distance: parse_field(line, "distance")?,
            score: find_field(line, "score").map(str::parse).transpose()?,
            label: label.transpose()?.map(String::from),
        })
    }
}

/// The value of the field `name=` in `line`.
///
/// # Errors
///
/// Fails if the field is missing or is not a `T`.
pub fn parse_field<T: FromStr<Err: Error + Send + Sync + 'static>>(
    line: &str,
    name: &str,
) -> Result<T> {
    Ok(find_field(line, name).with_context(|| format!("no {name} in: {line}"))?.parse()?)
}

fn find_field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
}
