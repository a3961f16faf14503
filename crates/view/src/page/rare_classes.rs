//! Keeps the rare classes of a table in a page's sample.

use std::collections::HashMap;

use crate::column::for_each_text;
use crate::error::Result;
use crate::source::ColumnSource;
use crate::stats::ColumnStats;

/// Enough points to show where a class lies.
const MAX_QUOTA: usize = 200;
/// With many classes the quota is smaller, so that they add at most one row for this many sampled.
const EXTRA_ROW_DIVISOR: usize = 10;

#[derive(Default)]
struct ClassRows {
    sampled_count: usize,
    /// The first rows outside the sample.
    unsampled_rows: Vec<u64>,
}

/// Adds to `row_indices`, which ascend, the rows that each class of `column` needs to reach a quota.
pub fn add_rare_classes(
    table: &dyn ColumnSource,
    column: &ColumnStats,
    row_indices: &mut Vec<u64>,
) -> Result<()> {
    let Some(class_count) = column.count_classes() else { return Ok(()) };
    let quota = (row_indices.len() / EXTRA_ROW_DIVISOR / class_count.max(1)).min(MAX_QUOTA);
    let (mut classes, mut null_class) = (HashMap::<String, ClassRows>::new(), ClassRows::default());
    let (mut sampled, mut row) = (row_indices.iter().peekable(), 0);
    table.scan(&[column.schema_index], &mut |arrays| {
        for_each_text(&arrays[0], |text| {
            let class = match text {
                None => &mut null_class,
                Some(text) if classes.contains_key(text) => {
                    classes.get_mut(text).expect("the key is present")
                }
                Some(text) => classes.entry(text.into()).or_default(),
            };
            if sampled.next_if_eq(&&row).is_some() {
                class.sampled_count += 1;
            } else if class.unsampled_rows.len() < quota {
                class.unsampled_rows.push(row);
            }
            row += 1;
        })
    })?;
    for class in classes.into_values().chain([null_class]) {
        let extra_count = quota.saturating_sub(class.sampled_count);
        row_indices.extend(class.unsampled_rows.into_iter().take(extra_count));
    }
    row_indices.sort();
    Ok(())
}
