//! Interleaves the values of several features into rows.

use std::array::from_fn;

/// The values in a tile of rows, which stays in the L2 cache while its columns are filled.
const TILE_VALUES: usize = 24 << 10;
/// Even a tile of very wide rows uses a whole cache line of each column.
const MIN_TILE_ROWS: usize = 16;
/// A tile of narrow rows fits the L1 cache.
const MAX_TILE_ROWS: usize = 1024;
/// Scalar columns are transposed in squares of this size, which share their bounds checks.
const SQUARE_SIZE: usize = 4;

/// Writes `row_count` rows to `values`, which is empty. Each of `features` has values of shape
/// (row_count, length), and that length.
pub(super) fn interleave_features<T: Copy + Default>(
    features: &[(&[T], usize)],
    row_count: usize,
    values: &mut Vec<T>,
) {
    let feature_count: usize = features.iter().map(|&(_, length)| length).sum();
    let tile_rows = (TILE_VALUES / feature_count.max(1)).next_multiple_of(SQUARE_SIZE);
    let tile_rows = tile_rows.clamp(MIN_TILE_ROWS, MAX_TILE_ROWS);
    for start in (0..row_count).step_by(tile_rows) {
        let end = row_count.min(start + tile_rows);
        // Zeroing one tile at a time also brings it into the cache.
        values.resize(end * feature_count, T::default());
        let tile = &mut values[start * feature_count..];
        let (mut remaining, mut offset) = (features, 0);
        while let [(feature, length), rest @ ..] = remaining {
            if let Some((square, rest)) = remaining.split_first_chunk::<SQUARE_SIZE>()
                && square.iter().all(|&(_, length)| length == 1)
                && (end - start).is_multiple_of(SQUARE_SIZE)
            {
                let columns = from_fn(|index| &square[index].0[start..end]);
                transpose_squares(columns, tile, feature_count, offset);
                (remaining, offset) = (rest, offset + SQUARE_SIZE);
                continue;
            }
            let (rows, feature) =
                (tile.chunks_exact_mut(feature_count), &feature[start * length..]);
            if *length == 1 {
                rows.zip(feature).for_each(|(row, &value)| row[offset] = value);
            } else {
                rows.zip(feature.chunks(*length))
                    .for_each(|(row, vector)| row[offset..][..*length].copy_from_slice(vector));
            }
            (remaining, offset) = (rest, offset + length);
        }
    }
}

/// Writes `columns` to the rows of `tile`, from the index `offset` of each.
#[inline]
fn transpose_squares<T: Copy>(
    columns: [&[T]; SQUARE_SIZE],
    tile: &mut [T],
    feature_count: usize,
    offset: usize,
) {
    let columns = columns.map(|column| column.as_chunks::<SQUARE_SIZE>().0);
    for index in 0..columns[0].len() {
        let square = columns.map(|column| column[index]);
        for row in 0..SQUARE_SIZE {
            let start = (index * SQUARE_SIZE + row) * feature_count + offset;
            tile[start..start + SQUARE_SIZE].copy_from_slice(&square.map(|column| column[row]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_and_vectors_keep_their_order_in_any_number_of_rows() {
        let lengths = [1, 1, 1, 1, 1, 3, 1, 1, 1, 1, 1, 1, 1, 1, 400, 1];
        let feature_count: usize = lengths.iter().sum();
        for row_count in [0, 1, 4, 60, 135, 136] {
            let mut end = 0;
            let columns = lengths.map(|length| {
                end += length;
                let get_row = |row| (end - length..end).map(move |x| row * feature_count + x);
                (0..row_count).flat_map(get_row).collect::<Vec<_>>()
            });
            let features: Vec<_> = columns.iter().map(Vec::as_slice).zip(lengths).collect();
            let mut values = Vec::new();
            interleave_features(&features, row_count, &mut values);
            assert!(values.into_iter().eq(0..row_count * end));
        }
    }
}
