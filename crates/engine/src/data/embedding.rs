//! The result of a transform.

use std::sync::atomic::{AtomicU64, Ordering};

/// The coordinates of some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding {
    /// The number of coordinates in each row.
    pub dims: usize,
    /// Row-major, of shape `(row_count, dims)`.
    pub coordinates: Vec<f64>,
    /// Each row's distance to the nearest fitted row; for PCA, to the subspace of the axes.
    pub distances: Vec<f64>,
}

impl Embedding {
    pub(crate) fn zeroed(row_count: usize, dims: usize) -> Self {
        Self { dims, coordinates: vec![0.0; row_count * dims], distances: vec![0.0; row_count] }
    }

    /// The coordinates of one row.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.coordinates[index * self.dims..][..self.dims]
    }

    pub(crate) fn row_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.coordinates[index * self.dims..][..self.dims]
    }

    /// A view through which parallel tasks write their own rows.
    pub(crate) fn as_shared(&mut self) -> SharedEmbedding<'_> {
        let [coordinates, distances] = [&mut self.coordinates, &mut self.distances]
            .map(|values| &*AtomicU64::from_mut_slice(bytemuck::cast_slice_mut(values)));
        SharedEmbedding { coordinates, distances }
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        if self.distances.is_empty() {
            *self = other;
        } else {
            self.coordinates.append(&mut other.coordinates);
            self.distances.append(&mut other.distances);
        }
    }
}

/// The bits of an [`Embedding`]'s values. Relaxed stores cost no more than plain ones.
pub(crate) struct SharedEmbedding<'a> {
    coordinates: &'a [AtomicU64],
    distances: &'a [AtomicU64],
}

impl SharedEmbedding<'_> {
    /// Copies row `i` of `block` to row `row_indices[i]`.
    pub fn scatter(&self, row_indices: &[u32], block: &Embedding) {
        for (source, &target) in row_indices.iter().enumerate() {
            let slots = &self.coordinates[target as usize * block.dims..];
            for (slot, value) in slots.iter().zip(block.row(source)) {
                slot.store(value.to_bits(), Ordering::Relaxed);
            }
            self.distances[target as usize]
                .store(block.distances[source].to_bits(), Ordering::Relaxed);
        }
    }
}
