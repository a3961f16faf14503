//! The data of the inverted-file index, and its construction.
//!
//! A coarse quantizer assigns each sketch to the inverted list of its nearest centroid. A query
//! scans its own list, then every list whose Voronoi boundary is within its search radius. A scan
//! scores integer codes for a batch of queries as a matrix product, and computes exact distances
//! only for the candidates that the scores cannot prune.

use std::ops::Range;
use std::sync::Arc;

use isofold_core::Norm;
use rayon::prelude::*;

use super::assign::{assign_to_centroids, cluster_sketches};
use super::quantizer::ScalarQuantizer;
use super::sketch::{SketchData, SketchProjector, compute_rounding_bound};
use crate::data::Matrix;
use crate::error::Result;
use crate::neighbors::counting_sort::sort_by_keys;
use crate::neighbors::kmeans;
use crate::neighbors::principal_axes::compute_principal_axes;
use crate::random::sample_indices;
use crate::sections::{SEARCH_HEADER_LEN, SectionReader, SectionWriter, require_section, tag};
use crate::simd::{PackedMatrix, Scalar, reduced_distance, vectorized};

/// Keeps rounding error from pruning a neighbor at exactly the search radius.
const EXACT_MARGIN: f64 = 1.0001;
/// Sketches that explain less of the variance prune too few candidates to repay their cost, and more
/// only lengthens the codes.
const VARIANCE_FRACTIONS: Range<f64> = 0.55..0.93;
/// The quantizer clamps values out of range, so a small subsample suffices to set its scale.
const QUANTIZER_SAMPLE_COUNT: usize = 256;

/// Trades recall for speed: smaller factors prune more.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PruningFactors {
    /// A list is scanned if its Voronoi boundary is within this multiple of the search radius.
    pub boundary: f64,
    /// A candidate is refined if its sketch distance is within this multiple of the search radius.
    /// Unused where [`quantizes_rows`] holds.
    pub sketch_distance: f64,
    /// The assumed cosine between the residuals of two rows. 1 gives a true lower bound.
    pub residual_cosine: f64,
}

impl PruningFactors {
    /// The factors that prune no true neighbor: the maximum ratio of a Euclidean distance to the
    /// distance in `norm`.
    pub fn exact(norm: Norm, feature_count: usize) -> Self {
        let exponent = match norm {
            Norm::Euclidean | Norm::Manhattan => 0.0,
            Norm::Chebyshev => 0.5,
            Norm::Minkowski(p) => (0.5 - p.recip()).max(0.0),
        };
        let ratio = (feature_count as f64).powf(exponent) * EXACT_MARGIN;
        Self { boundary: ratio, sketch_distance: ratio, residual_cosine: 1.0 }
    }
}

/// The trained parameters, which determine the results of an approximate search.
pub struct IvfParams<T> {
    /// Row-major, shape (axis_count, feature_count). Empty if rows are not projected.
    pub axes: Vec<T>,
    /// Row-major, shape (centroid_count, sketch_len).
    pub centroids: Vec<T>,
    pub pruning: PruningFactors,
}

impl<T: Scalar> IvfParams<T> {
    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        let PruningFactors { boundary, sketch_distance, residual_cosine } = self.pruning;
        writer.write_scalars(tag::SEARCH, &[boundary, sketch_distance, residual_cosine]);
        writer.write(tag::SKETCH_AXES, &self.axes);
        writer.write(tag::CENTROIDS, &self.centroids);
    }

    /// Returns `None` if the saved index over `points` was not an inverted file.
    pub fn read_sections(reader: &SectionReader, points: &Matrix<T>) -> Result<Option<Self>> {
        let pruning = match *reader.read_checked(tag::SEARCH, |_: &[f64]| true)? {
            ref values if values.len() == SEARCH_HEADER_LEN => return Ok(None),
            [_, _, _, boundary, sketch_distance, residual_cosine] => {
                PruningFactors { boundary, sketch_distance, residual_cosine }
            }
            _ => return require_section(tag::SEARCH, None),
        };
        let axes = reader.read_finite(tag::SKETCH_AXES, None)?.to_vec();
        let centroids = reader.read_finite(tag::CENTROIDS, None)?.to_vec();
        let params = Self { axes, centroids, pruning };
        require_section(tag::CENTROIDS, params.is_valid_for(points).then_some(params)).map(Some)
    }

    /// Whether the shapes of the axes and centroids are consistent with `points`.
    pub fn is_valid_for(&self, points: &Matrix<T>) -> bool {
        let feature_count = points.width();
        let sketch_len =
            if self.axes.is_empty() { feature_count } else { self.axes.len() / feature_count + 1 };
        self.axes.len().is_multiple_of(feature_count)
            && self.centroids.len().is_multiple_of(sketch_len)
            && (1..=kmeans::get_max_centroid_count(points.len()))
                .contains(&(self.centroids.len() / sketch_len))
    }
}

/// Whether codes quantize whole rows, because sketches bound `norm` too loosely.
pub fn quantizes_rows(norm: Norm) -> bool {
    matches!(norm, Norm::Manhattan | Norm::Chebyshev)
}

pub struct InvertedList {
    /// A range of [`IvfIndex::member_rows`].
    pub members: Range<usize>,
    pub codes: PackedMatrix<i32>,
}

