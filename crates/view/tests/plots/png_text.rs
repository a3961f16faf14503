//! The position of text in a PNG image of one panel, whose plot area starts at (92, 124).

use std::ops::Range;

use arrow_array::RecordBatch;
use isofold_view::Plot;

use crate::support::*;

/// Counts the pixels in `x_range`, beside or in the plot area, whose channels are all below `limit`.
fn count_dark_pixels(table: &RecordBatch, x_range: Range<usize>, limit: u8) -> usize {
    let image = lodepng::decode24(Plot::default().png(table).unwrap().content).unwrap();
    let lines = image.buffer.chunks(image.width).take(1108).skip(124);
    let pixels = lines.flat_map(|line| &line[x_range.clone()]);
    pixels.filter(|pixel| pixel.r.max(pixel.g).max(pixel.b) < limit).count()
}

#[test]
fn long_y_labels_are_not_clipped() {
    let y = create_numbers(generate_uniform(50, 1).map(|y| 123_456_798.0 + 10.0 * y));
    let table = create_table(vec![("x", create_noise(50, 0)), ("y", y)]);
    assert_eq!(count_dark_pixels(&table, 0..8, 255), 0);
    assert!(count_dark_pixels(&table, 66..86, 200) > 0);
}

#[test]
fn classes_are_named_unless_they_are_large_and_mixed_at_random() {
    // The x coordinate has seed 0, so that seed separates the classes.
    for (row_count, seed, expected) in
        [(2000, 0, true), (2000, 2, false), (300_000, 2, false), (20, 2, true)]
    {
        let labels =
            generate_uniform(row_count, seed).map(|x| if x < 0.0 { "low" } else { "high" });
        let table = create_embedding_with(row_count, "label", create_texts(labels));
        assert_eq!(count_dark_pixels(&table, 92..1368, 100) > 0, expected, "{row_count} {seed}");
    }
}
