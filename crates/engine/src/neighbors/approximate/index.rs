//! The data of the approximate index, and its sections.

use isofold_core::Norm;
use rayon::prelude::*;

use super::codes::Codes;
use super::encoder::Encoder;
use super::refine::{NeighborGraph, OUT_DEGREE};
use super::scan::PackedCodes;
use crate::data::Matrix;
use crate::error::Result;
use crate::neighbors::counting_sort::sort_by_keys;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};
use crate::simd::Scalar;

/// How much work a query does.
#[derive(Clone, Copy, Debug, Default)]
pub struct SearchEffort {
    /// The limit on the inverted lists that are scanned.
    pub max_probe_count: usize,
    /// The limit on a scanned list's [`compute_probe_cost`].
    pub max_probe_cost: f32,
    /// The candidates that are expanded through the graph.
    pub beam_width: usize,
    /// The candidates beyond the requested neighbors whose exact distances are computed.
    pub extra_rerank_count: usize,
}

/// The list at `rank`, from 0, by the squared `distance` of its centroid is the less promising the
/// higher this is. The relative gap to the `nearest` centroid lets a query deep inside a cluster scan
/// fewer lists than one between clusters, which saves a fifth to a third of the rows.
pub fn compute_probe_cost(rank: usize, distance: f32, nearest: f32) -> f32 {
    ((rank + 1) as f32 * (distance - nearest) / nearest.max(f32::MIN_POSITIVE)).min(f32::MAX)
}

/// Its vertices are all the training rows, ordered by inverted list.
pub struct ApproximateIndex<T> {
    pub(super) norm: Norm,
    pub(super) encoder: Encoder<T>,
    /// In the space of the codes.
    centroids: Matrix<T>,
    /// The inverted list of each row.
    assignments: Vec<u32>,
    pub(super) centroid_codes: PackedCodes,
    pub(super) lists: Vec<PackedCodes>,
    /// The row of each vertex.
    pub member_rows: Vec<u32>,
    /// The code of each vertex.
    pub(super) codes: Codes,
    /// `None` if scanning alone reaches the target recall cheaply.
    pub(super) graph: Option<NeighborGraph>,
    pub(super) effort: SearchEffort,
}

/// Encodes `centroids` for [`PackedCodes::find_nearest`].
pub fn pack_centroids<T: Scalar>(centroids: &Matrix<T>) -> Result<PackedCodes> {
    Ok(PackedCodes::new(
        &Codes::new(centroids, &centroids.row_indices())?,
        0..centroids.len() as u32,
    ))
}

impl<T: Scalar> ApproximateIndex<T> {
    /// An index with no graph and no effort yet.
    pub(super) fn new(
        norm: Norm,
        encoder: Encoder<T>,
        centroids: Matrix<T>,
        assignments: Vec<u32>,
        encode: impl FnOnce(&Encoder<T>, &[u32]) -> Result<Codes>,
    ) -> Result<Self> {
        let member_rows = sort_by_keys(
            &Vec::from_iter(0..assignments.len() as u32),
            &assignments,
            centroids.len(),
        );
        let codes = encode(&encoder, &member_rows)?;
        let find_start =
            |list| member_rows.partition_point(|&row| assignments[row as usize] < list) as u32;
        let lists = (0..centroids.len() as u32)
            .into_par_iter()
            .map(|list| PackedCodes::new(&codes, find_start(list)..find_start(list + 1)))
            .collect();
        let centroid_codes = pack_centroids(&centroids)?;
        Ok(Self {
            norm,
            encoder,
            centroids,
            assignments,
            centroid_codes,
            lists,
            member_rows,
            codes,
            graph: None,
            effort: SearchEffort::default(),
        })
    }

    /// The inverted list that holds `vertex`.
    pub(super) fn get_list(&self, vertex: u32) -> u32 {
        self.assignments[self.member_rows[vertex as usize] as usize]
    }

    pub fn memory_bytes(&self) -> usize {
        self.codes.memory_bytes()
            + self.encoder.memory_bytes()
            + self.lists.iter().map(PackedCodes::memory_bytes).sum::<usize>()
            + self.graph.as_ref().map_or(0, NeighborGraph::memory_bytes)
            + size_of_val(self.centroids.values())
            + 2 * size_of_val(&self.member_rows[..])
    }

    pub fn write_sections<'a>(&'a self, writer: &mut SectionWriter<'a>) {
        let SearchEffort { max_probe_count, max_probe_cost, beam_width, extra_rerank_count } =
            self.effort;
        writer.write_scalars(
            tag::SEARCH_EFFORT,
            &[max_probe_count, beam_width, extra_rerank_count].map(|count| count as f64),
        );
        writer.write_scalars(tag::SEARCH_EFFORT, &[max_probe_cost.into()]);
        self.encoder.write_sections(writer);
        writer.write(tag::CENTROIDS, self.centroids.values());
        writer.write(tag::LIST_ASSIGNMENTS, &self.assignments);
        writer.write_indices(
            tag::NEIGHBOR_GRAPH,
            self.graph.iter().flat_map(NeighborGraph::iter_outgoing).collect(),
        );
    }

    pub fn read_sections(reader: &SectionReader, points: &Matrix<T>, norm: Norm) -> Result<Self> {
        let encoder = Encoder::read_sections(reader, points.width())?;
        let (row_count, feature_count) = (points.len(), encoder.output_len());
        let centroids: &[T] = reader.read_finite(tag::CENTROIDS, None)?;
        let list_count = centroids.len() / feature_count;
        let is_valid = centroids.len().is_multiple_of(feature_count) && list_count <= row_count;
        let centroids = require_section(
            tag::CENTROIDS,
            is_valid.then(|| Matrix::from_vec(centroids.to_vec(), feature_count)),
        )?;
        let assignments = reader.read_checked(tag::LIST_ASSIGNMENTS, |lists: &[u32]| {
            lists.len() == row_count && lists.iter().all(|&list| (list as usize) < list_count)
        })?;
        let outgoing = reader.read_checked(tag::NEIGHBOR_GRAPH, |targets: &[u32]| {
            [0, row_count * OUT_DEGREE].contains(&targets.len())
                && targets.iter().all(|&target| (target as usize) < row_count)
        })?;
        let counts = reader.read_checked(tag::SEARCH_EFFORT, |counts: &[f64]| {
            counts.len() == 4
                && counts[0] >= 1.0
                && counts[3] >= 0.0
                && counts[..3].iter().all(|count| (0.0..=row_count as f64).contains(count))
        })?;
        let [max_probe_count, beam_width, extra_rerank_count] =
            [0, 1, 2].map(|index| counts[index] as usize);
        let max_probe_cost = counts[3] as f32;
        Ok(Self {
            graph: (!outgoing.is_empty())
                .then(|| NeighborGraph::new(&Matrix::from_vec(outgoing.to_vec(), OUT_DEGREE))),
            effort: SearchEffort {
                max_probe_count,
                max_probe_cost,
                beam_width,
                extra_rerank_count,
            },
            ..Self::new(norm, encoder, centroids, assignments.to_vec(), |encoder, rows| {
                encoder.encode(points, rows)
            })?
        })
    }
}
