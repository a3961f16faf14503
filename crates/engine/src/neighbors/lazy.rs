//! A neighbor index for methods that need one only to transform new rows.

use std::sync::OnceLock;

use super::index::NeighborIndex;
use super::lists::NeighborLists;
use super::query::NeighborQuery;
use crate::data::{Embedding, Queries};
use crate::distances::DistanceSource;
use crate::error::{Error, Result};
use crate::once::get_or_build;
use crate::simd::Scalar;

/// An exact index that is built for the first new row, which often never comes.
pub struct LazyIndex<T> {
    index: OnceLock<NeighborIndex<T>>,
    /// The rows to index; `None` for all.
    members: Option<Vec<u32>>,
    estimated_bytes: usize,
}

impl<T: Scalar> LazyIndex<T> {
    pub fn new(source: DistanceSource<T>) -> Self {
        let copy_bytes = match source {
            DistanceSource::Precomputed(_) => 0,
            _ => size_of_val(source.points().values()),
        };
        Self {
            index: OnceLock::new(),
            members: None,
            estimated_bytes: copy_bytes + 32 * source.len(),
        }
    }

    /// An index over the rows at `members` alone.
    pub fn with_members(source: DistanceSource<T>, members: Vec<u32>) -> Self {
        let estimated_bytes = Self::new(source).estimated_bytes / source.len() * members.len();
        Self { index: OnceLock::new(), members: Some(members), estimated_bytes }
    }

    /// The size of the index once it is built.
    pub fn memory_bytes(&self) -> usize {
        self.estimated_bytes
    }

    /// Transforms `queries` in parallel blocks. `transform_block` receives a block's rows and the
    /// `neighbor_count` nearest training rows of each, and writes their coordinates.
    pub fn transform(
        &self,
        source: DistanceSource<T>,
        queries: Queries<T>,
        neighbor_count: usize,
        output: &mut Embedding,
        transform_block: impl Fn(&[&[T]], &NeighborLists<T>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<()> {
        if queries.indices.is_empty() {
            return Ok(());
        }
        let (index, dims) = (self.get_or_build(source)?, output.dims);
        let query = NeighborQuery::Knn(neighbor_count);
        let output = output.as_shared();
        index.search(source, queries, query, |indices, lists| {
            let mut block = Embedding::zeroed(indices.len(), dims);
            for ((&row, list), distance) in
                indices.iter().zip(lists.iter()).zip(&mut block.distances)
            {
                let nearest = list.first().ok_or_else(|| Error::no_known_distance(row))?;
                *distance = nearest.distance.as_f64();
            }
            let rows: Vec<_> = indices.iter().map(|&row| queries.matrix.row(row)).collect();
            transform_block(&rows, &lists, &mut block.coordinates)?;
            output.scatter(indices, &block);
            Ok(())
        })?;
        Ok(())
    }

    pub fn get_or_build(&self, source: DistanceSource<T>) -> Result<&NeighborIndex<T>> {
        get_or_build(&self.index, || {
            let members = self.members.clone().unwrap_or_else(|| source.points().row_indices());
            NeighborIndex::new(source, members)
        })
    }
}
