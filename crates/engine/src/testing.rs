//! Data for the unit tests.

use isofold_core::Norm;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::data::{Buffer, Matrix};
use crate::simd::Scalar;

pub const NORMS: [Norm; 6] = [
    Norm::Euclidean,
    Norm::Manhattan,
    Norm::Chebyshev,
    Norm::Minkowski(1.5),
    Norm::Minkowski(3.0),
    Norm::Minkowski(2.3),
];

pub fn generate_gaussian<T: Scalar>(
    row_count: usize,
    feature_count: usize,
    seed: u64,
) -> Matrix<T> {
    let mut random = crate::random::create_stream(seed, "test");
    let values = (0..row_count * feature_count).map(|_| T::from_f64(random.sample(StandardNormal)));
    Matrix::new(Buffer::Heap(values.collect()), feature_count)
}

/// Generates noisy rows near a nonlinear manifold of dimension `rank`.
pub fn generate_manifold<T: Scalar>(
    row_count: usize,
    rank: usize,
    feature_count: usize,
) -> Matrix<T> {
    let (latent, mixing) = (
        generate_gaussian::<f64>(row_count, rank, 1),
        generate_gaussian::<f64>(feature_count, rank, 2),
    );
    let noise = generate_gaussian::<f64>(row_count, feature_count, 3);
    let fill = |row: usize, values: &mut [T]| {
        for (feature, value) in (0..).zip(values) {
            let sum: f64 =
                latent.row(row as u32).iter().zip(mixing.row(feature)).map(|(a, b)| a * b).sum();
            *value =
                T::from_f64((sum / 4.0).tanh() + 0.05 * noise.row(row as u32)[feature as usize]);
        }
    };
    Matrix::from_fn(row_count, feature_count, fill).unwrap()
}
