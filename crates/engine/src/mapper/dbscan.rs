//! DBSCAN (Ester, Kriegel, Sander and Xu, 1996) within one bin.

use super::clustering::NOISE;
use super::condensed::SquareDistances;

/// The parameters of DBSCAN, with defaults resolved.
#[derive(Clone, Copy)]
pub struct Dbscan {
    /// The radius of a neighborhood, as a reduced distance.
    pub reduced_eps: f32,
    /// The rows in the neighborhood of a core row, itself included.
    pub min_samples: usize,
}

impl Dbscan {
    /// Returns each row's cluster or [`NOISE`]. A border row joins the first cluster that reaches
    /// it, as in scikit-learn.
    pub fn label_rows(self, distances: &SquareDistances) -> Vec<u32> {
        let SquareDistances { values, len, stride } = distances;
        // The diagonal is infinite, so no row is its own neighbor.
        let find_neighbors = |row: usize| {
            let row_distances = &values[row * stride..][..*len];
            (0..*len).filter(move |&other| row_distances[other] <= self.reduced_eps)
        };
        let is_core: Vec<_> =
            (0..*len).map(|row| find_neighbors(row).count() + 1 >= self.min_samples).collect();
        let (mut labels, mut cluster) = (vec![NOISE; *len], 0);
        for seed in 0..*len {
            if !is_core[seed] || labels[seed] != NOISE {
                continue;
            }
            labels[seed] = cluster;
            let mut stack = vec![seed];
            while let Some(row) = stack.pop() {
                for neighbor in find_neighbors(row) {
                    if labels[neighbor] == NOISE {
                        labels[neighbor] = cluster;
                        stack.extend(is_core[neighbor].then_some(neighbor));
                    }
                }
            }
            cluster += 1;
        }
        labels
    }
}