pub struct IvfIndex<T> {
    pub params: IvfParams<T>,
    pub norm: Norm,
    feature_count: usize,
    pub projector: SketchProjector<T>,
    pub centroids: PackedMatrix<T>,
    /// `0.5 / distance` between centroids, shape (centroid_count, centroid_count).
    half_inverse_distances: Matrix<T>,
    /// The squared norm of each centroid, times the rounding bound.
    centroid_errors: Vec<T>,
    pub lists: Vec<InvertedList>,
    /// The row indices of the members, grouped by inverted list.
    pub member_rows: Vec<u32>,
    pub quantizer: ScalarQuantizer,
    /// Present in a newly trained index, whose first queries are its own members.
    pub member_cache: Option<MemberCache<T>>,
}

/// The sketches and list assignments of the members, in input order.
pub struct MemberCache<T> {
    pub rows: Vec<u32>,
    pub sketch_data: Arc<SketchData<T>>,
    pub assignments: Vec<u32>,
}

impl<T: Scalar> IvfIndex<T> {
    /// Indexes the rows of `points` at `members`. Trains exact parameters if `params` is `None`.
    pub fn new(
        points: &Matrix<T>,
        members: Vec<u32>,
        norm: Norm,
        params: Option<IvfParams<T>>,
    ) -> Result<Self> {
        let is_new = params.is_none();
        let mut params = params.unwrap_or_else(|| IvfParams {
            axes: compute_principal_axes(points, &members, VARIANCE_FRACTIONS),
            centroids: Vec::new(),
            pruning: PruningFactors::exact(norm, points.width()),
        });
        let projector = SketchProjector::new(&params.axes, points.width());
        let sketches = projector.project(points, &members)?;
        if params.centroids.is_empty() {
            params.centroids = cluster_sketches(&sketches)?;
        }
        let sketch_len = sketches.sketch_len();
        let centroid_rows: Vec<_> = params.centroids.chunks(sketch_len).collect();
        let centroids = PackedMatrix::distances_to(sketch_len, centroid_rows.iter().copied());
        let compute_squared_distance =
            |a, b| vectorized!(simd => reduced_distance(simd, Norm::Euclidean, a, b));
        let half_inverse_distances =
            Matrix::from_fn(centroid_rows.len(), centroid_rows.len(), |assignment, row| {
                for (slot, other) in row.iter_mut().zip(&centroid_rows) {
                    *slot = T::from_f64(0.5)
                        / compute_squared_distance(centroid_rows[assignment], other)
                            .sqrt()
                            .max(T::min_positive_value());
                }
            })?;
        let rounding_bound = compute_rounding_bound::<T>(points.width());
        let centroid_errors = centroid_rows
            .iter()
            .map(|centroid| centroid.iter().map(|&x| x * x).sum::<T>() * rounding_bound);

        let assignments = assign_to_centroids(&centroids, &sketches, &sketches.indices());
        let sorted_indices = sort_by_keys(&sketches.indices(), &assignments, centroid_rows.len());
        let find_offset = |list| {
            sorted_indices.partition_point(|&index| (assignments[index as usize] as usize) < list)
        };
        let (code_norm, dimension) = if quantizes_rows(norm) {
            (norm, points.width())
        } else {
            (Norm::Euclidean, sketch_len)
        };
        let get_vector =
            |index| if quantizes_rows(norm) { sketches.row(index) } else { sketches.get(index) };
        let subsample =
            sample_indices(members.len(), QUANTIZER_SAMPLE_COUNT, 0, "grid").into_iter();
        let quantizer = ScalarQuantizer::train(code_norm, dimension, subsample.map(get_vector));
        let lists = (0..centroid_rows.len()).into_par_iter().map(|list| {
            let members = find_offset(list)..find_offset(list + 1);
            let codes = quantizer
                .pack(sorted_indices[members.clone()].iter().map(|&index| get_vector(index)));
            InvertedList { members, codes }
        });
        let (lists, centroid_errors) = (lists.collect(), centroid_errors.collect());
        let member_rows = sorted_indices.iter().map(|&index| members[index as usize]).collect();
        let sketch_data = sketches.data;
        let member_cache =
            is_new.then_some(MemberCache { rows: members, sketch_data, assignments });
        Ok(Self {
            member_cache,
            feature_count: points.width(),
            params,
            norm,
            projector,
            centroids,
            half_inverse_distances,
            centroid_errors,
            lists,
            member_rows,
            quantizer,
        })
    }

    /// The pruning factors with which a search is exact.
    pub fn get_exact_factors(&self) -> PruningFactors {
        PruningFactors::exact(self.norm, self.feature_count)
    }

    pub fn memory_bytes(&self) -> usize {
        let code_bytes: usize = self.lists.iter().map(|list| list.codes.memory_bytes()).sum();
        code_bytes
            + self.member_cache.as_ref().map_or(0, |cache| cache.sketch_data.memory_bytes())
            + 8 * self.member_rows.len() * size_of::<T>()
    }

    /// Converts a query's squared `distances` to the centroids, in place, into lower bounds on its
    /// distances to their Voronoi regions. `assignment` is its nearest centroid.
    #[inline(always)]
    pub fn compute_boundary_distances(
        &self,
        assignment: u32,
        squared_norm: T,
        distances: &mut [T],
    ) {
        let assigned_bound =
            distances[assignment as usize] + self.centroid_errors[assignment as usize];
        let assigned_bound = assigned_bound
            + squared_norm
                * T::from_f64(4.0)
                * compute_rounding_bound::<T>(self.projector.feature_count());
        let others = self.half_inverse_distances.row(assignment).iter().zip(&self.centroid_errors);
        for (distance, (&scale, &error)) in distances.iter_mut().zip(others) {
            *distance = (*distance - error - assigned_bound) * scale;
        }
    }
}
