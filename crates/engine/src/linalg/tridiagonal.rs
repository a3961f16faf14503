//! The top eigenpairs of a large dense symmetric matrix: Householder reduction to tridiagonal form,
//! then implicit QL iteration (Golub and Van Loan, *Matrix Computations*, section 8.3).
//!
//! The transformations are recorded, and then applied to the requested eigenvectors alone, in
//! parallel. No sum depends on the thread count. faer is repeatable only on one thread, and adds about
//! five CPU minutes to a build.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::simd::{dot, vectorized};

/// The eigenvectors that a task transforms together. They stay in the L2 cache.
const STRIP_LEN: usize = 16;
/// Amortizes the scheduling of a parallel task.
const MIN_VALUES_PER_TASK: usize = 1 << 16;
/// The columns of one task, which has a partial product of its own.
const COLUMNS_PER_TASK: usize = 64;
/// An eigenvalue takes under two sweeps on average.
const MAX_SWEEPS_PER_VALUE: usize = 30;
/// In a matrix whose largest entry is 1, a shorter column is rounding error.
const MIN_NORM: f64 = 1e-100;

type StripRow = [f64; STRIP_LEN];

struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Entry `i` couples `i` and `i + 1`. The last is 0.
    coupling: Vec<f64>,
}

/// Rotations of adjacent axes: `end - 1` with `end` first, then each lower pair.
struct Sweep {
    end: usize,
    /// The cosine and sine of each.
    rotations: Vec<[f64; 2]>,
}

/// All eigenvalues of `matrix`, descending, and the eigenvectors of the first `count` as columns.
/// Only the lower triangle is read.
pub fn decompose_large(mut matrix: DMatrix<f64>, count: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let (order, scale) = (matrix.nrows(), matrix.amax().max(f64::MIN_POSITIVE));
    matrix /= scale;
    let mut tridiagonal = reduce_to_tridiagonal(matrix.as_mut_slice(), order);
    let sweeps = diagonalize(&mut tridiagonal)?;
    let mut indices = Vec::from_iter(0..order);
    indices.sort_by(|&a, &b| tridiagonal.diagonal[b].total_cmp(&tridiagonal.diagonal[a]));

    let mut vectors = DMatrix::zeros(order, count);
    let strips = vectors
        .as_mut_slice()
        .par_chunks_mut(STRIP_LEN * order)
        .zip(indices[..count].par_chunks(STRIP_LEN));
    strips.with_max_len(1).for_each(|(vectors, indices)| {
        let mut strip = vec![[0.0; STRIP_LEN]; order];
        indices.iter().enumerate().for_each(|(lane, &index)| strip[index][lane] = 1.0);
        vectorized!(_ => {
            for sweep in sweeps.iter().rev() {
                rotate_strip(&mut strip, sweep);
            }
            for (index, column) in matrix.as_slice().chunks(order).enumerate().rev() {
                reflect_strip(&mut strip[index + 1..], &column[index + 1..]);
            }
        });
        for (lane, vector) in vectors.chunks_mut(order).enumerate() {
            vector.iter_mut().zip(&strip).for_each(|(slot, row)| *slot = row[lane]);
        }
    });
    Ok((indices.iter().map(|&index| tridiagonal.diagonal[index] * scale).collect(), vectors))
}

/// Leaves the vector `v` of each reflection `I - v vᵀ` below the diagonal of its column.
///
/// A reflection subtracts `v wᵀ + w vᵀ`. That is deferred to the pass that multiplies by the next
/// `v`, so that each step reads the lower triangle once.
fn reduce_to_tridiagonal(matrix: &mut [f64], order: usize) -> Tridiagonal {
    let (mut diagonal, mut coupling) = (Vec::new(), Vec::new());
    let (mut v, mut w) = (vec![0.0; order], vec![0.0; order]);
    for index in 0..order {
        let (column, later_columns) = matrix[index * order..].split_at_mut(order);
        subtract_update(&mut column[index..], &v[index..], &w[index..]);
        diagonal.push(column[index]);
        let (start, reflector) = (index + 1, &mut column[index + 1..]);
        coupling.push(convert_to_reflector(reflector));

        let tasks = later_columns.par_chunks_mut(COLUMNS_PER_TASK * order).enumerate();
        let tasks = tasks.with_min_len(MIN_VALUES_PER_TASK / (COLUMNS_PER_TASK * (order - index)));
        let partial_products = tasks.map(|(task, columns)| {
            let first = start + task * COLUMNS_PER_TASK;
            update_and_multiply(
                columns.chunks_mut(order),
                &v[first..],
                &w[first..],
                &reflector[first - start..],
            )
        });
        let mut products = vec![0.0; order - start];
        for partial in partial_products.collect::<Vec<_>>() {
            products
                .iter_mut()
                .rev()
                .zip(partial.iter().rev())
                .for_each(|(sum, term)| *sum += term);
        }
        let half_quadratic = 0.5 * vectorized!(simd => dot(simd, &products, reflector));
        v[start..].copy_from_slice(reflector);
        for ((slot, product), component) in w[start..].iter_mut().zip(products).zip(&v[start..]) {
            *slot = product - half_quadratic * component;
        }
    }
    Tridiagonal { diagonal, coupling }
}

