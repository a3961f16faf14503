//! The distances from a set of landmarks to every vertex.

use crate::data::Buffer;
use crate::error::Result;
use crate::simd::{LANES, Lanes, Scalar};

/// A matrix with a row for each vertex and a column for each landmark. It is stored in panels of
/// [`LANES`] columns, with shape `(panel_count, vertex_count, LANES)`.
pub struct LandmarkDistances<T> {
    values: Buffer<T>,
    vertex_count: usize,
    /// The vertex of each column.
    landmarks: Vec<u32>,
    /// About how many rounded additions the longest distances took.
    pub hop_count: usize,
}

impl<T: Scalar> LandmarkDistances<T> {
    /// Returns `None` unless `values` has the right length and every landmark is a vertex.
    pub fn from_parts(values: Buffer<T>, vertex_count: usize, landmarks: Vec<u32>) -> Option<Self> {
        let expected_len = vertex_count.checked_mul(landmarks.len().next_multiple_of(LANES))?;
        let is_valid = values.len() == expected_len
            && !landmarks.is_empty()
            && landmarks.iter().all(|&landmark| (landmark as usize) < vertex_count);
        is_valid.then_some(Self { values, vertex_count, landmarks, hop_count: 0 })
    }

    /// A matrix with no columns, and capacity for `landmark_count`.
    pub fn with_capacity(vertex_count: usize, landmark_count: usize) -> Result<Self> {
        let values = Buffer::zeroed(vertex_count * landmark_count.next_multiple_of(LANES))?;
        Ok(Self { values, vertex_count, landmarks: Vec::new(), hop_count: 0 })
    }

    /// Appends columns for `landmarks`, and returns their panels for the caller to fill. The
    /// existing columns must fill whole panels.
    pub fn reserve_panels(&mut self, landmarks: &[u32]) -> &mut [Lanes<T>] {
        let start = self.panel_count() * self.vertex_count;
        self.landmarks.extend(landmarks);
        let end = self.panel_count() * self.vertex_count;
        &mut self.values.as_chunks_mut().0[start..end]
    }

    /// Appends the columns of `other`.
    pub fn append(&mut self, other: &Self) {
        self.reserve_panels(&other.landmarks).copy_from_slice(other.values().as_chunks().0);
    }

    /// The relative error that rounding can accumulate along a path.
    pub fn rounding_error(&self) -> f64 {
        self.hop_count as f64 * T::epsilon().as_f64() / 4.0
    }

    pub fn landmarks(&self) -> &[u32] {
        &self.landmarks
    }

    pub fn vertex_count(&self) -> usize {
        self.vertex_count
    }

    pub fn panel_count(&self) -> usize {
        self.landmarks.len().div_ceil(LANES)
    }

    /// One row for each vertex. Lanes beyond the last landmark are finite padding.
    #[inline(always)]
    pub fn panel(&self, index: usize) -> &[Lanes<T>] {
        &self.values.as_chunks().0[index * self.vertex_count..][..self.vertex_count]
    }

    pub fn get(&self, vertex: u32, column: usize) -> T {
        self.panel(column / LANES)[vertex as usize][column % LANES]
    }

    /// Whether the triangle inequality, applied to the first panel of landmarks, allows a path of
    /// at most `length` between two vertices.
    pub fn may_be_within(&self, vertices: [u32; 2], length: T) -> bool {
        let [a, b] = vertices.map(|vertex| &self.panel(0)[vertex as usize]);
        a.iter().zip(b).fold(true, |all, (&a, &b)| all & ((a - b).abs() <= length))
    }

    pub fn values(&self) -> &[T] {
        &self.values[..self.panel_count() * LANES * self.vertex_count]
    }
}
