//! Assigns each row, in each of its bins, to the microcluster of the nearest sampled row there.

use std::collections::HashMap;

use rayon::prelude::*;

use super::bin_clusterer::Bin;
use super::clustering::CoverClustering;
use super::cover::Cover;
use super::sample::Sample;
use super::scan::scan_scaled;
use crate::data::RowSource;
use crate::data::{Matrix, Queries};
use crate::distances::DistanceSource;
use crate::error::Result;
use crate::neighbors::{NeighborIndex, NeighborQuery};
use crate::progress::ProgressTracker;
use crate::progress::Stage;
use crate::simd::{reduced_distance, vectorized};

/// One search for this many neighbors serves every bin of every cover: the first candidate in a
/// bin is the nearest row there. Only a bin that contains no candidate is scanned.
const CANDIDATE_COUNT: usize = 8;
/// Enough rows to amortize the scheduling and the allocation of a task.
const ROWS_PER_TASK: usize = 512;

#[derive(Clone)]
struct Assignment {
    bin: usize,
    microcluster: u32,
}

/// Fills in the `rows` and `memberships` of one clustering.
pub struct Assigner<'a> {
    cover: Cover<'a>,
    bins: Vec<Bin>,
    /// For each sampled row, one entry per bin that contains it.
    assignments: Vec<Vec<Assignment>>,
    membership_indices: HashMap<Vec<u32>, u32>,
    clustering: CoverClustering,
}

/// Consecutive input rows. `nearest` holds their scaled values and their nearest sampled rows,
/// or `None` if every row is sampled.
struct Chunk<'a> {
    first_row: usize,
    len: usize,
    nearest: Option<(&'a Matrix<f32>, &'a [[u32; CANDIDATE_COUNT]])>,
}

pub fn assign_rows(
    source: &dyn RowSource,
    sample: &Sample,
    mut assigners: Vec<Assigner>,
    progress: &ProgressTracker,
) -> Result<Vec<CoverClustering>> {
    let mut assign_chunk = |chunk: Chunk| {
        assigners.par_iter_mut().for_each(|assigner| assigner.assign_chunk(&chunk, sample))
    };
    if sample.row_indices.len() == source.row_count() {
        assign_chunk(Chunk { first_row: 0, len: source.row_count(), nearest: None });
    } else {
        progress.begin(Stage::Transform, Some(source.row_count()));
        let index = NeighborIndex::new(sample.distance_source(), sample.points.row_indices())?;
        scan_scaled(source, &sample.scaler, |first_row, points| {
            let mut nearest = find_candidates(&index, sample, points, progress)?;
            // A sampled row stays in its own clusters, even if it has a duplicate in others.
            let start = sample.row_indices.partition_point(|&row| (row as usize) < first_row);
            for (sample_index, &row) in (start as u32..).zip(&sample.row_indices[start..]) {
                let Some(candidates) = nearest.get_mut(row as usize - first_row) else { break };
                candidates[0] = sample_index;
            }
            assign_chunk(Chunk { first_row, len: points.len(), nearest: Some((points, &nearest)) });
            Ok(())
        })?;
    }
    Ok(assigners.into_iter().map(|assigner| assigner.clustering).collect())
}

fn find_candidates(
    index: &NeighborIndex<f32>,
    sample: &Sample,
    points: &Matrix<f32>,
    progress: &ProgressTracker,
) -> Result<Vec<[u32; CANDIDATE_COUNT]>> {
    let queries = Queries { matrix: points, indices: &points.row_indices() };
    let blocks = index.search(
        sample.distance_source(),
        queries,
        NeighborQuery::Knn(CANDIDATE_COUNT),
        |rows, lists| {
            progress.advance(rows.len())?;
            let padded = lists
                .iter()
                .map(|list| std::array::from_fn(|rank| list[rank.min(list.len() - 1)].row));
            Ok(rows.iter().copied().zip(padded).collect::<Vec<_>>())
        },
    )?;
    let mut nearest = vec![[0; CANDIDATE_COUNT]; points.len()];
    blocks.into_iter().flatten().for_each(|(row, candidates)| nearest[row as usize] = candidates);
    Ok(nearest)
}

impl<'a> Assigner<'a> {
    pub fn new(
        cover: Cover<'a>,
        mut clustering: CoverClustering,
        bins: Vec<Bin>,
        sample_count: usize,
        row_count: usize,
    ) -> Self {
        let mut assignments = vec![Vec::new(); sample_count];
        for (bin_index, bin) in bins.iter().enumerate() {
            for (&member, &microcluster) in bin.members.iter().zip(&bin.microclusters) {
                assignments[member as usize].push(Assignment { bin: bin_index, microcluster });
            }
        }
        clustering.rows.reserve_exact(row_count);
        Self { cover, bins, assignments, membership_indices: HashMap::new(), clustering }
    }

    fn assign_chunk(&mut self, chunk: &Chunk, sample: &Sample) {
        const ROW_SEPARATOR: u32 = u32::MAX;
        let tasks = (0..chunk.len).into_par_iter().step_by(ROWS_PER_TASK).map(|start| {
            let mut microclusters = Vec::new();
            for row in start..chunk.len.min(start + ROWS_PER_TASK) {
                let bins = self.cover.find_bins(chunk.first_row + row);
                microclusters
                    .extend(bins.map(|bin| self.find_microcluster(chunk, row, bin, sample)));
                microclusters.push(ROW_SEPARATOR);
            }
            microclusters
        });
        for task in tasks.collect::<Vec<_>>() {
            for microclusters in
                task[..task.len() - 1].split(|&microcluster| microcluster == ROW_SEPARATOR)
            {
                let membership =
                    self.membership_indices.get(microclusters).copied().unwrap_or_else(|| {
                        self.clustering.memberships.push(microclusters.into());
                        let next = self.membership_indices.len() as u32;
                        *self.membership_indices.entry(microclusters.into()).or_insert(next)
                    });
                self.clustering.rows.push(membership);
            }
        }
    }

    fn find_microcluster(&self, chunk: &Chunk, row: usize, bin: usize, sample: &Sample) -> u32 {
        let find_in_bin = |&member: &u32| {
            self.assignments[member as usize]
                .iter()
                .find(|entry| entry.bin == bin)
                .map(|entry| entry.microcluster)
        };
        let Some((points, nearest)) = chunk.nearest else {
            return find_in_bin(&(row as u32)).expect("a sampled row is a member of its bins");
        };
        nearest[row].iter().find_map(find_in_bin).unwrap_or_else(|| {
            let (Bin { members, microclusters }, point) = (&self.bins[bin], points.row(row as u32));
            let (source, mut best) = (sample.distance_source(), (f32::INFINITY, microclusters[0]));
            let (is_dense, norm) =
                (matches!(source, DistanceSource::Dense { .. }), source.metric().norm());
            vectorized!(simd => for (&member, &microcluster) in members.iter().zip(microclusters) {
                let distance = match is_dense {
                    true => reduced_distance(simd, norm, point, sample.points.row(member)),
                    false => source.compute_reduced(point, member),
                };
                best = if distance < best.0 { (distance, microcluster) } else { best };
            });
            best.1
        })
    }
}