/// Updates the leading `columns` of a trailing submatrix, from the diagonal down. Returns the product
/// of those entries and their mirror images with `vector`.
fn update_and_multiply<'a>(
    columns: impl Iterator<Item = &'a mut [f64]>,
    v: &[f64],
    w: &[f64],
    vector: &[f64],
) -> Vec<f64> {
    let mut product = vec![0.0; vector.len()];
    vectorized!(simd => for (index, column) in columns.enumerate() {
        let diagonal_index = column.len() - vector.len() + index;
        let column = &mut column[diagonal_index..];
        subtract_update(column, &v[index..], &w[index..]);
        product[index] += dot(simd, column, &vector[index..]);
        let factor = vector[index];
        product[index + 1..].iter_mut().zip(&column[1..]).for_each(|(sum, entry)| *sum += entry * factor);
    });
    product
}

/// Subtracts the first column of `v wᵀ + w vᵀ`.
#[inline(always)]
fn subtract_update(column: &mut [f64], v: &[f64], w: &[f64]) {
    let (v_factor, w_factor) = (w[0], v[0]);
    column
        .iter_mut()
        .zip(v.iter().zip(w))
        .for_each(|(slot, (v, w))| *slot -= v * v_factor + w * w_factor);
}

/// Replaces `column` by the vector that reflects it onto its first axis, and returns its image there.
fn convert_to_reflector(column: &mut [f64]) -> f64 {
    let norm = column.iter().map(|x| x * x).sum::<f64>().sqrt();
    if norm < MIN_NORM {
        column.fill(0.0);
        return 0.0;
    }
    let image = -norm.copysign(column[0]);
    column[0] -= image;
    let scale = (norm * column[0].abs()).sqrt().recip();
    column.iter_mut().for_each(|x| *x *= scale);
    image
}

/// Leaves the eigenvalues in the diagonal.
fn diagonalize(Tridiagonal { diagonal, coupling }: &mut Tridiagonal) -> Result<Vec<Sweep>> {
    let (order, mut sweeps) = (diagonal.len(), Vec::new());
    let tolerance =
        f64::EPSILON * diagonal.iter().chain(&*coupling).fold(0.0, |max, x| x.abs().max(max));
    for start in 0..order {
        while let Some(len) =
            coupling[start..].iter().position(|x| x.abs() <= tolerance).filter(|&len| len > 0)
        {
            if sweeps.len() == MAX_SWEEPS_PER_VALUE * order {
                return Err(Error::NoConvergence { iterations: sweeps.len() });
            }
            let end = start + len;
            sweeps.push(Sweep {
                end,
                rotations: chase_bulge(&mut diagonal[start..=end], &mut coupling[start..=end]),
            });
        }
    }
    Ok(sweeps)
}

/// One QL step with Wilkinson's shift, on a block that is coupled to nothing after it.
fn chase_bulge(diagonal: &mut [f64], coupling: &mut [f64]) -> Vec<[f64; 2]> {
    let last = diagonal.len() - 1;
    let ratio = (diagonal[1] - diagonal[0]) / (2.0 * coupling[0]);
    let shift = diagonal[0] - coupling[0] / (ratio + ratio.hypot(1.0).copysign(ratio));
    // The rotation turns `(pivot, bulge)` onto the pivot's axis.
    let (mut pivot, mut correction, [mut cosine, mut sine]) =
        (diagonal[last] - shift, 0.0, [1.0, 1.0]);
    let mut rotations = Vec::with_capacity(last);
    for index in (0..last).rev() {
        let (bulge, entry) = (sine * coupling[index], cosine * coupling[index]);
        let radius = f64::hypot(bulge, pivot);
        coupling[index + 1] = radius;
        [cosine, sine] = if radius > 0.0 { [pivot / radius, bulge / radius] } else { [1.0, 0.0] };
        let lower = diagonal[index + 1] - correction;
        let term = (diagonal[index] - lower) * sine + 2.0 * cosine * entry;
        correction = sine * term;
        diagonal[index + 1] = lower + correction;
        pivot = cosine * term - entry;
        rotations.push([cosine, sine]);
    }
    diagonal[0] -= correction;
    (coupling[0], coupling[last]) = (pivot, 0.0);
    rotations
}

#[inline(always)]
fn rotate_strip(strip: &mut [StripRow], Sweep { end, rotations }: &Sweep) {
    let rows = &mut strip[end - rotations.len()..=*end];
    let mut carried = rows[0];
    for (index, &[cosine, sine]) in rotations.iter().rev().enumerate() {
        let (next, mut rotated) = (rows[index + 1], [0.0; STRIP_LEN]);
        for lane in 0..STRIP_LEN {
            rotated[lane] = cosine * carried[lane] + sine * next[lane];
            carried[lane] = cosine * next[lane] - sine * carried[lane];
        }
        rows[index] = rotated;
    }
    rows[rotations.len()] = carried;
}

#[inline(always)]
fn reflect_strip(rows: &mut [StripRow], reflector: &[f64]) {
    let mut products = [0.0; STRIP_LEN];
    for (row, component) in rows.iter().zip(reflector) {
        for lane in 0..STRIP_LEN {
            products[lane] += component * row[lane];
        }
    }
    for (row, component) in rows.iter_mut().zip(reflector) {
        for lane in 0..STRIP_LEN {
            row[lane] -= component * products[lane];
        }
    }
}
