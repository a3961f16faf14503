//! Landmark MDS (de Silva and Tenenbaum, 2004): a row's coordinates are a linear function of its
//! squared distances to the landmarks.

use std::array;
use std::ops::Range;

use fearless_simd::prelude::*;
use isofold_core::Neighbor;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::gram::{GramOperator, center_columns, get_noise_floor};
use super::landmark_distances::LandmarkDistances;
use crate::context::FitContext;
use crate::error::Result;
use crate::linalg::dense::{Eigenpairs, compute_all_eigenpairs, multiply_matrices};
use crate::linalg::eigen::AxisCounts;
use crate::random;
use crate::sections::{SectionReader, SectionWriter, tag};
use crate::simd::{LANES, Lanes, Scalar, dot, load, store, vector_offsets, vectorized};

/// The landmarks are embedded in this many dimensions beyond the requested ones. The principal axes
/// of all the vertices are then chosen within that space.
const EXTRA_DIMS: usize = 14;
/// An extra axis whose eigenvalue is below this fraction of the largest would only amplify noise.
const MIN_EXTRA_EIGENVALUE: f64 = 1e-4;
/// The vertices that estimate the principal axes.
const SUBSAMPLE_LEN: usize = 16_384;
/// The panels that are projected together. Their distances about fill the registers.
const PANELS_PER_STRIP: usize = 4;
const VERTICES_PER_TASK: usize = 64;

type Strip<T> = [Lanes<T>; PANELS_PER_STRIP];

/// `coordinate = weights · (distances² - means) + bias`, for each dimension.
pub struct LandmarkProjection<T> {
    /// One for each landmark, padded to whole panels.
    means: Vec<T>,
    /// Shape `(dims, means.len())`.
    weights: Vec<T>,
    bias: Vec<f64>,
}

impl<T: Scalar> LandmarkProjection<T> {
    /// Classical scaling of the landmarks in `columns`, which starts at a panel boundary. Also
    /// returns their coordinates, of shape `(columns.len(), axis_counts.total)`.
    pub fn fit_classical(
        distances: &LandmarkDistances<T>,
        columns: Range<usize>,
        axis_counts: AxisCounts,
        context: &FitContext,
    ) -> Result<(Self, DMatrix<f64>)> {
        let (gram, dims) = (GramOperator::new(distances, columns.clone()), axis_counts.total);
        let Eigenpairs { values, vectors } = gram.compute_eigenpairs(axis_counts, context)?;
        let vectors = center_columns(vectors);
        let mut weights = DMatrix::zeros(distances.panel_count() * LANES, dims);
        let mut coordinates = DMatrix::zeros(columns.len(), dims);
        for (axis, &value) in values.iter().enumerate() {
            let min_fraction = match axis < axis_counts.accurate {
                true => 2.0 * get_noise_floor::<T>() + distances.rounding_error(),
                false => MIN_EXTRA_EIGENVALUE,
            };
            if value > values[0] * min_fraction {
                let mut weights = weights.view_range_mut(columns.clone(), axis);
                weights.copy_from(&(vectors.column(axis) * (-0.5 / value.sqrt())));
                coordinates.set_column(axis, &(vectors.column(axis) * value.sqrt()));
            }
        }
        let mut means = vec![T::zero(); weights.nrows()];
        let slots = means[columns].iter_mut();
        slots.zip(gram.compute_means()).for_each(|(slot, mean)| *slot = T::from_f64(mean));
        Ok((Self { means, weights: narrow_values(&weights), bias: vec![0.0; dims] }, coordinates))
    }

