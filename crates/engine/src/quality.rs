//! Measures of how well an embedding preserves distances and neighbors.

use std::array;

use isofold_core::Norm;
use rayon::prelude::*;

use crate::data::matrix::gather_rows;
use crate::decomposition::LandmarkDistances;
use crate::distances::DistanceSource;
use crate::linalg::eigen::AxisCounts;
use crate::linalg::quantile::compare_floats;
use crate::random::sample_indices;
use crate::simd::{Scalar, vectorized};

/// Residual variance is reported for at least this many dimensions.
const MIN_REPORTED_DIMS: usize = 10;

/// The axes to compute for an embedding of `dims`, so that residual variance can be reported.
pub fn resolve_axis_counts(dims: usize) -> AxisCounts {
    AxisCounts { total: dims.max(MIN_REPORTED_DIMS), accurate: dims }
}

/// The residual variance of `coordinates`, of shape `(sample_count, dims)`, in 1 to `dims`
/// dimensions, against the distances of `source` between a subsample of the rows.
pub fn measure_against_source<T: Scalar>(
    source: DistanceSource<T>,
    coordinates: &[f64],
) -> Vec<f64> {
    let dims = coordinates.len() / source.len();
    // About 2^26 operations, whatever the number of features.
    let count = ((1 << 26) / source.points().width()).isqrt().clamp(32, 256);
    let [from, to] = ["columns", "probes"].map(|name| sample_indices(source.len(), count, 0, name));
    let [from_points, to_points] =
        [&from, &to].map(|indices| gather_rows(coordinates, dims, indices));
    compute_residual_variance(&from_points, &to_points, dims, |a, b| {
        let distance = source.compute_distance(from[a], to[b]).as_f64();
        (from[a] != to[b] && distance.is_finite()).then_some(distance)
    })
}

/// The residual variance in 1 to `dims` dimensions, against a subsample of `distances`.
/// `get_coordinates` returns an array of shape `(vertices.len(), dims)`.
pub fn measure_against_landmarks<T: Scalar>(
    distances: &LandmarkDistances<T>,
    dims: usize,
    get_coordinates: impl Fn(&[u32]) -> Vec<f64>,
) -> Vec<f64> {
    const SUBSAMPLE_LEN: usize = 1024;
    let columns = sample_indices(distances.landmarks().len(), SUBSAMPLE_LEN, 0, "columns");
    let landmarks = gather_rows(distances.landmarks(), 1, &columns);
    let vertex_count = SUBSAMPLE_LEN.min(8 * columns.len());
    let vertices = sample_indices(distances.vertex_count(), vertex_count, 0, "probes");
    compute_residual_variance(
        &get_coordinates(&landmarks),
        &get_coordinates(&vertices),
        dims,
        |a, b| {
            (landmarks[a] != vertices[b])
                .then(|| distances.get(vertices[b], columns[a] as usize).as_f64())
        },
    )
}

/// Bounds the cost of a measurement. The pairs are distributed evenly over the rows.
const MAX_PAIRS: usize = 1 << 16;
const PAIR_BATCH_LEN: usize = 16;

/// A variance below this fraction of the mean square is rounding error.
const MIN_RELATIVE_VARIANCE: f64 = 1e-12;
/// The fraction of the achievable improvement that the elbow may omit.
const ELBOW_FRACTION: f64 = 0.1;
/// A smaller improvement in residual variance does not justify another dimension.
const MIN_ELBOW_TOLERANCE: f64 = 0.005;

type PairBatch = [f64; PAIR_BATCH_LEN];

/// 1 - r² between input and embedded distances, in 1 to `dims` dimensions. `distance` takes an
/// index into `from` and one into `to`, and returns `None` to exclude the pair.
fn compute_residual_variance(
    from: &[f64],
    to: &[f64],
    dims: usize,
    distance: impl Fn(usize, usize) -> Option<f64> + Sync,
) -> Vec<f64> {
    let (from_len, to_len) = (from.len() / dims, to.len() / dims);
    let stride = (from_len * to_len).div_ceil(MAX_PAIRS);
    // Rows are paired if their indices are congruent modulo `stride`.
    let classes = (0..stride.min(from_len)).into_par_iter().map(|class| {
        let mut sums = vec![CorrelationSums::default(); dims];
        for rows in Vec::from_iter((class..from_len).step_by(stride)).chunks(PAIR_BATCH_LEN) {
            let lanes = |value: &dyn Fn(usize) -> f64| {
                array::from_fn(|index| rows.get(index).map_or(0.0, |&a| value(a)))
            };
            let axes: Vec<PairBatch> =
                (0..dims).map(|axis| lanes(&|a| from[a * dims + axis])).collect();
            for b in (class..to_len).step_by(stride) {
                let (mut input_distances, mut weights) = ([0.0; PAIR_BATCH_LEN], [0.0; PAIR_BATCH_LEN]);
                for (index, &a) in rows.iter().enumerate() {
                    (input_distances[index], weights[index]) =
                        distance(a, b).map_or((0.0, 0.0), |known| (known, 1.0));
                }
                vectorized!(_ => {
                    let mut squares = [0.0; PAIR_BATCH_LEN];
                    for ((sums, axis), coordinate) in sums.iter_mut().zip(&axes).zip(&to[b * dims..]) {
                        for index in 0..PAIR_BATCH_LEN {
                            squares[index] += weights[index] * (axis[index] - coordinate).powi(2);
                        }
                        sums.add(&weights, &input_distances, &squares);
                    }
                });
            }
        }
        sums
    });
    let classes: Vec<_> = classes.collect();
    (0..dims)
        .map(|axis| compute_unexplained_fraction(classes.iter().map(|sums| &sums[axis])))
        .collect()
}

