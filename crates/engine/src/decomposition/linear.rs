//! Principal axes, and the projection onto them.

use fearless_simd::Simd;
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::data::matrix::rows_per_task;
use crate::data::{Embedding, Matrix, Queries};
use crate::error::Result;
use crate::linalg::covariance::{CovarianceAccumulator, FeatureScaling};
use crate::linalg::dense::Eigenpairs;
use crate::linalg::eigen::AxisCounts;
use crate::metric::Metric;
use crate::preprocess::Scaler;
use crate::progress::ProgressTracker;
use crate::sections::{SectionReader, SectionWriter, tag};
use crate::simd::{Scalar, dot, vectorized};

/// The directions of largest variance of `(value - mean) * scale`.
pub struct PrincipalAxes {
    scaling: FeatureScaling,
    /// The sum of the squared coordinates on each axis, in scaled units.
    pub square_sums: Vec<f64>,
    /// Shape `(feature_count, axis_count)`. An axis beyond the rank of the data is zero.
    axes: DMatrix<f64>,
}

impl PrincipalAxes {
    /// Each axis has its largest entry positive. `T` is the precision of the rows to project.
    pub fn fit<T: Scalar>(
        covariance: CovarianceAccumulator,
        standardize: bool,
        axis_counts: AxisCounts,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        let (scaling, Eigenpairs { mut values, vectors }) =
            covariance.decompose(standardize, axis_counts, progress)?;
        let noise_floor = values[0] * (4.0 * T::epsilon().as_f64()).powi(2).max(1e-14);
        values.retain(|&value| value > noise_floor);
        let mut axes = vectors.resize_horizontally(values.len(), 0.0);
        axes.resize_horizontally_mut(axis_counts.total, 0.0);
        let feature_count = axes.nrows();
        axes.as_mut_slice().chunks_mut(feature_count).for_each(|axis| _ = flip_signs(axis, 1));
        values.resize(axis_counts.total, 0.0);
        Ok(Self { scaling, square_sums: values, axes })
    }

    /// Whether the `row_count` rows of the fit vary far more than a sample of them whose features
    /// have `sample_deviations`, which means that rare extreme rows dominate the axes.
    pub fn exceeds_sample(
        &self,
        row_count: u64,
        sample_deviations: &[f64],
        is_standardized: bool,
    ) -> bool {
        /// Sampling error alone does not give this ratio of variances, even with a long tail.
        const MIN_VARIANCE_RATIO: f64 = 10.0;
        let scaled = sample_deviations.iter().zip(&self.scaling.scales);
        let mut variances = scaled.map(|(deviation, scale)| (deviation * scale).powi(2));
        match is_standardized {
            // A rare indicator can be constant in the sample.
            true => variances.any(|variance| variance > 0.0 && MIN_VARIANCE_RATIO * variance < 1.0),
            false => {
                // A constant sample has no axes to offer instead.
                let sample_variance = variances.sum::<f64>();
                sample_variance > 0.0
                    && self.square_sums[0] / row_count as f64 > MIN_VARIANCE_RATIO * sample_variance
            }
        }
    }

    /// The scaler that centers rows on their mean, in the units of the axes.
    pub fn to_scaler(&self, metric: Metric) -> Scaler {
        let FeatureScaling { means, scales, unit } = &self.scaling;
        let offsets = means.iter().zip(scales).map(|(mean, scale)| mean * scale).collect();
        Scaler { metric, scales: scales.clone(), offsets, is_sparse: false, unit: *unit }
    }

    /// The projection of rows that [`Self::to_scaler`] has scaled.
    pub fn to_projection<T: Scalar>(&self) -> LinearProjection<T> {
        LinearProjection {
            center: vec![T::zero(); self.axes.nrows()],
            axes: self.axes.iter().map(|&value| T::from_f64(value)).collect(),
        }
    }
}

/// `coordinate = axis · (row - center)`, for each of some orthonormal axes.
pub struct LinearProjection<T> {
    pub center: Vec<T>,
    /// Shape `(dims, feature_count)`.
    pub axes: Vec<T>,
}

impl<T: Scalar> LinearProjection<T> {
    /// The projection onto the principal axes of `points`.
    pub fn fit(
        points: &Matrix<T>,
        axis_counts: AxisCounts,
        progress: &ProgressTracker,
    ) -> Result<Self> {
        if points.is_sparse() {
            return Self::fit_sparse(points, axis_counts, progress);
        }
        let mut covariance = CovarianceAccumulator::new(points.width());
        covariance.push(points.values(), progress)?;
        let axes = PrincipalAxes::fit::<T>(covariance, false, axis_counts, progress)?;
        let center = axes.scaling.means.iter().map(|&mean| T::from_f64(mean)).collect();
        Ok(Self { center, ..axes.to_projection() })
    }

    fn dims(&self) -> usize {
        self.axes.len() / self.center.len()
    }

