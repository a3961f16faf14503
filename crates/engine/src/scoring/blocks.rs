//! Divides dependent training rows into contiguous blocks, which are held out whole.
//!
//! A list of blocks has each row's block index. It starts at 0 and increases in steps of 1.

use std::collections::{HashMap, HashSet};

use crate::labels::Annotation;

/// The blocks of one long recording. Each is then short beside an activity, and long beside the
/// correlation time of its rows.
const BLOCK_COUNT: usize = 64;
/// With fewer groups, one may well be the only recording of its kind, and holding it out would
/// measure the distance to another kind.
const MIN_GROUP_COUNT: usize = 20;
/// The same limit for the groups of one class: a group, its nearest, and two more.
const MIN_GROUPS_PER_CLASS: usize = 4;

/// The blocks of `row_count` consecutive rows.
pub fn split_evenly(row_count: usize) -> Vec<u32> {
    let block_len = row_count.div_ceil(BLOCK_COUNT);
    (0..row_count).map(|row| (row / block_len) as u32).collect()
}

/// The blocks of windows: their groups, subdivided where there are too few. `overlap_count`
/// consecutive windows share a reading.
pub fn split_windows(annotations: &[Annotation], overlap_count: usize) -> Vec<u32> {
    let groups = || annotations.chunk_by(|a, b| a.group == b.group);
    let list_classes =
        |group: &[Annotation]| group.iter().map(|item| item.class).collect::<HashSet<_>>();
    let mut group_counts = HashMap::<_, usize>::new();
    groups().flat_map(list_classes).for_each(|class| *group_counts.entry(class).or_default() += 1);
    let has_many_groups = groups().count() >= MIN_GROUP_COUNT;
    // A window then overlaps at most one other block.
    let min_block_len = annotations.len().div_ceil(BLOCK_COUNT).max(2 * overlap_count);

    let (mut blocks, mut first_block) = (Vec::with_capacity(annotations.len()), 0);
    for group in groups() {
        let is_whole = has_many_groups
            && list_classes(group).iter().all(|class| group_counts[class] >= MIN_GROUPS_PER_CLASS);
        let block_count = if is_whole { 1 } else { (group.len() / min_block_len).max(1) };
        let offsets = (0..group.len()).map(|row| row * block_count / group.len());
        blocks.extend(offsets.map(|offset| (first_block + offset) as u32));
        first_block += block_count;
    }
    blocks
}

/// Whether `blocks` is a list of blocks.
pub fn is_valid(blocks: &[u32]) -> bool {
    blocks.first() == Some(&0)
        && blocks.array_windows().all(|&[a, b]| matches!(b.checked_sub(a), Some(0 | 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count_blocks(group_count: u32, class_count: u32) -> u32 {
        let annotate = |group| [Annotation { class: (group % class_count) as u16, group }; 640];
        let blocks = split_windows(&(0..group_count).flat_map(annotate).collect::<Vec<_>>(), 4);
        assert!(is_valid(&blocks));
        blocks[blocks.len() - 1] + 1
    }

    #[test]
    fn groups_are_subdivided_only_if_they_are_few_overall_or_in_their_class() {
        assert_eq!(count_blocks(1, 1), 64);
        assert_eq!(count_blocks(8, 1), 64);
        assert_eq!(count_blocks(32, 8), 32);
        assert_eq!(count_blocks(32, 16), 64);
    }
}