    /// The same as [`Self::fit_classical`], rotated to the principal axes of all the vertices. That
    /// is ten times closer to exact Isomap than the landmarks' own axes are.
    pub fn fit_principal(
        distances: &LandmarkDistances<T>,
        columns: Range<usize>,
        axis_counts: AxisCounts,
        context: &FitContext,
    ) -> Result<Self> {
        let dims = axis_counts.total;
        let total = dims.max(axis_counts.accurate + EXTRA_DIMS);
        let extended_counts = AxisCounts { total, ..axis_counts };
        let (extended, _) = Self::fit_classical(distances, columns, extended_counts, context)?;

        let mut vertices =
            random::sample_indices(distances.vertex_count(), SUBSAMPLE_LEN, 0, "voters");
        vertices.sort_unstable();
        let points = extended.project_vertices(distances, &vertices);
        let points = center_columns(DMatrix::from_row_slice(vertices.len(), total, &points));
        let Eigenpairs { values, vectors: mut rotation } =
            compute_all_eigenpairs(multiply_matrices(&points.transpose(), points.as_view()))?;
        for (axis, &value) in values.iter().enumerate() {
            if value <= values[0] * (get_noise_floor::<T>() + distances.rounding_error()) {
                rotation.column_mut(axis).fill(0.0);
            }
        }
        let weights = extended.weights.iter().map(|weight| weight.as_f64());
        let weights = DMatrix::from_iterator(extended.means.len(), total, weights);
        let weights = narrow_values(&(weights * rotation.columns(0, dims)));
        Ok(Self { means: extended.means, weights, bias: vec![0.0; dims] })
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        writer.write(tag::MEANS, &self.means);
        writer.write(tag::AXES, &self.weights);
        writer.write(tag::BIAS, &self.bias);
    }

    pub fn read_sections(
        reader: &SectionReader,
        landmark_count: usize,
        dims: usize,
    ) -> Result<Self> {
        let column_count = landmark_count.next_multiple_of(LANES);
        Ok(Self {
            means: reader.read_finite(tag::MEANS, Some(column_count))?.to_vec(),
            weights: reader.read_finite(tag::AXES, Some(column_count * dims))?.to_vec(),
            bias: reader.read_finite(tag::BIAS, Some(dims))?.to_vec(),
        })
    }

