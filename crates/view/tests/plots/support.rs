//! Builds tables, and reads the payload of a page.

use std::io::Read;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Float64Array, RecordBatch, StringArray};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;
use isofold_engine::mapper::{Clusters, Lens, MapperParams};
use isofold_view::{Panel, Plot};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub fn create_table(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub fn create_numbers(values: impl IntoIterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

pub fn create_texts<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

pub fn generate_uniform(rows: u64, seed: u64) -> impl Iterator<Item = f64> {
    (0..rows)
        .map(move |row| xxh3_64_with_seed(&row.to_le_bytes(), seed) as f64 / u64::MAX as f64 - 0.5)
}

pub fn create_noise(rows: u64, seed: u64) -> ArrayRef {
    Arc::new(Float32Array::from_iter_values(generate_uniform(rows, seed).map(|x| x as f32)))
}

/// An embedding of `rows` rows, preceded by `column`.
pub fn create_embedding_with(rows: u64, name: &str, column: ArrayRef) -> RecordBatch {
    create_table(vec![
        (name, column),
        ("dim_0", create_noise(rows, 0)),
        ("dim_1", create_noise(rows, 1)),
    ])
}

pub fn parse_payload(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="data">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

pub fn plot_with_color(name: &str) -> Plot {
    Plot { color: Some(name.into()), ..Plot::default() }
}

pub fn plot_with_tooltip(patterns: &[&str]) -> Plot {
    Plot { tooltip: patterns.iter().map(|&pattern| pattern.into()).collect(), ..Plot::default() }
}

pub fn plot_with_axes(axes: &[&str]) -> Plot {
    let axes = axes.iter().map(|&axis| axis.into()).collect();
    Plot { panels: vec![Panel { axes, ..Panel::default() }], ..Plot::default() }
}

pub fn get_scale(column: ArrayRef) -> Value {
    let page = plot_with_color("c")
        .html(&create_embedding_with(column.len() as u64, "c", column))
        .unwrap();
    parse_payload(&page.content)["columns"][0]["scale"].take()
}

pub fn configure_one_bin(clusters: usize) -> MapperParams {
    MapperParams {
        lenses: vec![Lens::Eccentricity],
        bins: vec![1],
        clusters: Clusters::Ward(clusters),
        ..MapperParams::default()
    }
}

/// Returns all text in the payload of `page`, with every encoded array decompressed.
pub fn decode_payload(page: &str) -> String {
    fn append_decoded(value: &Value, text: &mut String) {
        match value {
            Value::Object(object) if object.contains_key("planes") => {
                text.push_str(&String::from_utf8_lossy(&decode_planes(value).concat()));
            }
            Value::Object(object) => object.values().for_each(|child| append_decoded(child, text)),
            Value::Array(array) => array.iter().for_each(|child| append_decoded(child, text)),
            scalar => text.push_str(&scalar.to_string()),
        }
    }
    let mut text = String::new();
    append_decoded(&parse_payload(page), &mut text);
    text
}

/// Decompresses the byte planes of an encoded array.
pub fn decode_planes(array: &Value) -> Vec<Vec<u8>> {
    let decode_plane = |plane: &Value| {
        let (compressed, mut bytes) =
            (BASE64_STANDARD.decode(plane.as_str().unwrap()).unwrap(), Vec::new());
        ZlibDecoder::new(&compressed[..]).read_to_end(&mut bytes).unwrap();
        bytes
    };
    array["planes"].as_array().unwrap().iter().map(decode_plane).collect()
}
