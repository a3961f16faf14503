//! The matrix of geodesic distances of an exact Isomap.

use isofold_core::{Neighbor, Real};
use rayon::prelude::*;

use super::model::IsomapModel;
use super::table::GeodesicTable;
use crate::data::matrix::invert_permutation;
use crate::data::{Matrix, Queries};
use crate::decomposition::LandmarkDistances;
use crate::distances::DistanceSource;
use crate::error::{ParamName, Result};
use crate::neighbors::NeighborQuery;
use crate::simd::{LANES, Scalar};

impl<T: Scalar> IsomapModel<T> {
    /// The geodesics between all training rows, if every one is a landmark.
    fn get_all_pairs(&self) -> Option<&LandmarkDistances<T>> {
        match &self.geodesics {
            GeodesicTable::Full(distances)
                if distances.landmarks().len() == self.vertices.len() =>
            {
                Some(distances)
            }
            _ => None,
        }
    }

    /// The square matrix of geodesics between `points`, or between the training rows for `None`,
    /// multiplied by `unit`.
    pub fn compute_geodesic_matrix<V: Real>(
        &self,
        source: DistanceSource<T>,
        points: Option<&Matrix<T>>,
        unit: f64,
    ) -> Result<Vec<V>> {
        let geodesics = self.get_all_pairs().ok_or_else(|| {
            ParamName::Landmarks.reject("must be all for every geodesic to be known")
        })?;
        // The edge by which each row enters the graph.
        let mut edges = match points {
            Some(points) => self.find_nearest(source, points)?,
            None => {
                (0..source.len() as u32).map(|row| Neighbor { distance: T::zero(), row }).collect()
            }
        };
        edges.iter_mut().for_each(|edge| edge.row = self.vertices[edge.row as usize]);

        let (columns, row_count) = (invert_permutation(geodesics.landmarks()), edges.len());
        let get_column = |row: usize| columns[edges[row].row as usize] as usize;
        let mut matrix = bytemuck::zeroed_vec(row_count * row_count);
        let mut outputs: Vec<(usize, &mut [V])> =
            matrix.chunks_mut(row_count.max(1)).enumerate().collect();
        // Rows that share a panel are filled together, while it is in the cache.
        outputs.sort_unstable_by_key(|&(row, _)| get_column(row));
        outputs.into_par_iter().with_min_len(LANES).for_each(|(row, output)| {
            let (column, first_length) = (get_column(row), edges[row].distance);
            for (slot, last) in output.iter_mut().zip(&edges) {
                let length = first_length + geodesics.get(last.row, column) + last.distance;
                *slot = V::from_f64(length.as_f64() * unit);
            }
            output[row] = V::zero();
        });
        Ok(matrix)
    }

    /// The training row nearest to each of `points`; at infinity if no distance is known.
    fn find_nearest(
        &self,
        source: DistanceSource<T>,
        points: &Matrix<T>,
    ) -> Result<Vec<Neighbor<T>>> {
        let queries = Queries { matrix: points, indices: &points.row_indices() };
        let blocks =
            self.index.search(source, queries, NeighborQuery::Knn(1), |indices, lists| {
                let pairs = indices.iter().zip(lists.iter());
                Ok(pairs
                    .filter_map(|(&index, list)| Some((index, *list.first()?)))
                    .collect::<Vec<_>>())
            })?;
        let mut nearest = vec![Neighbor { distance: T::infinity(), row: 0 }; points.len()];
        blocks
            .into_iter()
            .flatten()
            .for_each(|(index, neighbor)| nearest[index as usize] = neighbor);
        Ok(nearest)
    }
}
