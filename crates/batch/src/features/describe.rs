//! Lists of columns in messages.

use isofold_engine::{Encoding, Feature};

/// Longer lists are abbreviated, so that they fit a line or two.
const MAX_LISTED_NAMES: usize = 12;
/// The names that an abbreviated list starts with.
const HEAD_NAME_COUNT: usize = 5;
/// The names that an abbreviated list ends with.
const TAIL_NAME_COUNT: usize = 2;

/// Lists `features` as `x, y, z` or `pixels[784]`, and elides the middle of a long list.
pub fn describe_features(features: &[Feature]) -> String {
    join_names(features.iter().map(|Feature { name, length, encoding }| match (encoding, length) {
        (Encoding::Categories(categories), _) => {
            format!("{name} ({} categories)", categories.len())
        }
        (Encoding::Date | Encoding::Timestamp { .. }, _) => format!("{name} (time)"),
        (_, Some(length)) => format!("{name}[{length}]"),
        (_, None) => name.clone(),
    }))
}

pub(super) fn join_names(names: impl Iterator<Item = String>) -> String {
    let names: Vec<_> = names.collect();
    match names.len() {
        0 => "no columns".into(),
        1..=MAX_LISTED_NAMES => names.join(", "),
        name_count => format!(
            "{}, ... {} ({name_count} columns)",
            names[..HEAD_NAME_COUNT].join(", "),
            names[name_count - TAIL_NAME_COUNT..].join(", ")
        ),
    }
}
