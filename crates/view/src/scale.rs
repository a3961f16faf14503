//! Color scales: a legend of categories, or a continuous color bar.

use std::cmp::Reverse;
use std::collections::HashMap;

use arrow_array::ArrayRef;
use serde::Serialize;

use crate::abbreviate::abbreviate_names;
use crate::column::{ValueKind, for_each_text, get_natural_sort_key};
use crate::error::Result;
use crate::stats::{ColumnStats, MAX_RANGE_RATIO, ValueCount};

pub type Rgb = [u8; 3];

/// The color of every point of a plot that has no color column.
pub const DEFAULT_COLOR: Rgb = unpack_rgb(0x3b6fd4);
pub const MISSING_COLOR: Rgb = unpack_rgb(0xc9ced6);
/// The color of the values that have no legend entry.
pub const OTHER_COLOR: Rgb = unpack_rgb(0x8b93a1);
/// The legend entries that remain distinguishable, not counting "(other)" and "(missing)".
pub const MAX_CATEGORIES: usize = 40;
/// One color for each value of a `u8`.
pub const COLORMAP_LEN: usize = 256;

/// A clipped color bar excludes one value in this many at each end.
const TAIL_DIVISOR: usize = 100;
/// Longer names are abbreviated, which bounds the width of a legend.
pub const MAX_NAME_CHARS: usize = 32;
/// Stepping the hue by the golden ratio keeps consecutive colors apart.
const HUE_STEP: f64 = 0.618_034;

const PALETTE: [u32; 20] = [
    0x3b6fd4, 0xf28a1e, 0x2fa85a, 0xe03e45, 0x9559d1, 0x8f5b3a, 0xf07fc0, 0x1fb8cd, 0xd9bd16,
    0x41506b, 0x93b8f5, 0xa31f5c, 0x9bd14b, 0x0c7268, 0xffb68a, 0x4a2a96, 0x7a7d12, 0xcfa8ee,
    0x7fdcc0, 0xb34a0b,
];

const fn unpack_rgb(hex: u32) -> Rgb {
    let [_, red, green, blue] = hex.to_be_bytes();
    [red, green, blue]
}

/// Returns the color of the category at `index`: from the palette, then generated and darkened.
pub fn get_category_color(index: usize) -> Rgb {
    let generate = || {
        let hue = colorous::SINEBOW.eval_continuous((index as f64 * HUE_STEP).fract());
        hue.as_array().map(|channel| channel / 4 * 3 + 16)
    };
    PALETTE.get(index).map_or_else(generate, |&hex| unpack_rgb(hex))
}

/// Returns the [`COLORMAP_LEN`] colors of a color bar, from low to high.
pub fn build_colormap() -> Vec<Rgb> {
    (0..COLORMAP_LEN).map(|i| colorous::VIRIDIS.eval_rational(i, COLORMAP_LEN).as_array()).collect()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Category {
    pub name: String,
    pub short_name: String,
    /// `None` in a text column.
    pub value: Option<f64>,
    pub row_count: u64,
    pub color: Rgb,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Scale {
    /// `other_count` is the number of non-null rows in none of the `categories`.
    Legend { categories: Vec<Category>, other_count: u64 },
    /// Values are clamped to `low..=high`; `clipped` is whether any lie outside.
    Bar { low: f64, high: f64, clipped: bool },
}

impl Scale {
    pub fn new(column: &ColumnStats, row_count: u64) -> Self {
        let categories = match (&column.integer_counts, column.kind) {
            (Some(counts), _) => list_integer_categories(counts),
            (None, ValueKind::Text) => list_text_categories(&column.text_counts),
            (None, _) => return Self::fit_color_bar(column),
        };
        let listed_count: u64 = categories.iter().map(|category| category.row_count).sum();
        Self::Legend { categories, other_count: row_count - column.missing_count - listed_count }
    }

    fn fit_color_bar(column: &ColumnStats) -> Self {
        let Some([low, high]) = column.get_trimmed_range(column.sample.len() / TAIL_DIVISOR) else {
            return Self::Bar { low: 0.0, high: 0.0, clipped: false };
        };
        let clipped = low < high && (high - low) * MAX_RANGE_RATIO < column.max - column.min;
        let (low, high) = if clipped { (low, high) } else { (column.min, column.max) };
        Self::Bar { low, high, clipped }
    }

    /// Returns the color of each value of `array`.
    pub fn map_to_colors(&self, kind: ValueKind, array: &ArrayRef) -> Result<Vec<Rgb>> {
        let map_numbers = |get_color: &dyn Fn(f64) -> Rgb| -> Result<Vec<Rgb>> {
            let numbers = kind.cast_to_f64(array)?.into_iter();
            Ok(numbers.map(|n| if n.is_nan() { MISSING_COLOR } else { get_color(n) }).collect())
        };
        match self {
            Self::Bar { low, high, .. } => {
                let colormap = build_colormap();
                map_numbers(&|number| {
                    // The cast saturates, which clamps the index.
                    let index = ((number - low) / (high - low) * COLORMAP_LEN as f64) as u8;
                    colormap[usize::from(index)]
                })
            }
            Self::Legend { categories, .. } if kind == ValueKind::Text => {
                let by_name: HashMap<_, _> =
                    categories.iter().map(|category| (&*category.name, category.color)).collect();
                let get_color = |text: &str| by_name.get(text).copied().unwrap_or(OTHER_COLOR);
                let mut colors = Vec::with_capacity(array.len());
                for_each_text(array, |text| colors.push(text.map_or(MISSING_COLOR, get_color)))?;
                Ok(colors)
            }
            Self::Legend { categories, .. } => map_numbers(&|number| {
                let category = categories.iter().find(|category| category.value == Some(number));
                category.map_or(OTHER_COLOR, |category| category.color)
            }),
        }
    }
}

fn list_integer_categories(counts: &[ValueCount]) -> Vec<Category> {
    let mut counts = counts.to_vec();
    counts.sort_by(|a, b| a.value.total_cmp(&b.value));
    let categories = counts.iter().enumerate().map(|(index, count)| Category {
        name: count.value.to_string(),
        short_name: count.value.to_string(),
        value: Some(count.value),
        row_count: count.row_count,
        color: get_category_color(index),
    });
    categories.collect()
}

/// The [`MAX_CATEGORIES`] most frequent strings, in natural order.
fn list_text_categories(counts: &HashMap<String, u64>) -> Vec<Category> {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_unstable_by_key(|&(text, &row_count)| (Reverse(row_count), text));
    counts.truncate(MAX_CATEGORIES);
    counts.sort_by_key(|(text, _)| get_natural_sort_key(text));
    let names: Vec<_> = counts.iter().map(|(text, _)| text.as_str()).collect();
    let short_names = abbreviate_names(&names, MAX_NAME_CHARS);
    let categories = counts.into_iter().enumerate().map(|(index, (text, &row_count))| Category {
        name: text.clone(),
        short_name: short_names[index].clone(),
        value: None,
        row_count,
        color: get_category_color(index),
    });
    categories.collect()
}
