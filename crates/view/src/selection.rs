//! Resolves column names to schema indices, and selects the default axes and color.

use arrow_schema::Schema;
use glob::Pattern;

use crate::column::ValueKind;
use crate::error::{Error, Result};

/// Conventional names of a label column, of any type.
const LABEL_NAMES: [&str; 3] = ["label", "target", "class"];
/// A text column whose name ends with one of these words holds categories. Repetition alone does
/// not show that, since a person's name repeats in every row about that person.
const CATEGORY_WORDS: [&str; 12] = [
    "label", "target", "class", "category", "cluster", "group", "kind", "type", "species",
    "variety", "activity", "topic",
];
/// Conventional names of the text form of a numeric label.
const LABEL_TEXT_NAMES: [&str; 4] = ["label_name", "label_text", "class_name", "target_name"];
/// Keeps an error message about a wide table readable.
const MAX_LISTED_COLUMNS: usize = 20;

/// Returns the index of the column `name`, which must have one scalar value per row.
pub fn find_scalar_column(schema: &Schema, name: &str) -> Result<usize> {
    let not_found = || Error::NoColumn { name: name.into(), columns: format_column_names(schema) };
    let (index, field) = schema.column_with_name(name).ok_or_else(not_found)?;
    match ValueKind::from_column(schema, index) {
        Some(_) => Ok(index),
        None => Err(Error::NotScalar { name: name.into(), actual: field.data_type().clone() }),
    }
}

/// Returns the indices of the columns that `patterns` (names or globs) match, ascending.
///
/// An exact name takes precedence over a glob. A glob skips nested and binary columns.
///
/// # Errors
///
/// [`Error::NoColumn`] or [`Error::NotScalar`] if a pattern matches no scalar column.
pub fn select_tooltip_columns(schema: &Schema, patterns: &[String]) -> Result<Vec<usize>> {
    let mut indices = Vec::new();
    for pattern in patterns {
        let glob = Pattern::new(pattern).ok().filter(|_| schema.index_of(pattern).is_err());
        let is_match = |&index: &usize| {
            glob.as_ref().is_some_and(|glob| glob.matches(schema.field(index).name()))
                && ValueKind::from_column(schema, index).is_some()
        };
        let matches: Vec<_> = (0..schema.fields().len()).filter(is_match).collect();
        if matches.is_empty() {
            indices.push(find_scalar_column(schema, pattern)?);
        }
        indices.extend(matches);
    }
    indices.sort_unstable();
    indices.dedup();
    Ok(indices)
}

/// Returns the indices of the axis columns `names`, or of the default axes if `names` is empty.
pub fn select_axes(schema: &Schema, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return infer_axes(schema)
            .ok_or_else(|| Error::NoAxes { columns: format_column_names(schema) });
    }
    if names.len() > 3 {
        return Err(Error::AxisCount { actual: names.len() });
    }
    names.iter().map(|name| find_scalar_column(schema, name)).collect()
}

/// An embedding's coordinates; else x, y and z; else all numeric columns, if there are 2 or 3.
fn infer_axes(schema: &Schema) -> Option<Vec<usize>> {
    let numeric: Vec<_> = (0..schema.fields().len()).filter(|&i| is_numeric(schema, i)).collect();
    let get_name = |index: usize| schema.field(index).name().as_str();
    let find_leading = |names: [String; 3]| -> Vec<usize> {
        let find = |name: &String| numeric.iter().copied().find(|&i| get_name(i) == name);
        names.iter().map_while(find).collect()
    };
    // An output file has its coordinates last, under any prefix.
    let mut prefixes = numeric.iter().rev().filter_map(|&i| get_name(i).strip_suffix('0'));
    let embedding = prefixes.find_map(|prefix| {
        let axes = find_leading([0, 1, 2].map(|axis| format!("{prefix}{axis}")));
        let is_first_axis = !prefix.ends_with(|last: char| last.is_ascii_digit());
        (is_first_axis && (axes.len() > 1 || prefix.ends_with('_'))).then_some(axes)
    });
    let xyz = Some(find_leading(["x", "y", "z"].map(String::from))).filter(|axes| axes.len() > 1);
    let unlabeled: Vec<_> = numeric.iter().copied().filter(|&i| !is_label(schema, i)).collect();
    embedding.or(xyz).or((2..=3).contains(&unlabeled.len()).then_some(unlabeled))
}

/// Returns the columns that may be the default color, in order of preference: labels, text named
/// as a category, then text among `tooltip_columns`, which the page contains in any case.
pub fn list_color_candidates(schema: &Schema, tooltip_columns: &[usize]) -> Vec<usize> {
    let is_text = |&index: &usize| ValueKind::from_column(schema, index) == Some(ValueKind::Text);
    let has_category_name = |&index: &usize| {
        let name = schema.field(index).name().to_lowercase();
        let last_word = name.rsplit(['_', '-', '.', ' ']).next().unwrap_or_default();
        CATEGORY_WORDS.contains(&last_word) || LABEL_TEXT_NAMES.contains(&name.as_str())
    };
    let indices = 0..schema.fields().len();
    let labels = indices.clone().filter(|&index| is_label(schema, index));
    let categories = indices.filter(is_text).filter(has_category_name);
    labels.chain(categories).chain(tooltip_columns.iter().copied().filter(is_text)).collect()
}

/// `target_*` must be numeric: as text, it is as likely to be `target_user` as a class.
fn is_label(schema: &Schema, index: usize) -> bool {
    let name = schema.field(index).name().to_lowercase();
    (LABEL_NAMES.contains(&name.as_str()) && ValueKind::from_column(schema, index).is_some())
        || (name.starts_with("target_") && is_numeric(schema, index))
}

pub fn is_numeric(schema: &Schema, index: usize) -> bool {
    ValueKind::from_column(schema, index) == Some(ValueKind::Number)
}

fn format_column_names(schema: &Schema) -> String {
    let fields = schema.fields();
    let listed = fields.iter().take(MAX_LISTED_COLUMNS);
    let mut names: Vec<_> = listed.map(|field| format!("`{}`", field.name())).collect();
    if fields.len() > MAX_LISTED_COLUMNS {
        names.push(format!("and {} more", fields.len() - MAX_LISTED_COLUMNS));
    }
    names.join(", ")
}
