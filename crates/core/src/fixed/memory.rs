//! How a fit divides its workspace: the table first, then the graph or, later, the eigenvectors.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::graph::Edge;
use super::power::BlockRow;

/// The bytes of workspace that an [`Isomap`](crate::Isomap) needs to fit `rows` with `landmarks`.
/// The fit is exact if those two are equal.
pub const fn workspace(rows: usize, neighbors: usize, landmarks: usize) -> usize {
    let per_vertex = size_of::<(f32, [u32; 2])>() + size_of::<u16>();
    let graph = rows * (per_vertex + neighbors * size_of::<Edge>());
    let vectors = 2 * landmarks * size_of::<BlockRow>();
    table_bytes(rows, landmarks) + if graph > vectors { graph } else { vectors }
}

/// The largest landmark count whose workspace fits in `bytes`.
pub const fn max_landmark_count(rows: usize, neighbors: usize, bytes: usize) -> usize {
    let mut landmarks = 0;
    while landmarks < rows && workspace(rows, neighbors, landmarks + 1) <= bytes {
        landmarks += 1;
    }
    landmarks
}

const fn table_bytes(rows: usize, landmarks: usize) -> usize {
    (rows * landmarks * size_of::<u16>()).next_multiple_of(align_of::<f32>())
}

#[repr(align(4))]
pub struct Workspace<const BYTES: usize>(pub [u8; BYTES]);

/// The workspace layout for the neighbor search and shortest paths.
pub struct GraphBuffers<'a> {
    pub table: &'a mut [u16],
    pub distances: &'a mut [f32],
    pub scratch: &'a mut [u32],
    pub heads: &'a mut [u16],
    pub edges: &'a mut [Edge],
}

impl<'a> GraphBuffers<'a> {
    pub fn new(mut bytes: &'a mut [u8], rows: usize, neighbors: usize, landmarks: usize) -> Self {
        Self {
            table: take_slice(&mut bytes, table_bytes(rows, landmarks) / size_of::<u16>()),
            distances: take_slice(&mut bytes, rows),
            scratch: take_slice(&mut bytes, 2 * rows),
            heads: take_slice(&mut bytes, rows),
            edges: take_slice(&mut bytes, rows * neighbors),
        }
    }
}

/// The workspace layout for the eigensolver.
pub struct EigenBuffers<'a> {
    pub table: &'a [u16],
    pub block: &'a mut [BlockRow],
    pub product: &'a mut [BlockRow],
}

impl<'a> EigenBuffers<'a> {
    pub fn new(mut bytes: &'a mut [u8], rows: usize, landmarks: usize) -> Self {
        Self {
            table: take_slice(&mut bytes, table_bytes(rows, landmarks) / size_of::<u16>()),
            block: take_slice(&mut bytes, landmarks),
            product: take_slice(&mut bytes, landmarks),
        }
    }
}

/// The geodesic table, of shape (rows, landmarks), and the projection of a finished fit.
pub fn split_fitted(bytes: &[u8], rows: usize, landmarks: usize) -> (&[u16], &[BlockRow]) {
    let (table, rest) = bytes.split_at(table_bytes(rows, landmarks));
    (cast_slice(table), cast_slice(&rest[..landmarks * size_of::<BlockRow>()]))
}

/// The leading bytes of the workspace that [`split_fitted`] reads.
pub const fn fitted_bytes(rows: usize, landmarks: usize) -> usize {
    table_bytes(rows, landmarks) + landmarks * size_of::<BlockRow>()
}

/// Removes `count` values from the front of `bytes`, which must be aligned for them.
pub fn take_slice<'a, T: Pod>(bytes: &mut &'a mut [u8], count: usize) -> &'a mut [T] {
    let (taken, rest) = core::mem::take(bytes).split_at_mut(count * size_of::<T>());
    *bytes = rest;
    cast_slice_mut(taken)
}