    pub fn dims(&self) -> usize {
        self.bias.len()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.weights[..])
    }

    pub fn truncate(&mut self, dims: usize) {
        self.weights.truncate(dims * self.means.len());
        self.bias.truncate(dims);
    }

    /// Centers `coordinates`, makes the largest entry of each axis positive, and changes the
    /// projection to match.
    pub fn center_and_flip_signs(&mut self, coordinates: &mut [f64]) {
        let dims = self.dims();
        for (axis, weights) in self.weights.chunks_mut(self.means.len()).enumerate() {
            let values = || coordinates.iter().skip(axis).step_by(dims);
            let mean = values().sum::<f64>() / values().len() as f64;
            let keep_larger = |a: f64, b: f64| if b.abs() > a.abs() { b } else { a };
            let sign = values().map(|x| x - mean).fold(0.0, keep_larger).signum();
            coordinates.iter_mut().skip(axis).step_by(dims).for_each(|x| *x = (*x - mean) * sign);
            weights.iter_mut().for_each(|weight| *weight *= T::from_f64(sign));
            self.bias[axis] = (self.bias[axis] - mean) * sign;
        }
    }

    /// Writes the coordinates of rows whose `distances` to the landmarks are known. `distances` has
    /// shape `(row_count, panel_count)`, and is overwritten.
    pub fn project_distances(&self, distances: &mut [Lanes<T>], output: &mut [f64]) {
        let rows = distances.as_flattened_mut().chunks_mut(self.means.len());
        vectorized!(simd => {
            for (row, output) in rows.zip(output.chunks_mut(self.dims())) {
                row.iter_mut().zip(&self.means).for_each(|(x, &mean)| *x = *x * *x - mean);
                self.project_squares(simd, row, output);
            }
        });
    }

    /// Writes the coordinates of one row. `squares` is scratch memory as long as `distances`.
    #[inline(always)]
    pub fn project_row<S: Simd>(
        &self,
        simd: S,
        distances: impl Iterator<Item = T>,
        squares: &mut [T],
        output: &mut [f64],
    ) {
        for ((slot, &mean), distance) in squares.iter_mut().zip(&self.means).zip(distances) {
            *slot = distance * distance - mean;
        }
        self.project_squares(simd, squares, output);
    }

    #[inline(always)]
    fn project_squares<S: Simd>(&self, simd: S, squares: &[T], output: &mut [f64]) {
        for (axis, (slot, bias)) in output.iter_mut().zip(&self.bias).enumerate() {
            *slot = dot(simd, squares, &self.weights[axis * squares.len()..]).as_f64() + bias;
        }
    }

    /// The coordinates of `vertices`, of shape `(vertices.len(), dims)`.
    pub fn project_vertices(&self, distances: &LandmarkDistances<T>, vertices: &[u32]) -> Vec<f64> {
        let mut coordinates = vec![0.0; vertices.len() * self.dims()];
        let outputs = coordinates.par_chunks_mut(VERTICES_PER_TASK * self.dims());
        outputs.zip(vertices.par_chunks(VERTICES_PER_TASK)).for_each(|(output, vertices)| {
            let edges: Vec<_> =
                vertices.iter().map(|&row| Neighbor { distance: T::zero(), row }).collect();
            self.project_through_neighbors(distances, &edges.chunks(1).collect::<Vec<_>>(), output);
        });
        coordinates
    }

    /// Writes the coordinates of rows that each have one or more edges to vertices. A row's distance
    /// to a landmark is that of the shortest path through any of its edges.
    pub fn project_through_neighbors(
        &self,
        distances: &LandmarkDistances<T>,
        neighbor_lists: &[&[Neighbor<T>]],
        output: &mut [f64],
    ) {
        output.iter_mut().zip(self.bias.iter().cycle()).for_each(|(slot, &bias)| *slot = bias);
        let panel_count = distances.panel_count();
        // One strip at a time, so that rows with common neighbors share its cache lines.
        for first in (0..panel_count).step_by(PANELS_PER_STRIP) {
            // A short strip repeats its last panel, with zero weights.
            let panels = array::from_fn(|i| distances.panel((first + i).min(panel_count - 1)));
            let get_strip = |values: &[T]| -> Strip<T> {
                array::from_fn(|i| {
                    *values.as_chunks().0.get(first + i).unwrap_or(&[T::zero(); LANES])
                })
            };
            let means = get_strip(&self.means);
            let weights: Vec<_> =
                self.weights.chunks_exact(self.means.len()).map(get_strip).collect();
            vectorized!(simd => {
                for (neighbors, output) in neighbor_lists.iter().zip(output.chunks_exact_mut(self.dims())) {
                    let squares = compute_centered_squares(simd, panels, neighbors, &means);
                    for (slot, weights) in output.iter_mut().zip(&weights) {
                        *slot += dot(simd, weights.as_flattened(), squares.as_flattened()).as_f64();
                    }
                }
            });
        }
    }
}

/// The squared lengths of the shortest paths through `neighbors`, minus `means`.
#[inline(always)]
fn compute_centered_squares<T: Scalar, S: Simd>(
    simd: S,
    panels: [&[Lanes<T>]; PANELS_PER_STRIP],
    neighbors: &[Neighbor<T>],
    means: &Strip<T>,
) -> Strip<T> {
    let mut shortest = [[T::infinity(); LANES]; PANELS_PER_STRIP];
    for neighbor in neighbors {
        for (shortest, panel) in shortest.iter_mut().zip(panels) {
            // Slicing to one length leaves one bounds check for all the panels.
            let from_neighbor = &panel[..panels[0].len()][neighbor.row as usize];
            for offset in vector_offsets::<T, S>() {
                let length = load(simd, from_neighbor, offset) + neighbor.distance;
                store::<T, S>(length.min(load(simd, shortest, offset)), shortest, offset);
            }
        }
    }
    for (shortest, means) in shortest.iter_mut().zip(means) {
        for offset in vector_offsets::<T, S>() {
            let length = load(simd, shortest, offset);
            store::<T, S>(length.mul_sub(length, load(simd, means, offset)), shortest, offset);
        }
    }
    shortest
}

fn narrow_values<T: Scalar>(matrix: &DMatrix<f64>) -> Vec<T> {
    matrix.iter().map(|&value| T::from_f64(value)).collect()
}