/// Sums of 1, x, y, x², y² and xy, for input distances x and embedded distances y.
#[derive(Clone, Default)]
struct CorrelationSums([PairBatch; 6]);

impl CorrelationSums {
    /// A pair that is left out has 0 for its weight and both its distances.
    #[inline(always)]
    fn add(
        &mut self,
        weights: &PairBatch,
        input_distances: &PairBatch,
        embedded_squares: &PairBatch,
    ) {
        for index in 0..PAIR_BATCH_LEN {
            let (x, y) = (input_distances[index], embedded_squares[index].sqrt());
            for (sum, term) in self.0.iter_mut().zip([weights[index], x, y, x * x, y * y, x * y]) {
                sum[index] += term;
            }
        }
    }
}

/// 1 - r² over all `parts`, or 0 if the input distances have no variance.
fn compute_unexplained_fraction<'a>(
    parts: impl Iterator<Item = &'a CorrelationSums> + Clone,
) -> f64 {
    let [count, x, y, xx, yy, xy] =
        array::from_fn(|sum| parts.clone().flat_map(|part| part.0[sum]).sum::<f64>());
    // The centered sum of squares, or `None` if it is only rounding error.
    let variation = |sum: f64, squares: f64| {
        Some(squares - sum * sum / count)
            .filter(|&variation| variation > MIN_RELATIVE_VARIANCE * squares)
    };
    match (variation(x, xx), variation(y, yy)) {
        (None, _) => 0.0,
        (Some(_), None) => 1.0,
        (Some(xx), Some(yy)) => (1.0 - (xy - x * y / count).powi(2) / xx / yy).max(0.0),
    }
}

/// The elbow: the first dimension count whose residual variance is within tolerance of the minimum.
pub fn suggest_dims(residual_variance: &[f64]) -> Option<usize> {
    let (first, min_variance) =
        (residual_variance.first()?, residual_variance.iter().copied().fold(1.0, f64::min));
    let threshold =
        min_variance + (ELBOW_FRACTION * (first - min_variance)).max(MIN_ELBOW_TOLERANCE);
    residual_variance.iter().position(|&variance| variance <= threshold).map(|index| index + 1)
}

/// Venna and Kaski's trustworthiness with 5 neighbors, which is scikit-learn's default.
pub fn compute_trustworthiness(
    coordinates: &[f64],
    dims: usize,
    distance: impl Fn(usize, usize) -> f64 + Sync,
) -> Option<f64> {
    const NEIGHBOR_COUNT: usize = 5;
    let points: Vec<_> = coordinates.chunks(dims).collect();
    let len = Some(points.len()).filter(|&len| len > 2 * NEIGHBOR_COUNT)?;
    let penalties = (0..len).into_par_iter().map(|row| {
        let others = (0..len).filter(|&other| other != row);
        let distances: Vec<_> = others.clone().map(|other| distance(row, other)).collect();
        let embedded_distances =
            others.map(|other| Norm::Euclidean.reduced(points[row], points[other]));
        let mut nearest: Vec<_> = embedded_distances.zip(&distances).collect();
        nearest.select_nth_unstable_by(NEIGHBOR_COUNT, compare_floats);
        let rank = |distance: &f64| 1 + distances.iter().filter(|&other| other < distance).count();
        nearest[..NEIGHBOR_COUNT]
            .iter()
            .map(|(_, distance)| rank(distance).saturating_sub(NEIGHBOR_COUNT))
            .sum::<usize>()
    });
    Some(
        1.0 - 2.0 * penalties.sum::<usize>() as f64
            / (len * NEIGHBOR_COUNT * (2 * len - 3 * NEIGHBOR_COUNT - 1)) as f64,
    )
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;

    use super::*;
    use crate::simd::run_on_every_backend;
    use crate::testing::generate_gaussian;

    #[test]
    fn residual_variance_equals_one_minus_squared_correlation() {
        let points = generate_gaussian::<f64>(37, 3, 1);
        let compute_distance = |a: usize, b: usize, dims| {
            Norm::Euclidean.distance(&points.row(a as u32)[..dims], &points.row(b as u32)[..dims])
        };
        let standardize = |dims| {
            let pairs = (0..37).flat_map(|a| (0..a).map(move |b| (a, b)));
            let distances =
                DVector::from_vec(pairs.map(|(a, b)| compute_distance(a, b, dims)).collect());
            distances.add_scalar(-distances.mean()).normalize()
        };
        run_on_every_backend(|| {
            let input_distances = |a, b| (a != b).then(|| compute_distance(a, b, 3));
            let actual =
                compute_residual_variance(points.values(), points.values(), 3, input_distances);
            for (dims, actual) in (1..).zip(actual) {
                assert!(
                    (actual - (1.0 - standardize(dims).dot(&standardize(3)).powi(2))).abs() < 1e-12
                );
            }
        });
    }
}
