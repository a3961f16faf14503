//! Assigns sketches to inverted lists.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::sketch::Sketches;
use crate::data::Matrix;
use crate::error::Result;
use crate::neighbors::kmeans::{count_centroids, train_centroids};
use crate::simd::{PackedMatrix, Scalar, lane_count, load, splat, vectorized};

/// Fewer lists prune too little, so a single list is used instead.
const MIN_CENTROID_COUNT: usize = 16;
/// Keeps the distance matrix of one assignment task in cache.
const SKETCHES_PER_TASK: usize = 48;

/// Returns row-major centroids of shape (centroid_count, sketch_len).
pub fn cluster_sketches<T: Scalar>(sketches: &Sketches<T>) -> Result<Vec<T>> {
    let (row_count, sketch_len) = (sketches.rows.len(), sketches.sketch_len());
    let centroid_count = count_centroids(row_count);
    if centroid_count < MIN_CENTROID_COUNT {
        return Ok(vec![T::zero(); sketch_len]);
    }
    let assign_rows = |centroids: &Matrix<T>, indices: &[u32]| {
        let packed = PackedMatrix::distances_to(sketch_len, centroids.values().chunks(sketch_len));
        Ok(assign_to_centroids(&packed, sketches, indices))
    };
    Ok(train_centroids(row_count, centroid_count, |index| sketches.get(index), assign_rows)?
        .values()
        .to_vec())
}

/// Returns the index of the nearest centroid for each sketch at `indices`.
pub fn assign_to_centroids<T: Scalar>(
    centroids: &PackedMatrix<T>,
    sketches: &Sketches<T>,
    indices: &[u32],
) -> Vec<u32> {
    let blocks = indices.par_chunks(SKETCHES_PER_TASK).map_init(Vec::new, |scratch, block| {
        let rows: Vec<_> = block.iter().map(|&index| sketches.get(index)).collect();
        let distances = centroids.apply(centroids.tiles(), &rows, scratch);
        let per_sketch = distances.chunks(distances.len() / rows.len());
        per_sketch
            .map(|distances| vectorized!(simd => find_argmin(simd, distances)))
            .collect::<Vec<_>>()
    });
    blocks.flatten_iter().collect()
}

/// Returns the index of the first minimum of `values`, or 0 if none is finite.
#[inline(always)]
fn find_argmin<T: Scalar, S: Simd>(simd: S, values: &[T]) -> u32 {
    let vectors = values.chunks_exact(lane_count::<T, S>());
    let mut minimum = splat(simd, T::infinity());
    for vector in vectors.clone() {
        minimum = minimum.min(load(simd, vector, 0));
    }
    // Corrupt centroids can make every distance infinite. The cap keeps a padding lane from
    // matching.
    let minimum = minimum.reduce_min().min(T::max_value());
    for (vector_index, vector) in vectors.enumerate() {
        let equal = load(simd, vector, 0).simd_eq(minimum).to_bitmask();
        if equal != 0 {
            return (vector_index * lane_count::<T, S>()) as u32 + equal.trailing_zeros();
        }
    }
    0
}