    pub fn truncate(&mut self, dims: usize) {
        self.axes.truncate(dims * self.center.len());
    }

    pub fn multiply_axes(&mut self, factors: &[f64]) {
        for (axis, &factor) in self.axes.chunks_mut(self.center.len()).zip(factors) {
            axis.iter_mut().for_each(|weight| *weight *= T::from_f64(factor));
        }
    }

    /// Writes the coordinates of `rows`, with shape `(rows.len(), dims)`.
    pub fn project(&self, rows: &[&[T]], output: &mut [f64]) {
        self.project_with_residuals(rows.iter().copied(), output, |_, _| ());
    }

    /// The coordinates of every row of `points`, computed in parallel.
    pub fn project_all(&self, points: &Matrix<T>) -> Vec<f64> {
        if points.is_sparse() {
            let queries = Queries { matrix: points, indices: &points.row_indices() };
            return self.project_sparse_queries(queries).coordinates;
        }
        let (width, task_len) = (points.width(), rows_per_task(points.width()));
        let mut coordinates = vec![0.0; points.len() * self.dims()];
        let outputs = coordinates.par_chunks_mut(task_len * self.dims());
        outputs.zip(points.values().par_chunks(task_len * width)).for_each(|(output, values)| {
            self.project_with_residuals(values.chunks(width), output, |_, _| ());
        });
        coordinates
    }

    /// Transforms `queries`. Their distances are to the subspace of the axes.
    pub fn transform(&self, queries: Queries<T>, output: &mut Embedding) {
        if queries.matrix.is_sparse() {
            return output
                .as_shared()
                .scatter(queries.indices, &self.project_sparse_queries(queries));
        }
        let tasks = queries.indices.par_chunks(rows_per_task(queries.matrix.width()));
        let output = output.as_shared();
        tasks.for_each(|indices| {
            let mut block = Embedding::zeroed(indices.len(), self.dims());
            let rows = indices.iter().map(|&index| queries.matrix.row(index));
            self.project_with_residuals(rows, &mut block.coordinates, |index, norm| {
                block.distances[index] = norm;
            });
            output.scatter(indices, &block);
        });
    }

    /// Writes each row's coordinates, and calls `visit` with its index and its residual's norm.
    fn project_with_residuals<'a>(
        &self,
        rows: impl Iterator<Item = &'a [T]>,
        output: &mut [f64],
        mut visit: impl FnMut(usize, f64),
    ) {
        let mut residual = self.center.clone();
        vectorized!(simd => {
            for (index, (row, output)) in rows.zip(output.chunks_exact_mut(self.dims())).enumerate() {
                let cells = residual.iter_mut().zip(row.iter().zip(&self.center));
                cells.for_each(|(slot, (&x, &center))| *slot = x - center);
                // Deflation keeps the rounding error of the strong axes out of the weak ones.
                for (slot, axis) in output.iter_mut().zip(self.axes.chunks_exact(row.len())) {
                    let coordinate = compute_dot(simd, axis, &residual);
                    residual.iter_mut().zip(axis).for_each(|(x, &weight)| *x -= coordinate * weight);
                    *slot = coordinate.as_f64() + 0.0;
                }
                visit(index, compute_dot(simd, &residual, &residual).sqrt().as_f64());
            }
        });
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.center[..]) + size_of_val(&self.axes[..])
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::MEANS, &self.center);
        writer.write(tag::AXES, &self.axes);
    }

    pub fn read_sections(
        reader: &SectionReader,
        feature_count: usize,
        dims: usize,
    ) -> Result<Self> {
        Ok(Self {
            center: reader.read_finite(tag::MEANS, Some(feature_count))?.to_vec(),
            axes: reader.read_finite(tag::AXES, Some(feature_count * dims))?.to_vec(),
        })
    }
}

/// The same as [`dot`], without its cost of padding a short row to a whole vector.
#[inline(always)]
fn compute_dot<T: Scalar, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    if a.len() < 16 { a.iter().zip(b).map(|(&a, &b)| a * b).sum() } else { dot(simd, a, b) }
}

/// Makes the largest entry in each column of `coordinates` positive, as scikit-learn's `svd_flip`
/// does. Returns the sign that each column was multiplied by.
pub fn flip_signs(coordinates: &mut [f64], dims: usize) -> Vec<f64> {
    let mut extremes = vec![0.0_f64; dims];
    for point in coordinates.chunks(dims) {
        let pairs = extremes.iter_mut().zip(point);
        pairs.filter(|(extreme, x)| x.abs() > extreme.abs()).for_each(|(extreme, &x)| *extreme = x);
    }
    let signs: Vec<_> = extremes.into_iter().map(f64::signum).collect();
    coordinates.iter_mut().zip(signs.iter().cycle()).for_each(|(x, sign)| *x *= sign);
    signs
}
