//! Clusters the sampled rows in each bin of a cover.

use isofold_core::Norm;
use rayon::prelude::*;

use super::clustering::{CoverClustering, NOISE, count_labels};
use super::cover::Cover;
use super::cut::{cut_at_first_gap, cut_to_count, intersect_cuts};
use super::dbscan::Dbscan;
use super::linkage::{self, Merge};
use super::neighborhoods::Neighborhoods;
use super::params::{Clusters, DEFAULT_MIN_SAMPLES, MapperParams};
use super::sample::Sample;
use super::subdivision::{count_ward_clusters, may_subdivide};
use crate::error::Result;
use crate::progress::ProgressTracker;

/// By default, DBSCAN's radius is at least the neighborhood radius of this fraction of the rows.
const DEFAULT_EPS_QUANTILE: f64 = 0.95;

/// The sampled rows in one bin.
pub struct Bin {
    /// Indices into the sample, ascending.
    pub members: Vec<u32>,
    /// The microcluster of each member. An empty bin has one too, for its unsampled rows.
    pub microclusters: Vec<u32>,
}

/// The clusterings of one bin. Those that no setting needs are empty.
#[derive(Default)]
struct Dendrogram {
    ward_merges: Vec<Merge>,
    gap_labels: Vec<u32>,
    dbscan_labels: Vec<u32>,
}

/// Clusters the bins of a sample at each of `settings`.
pub struct BinClusterer<'a> {
    sample: &'a Sample,
    norm: Norm,
    settings: &'a [Clusters],
    neighborhoods: Neighborhoods<'a>,
    /// The intrinsic dimension, or 0 unless `settings` has [`Clusters::Auto`].
    dimension: f64,
    pub dbscan: Option<Dbscan>,
}

impl<'a> BinClusterer<'a> {
    pub fn new(sample: &'a Sample, params: &MapperParams, settings: &'a [Clusters]) -> Self {
        let (metric, norm) = (params.metric, params.metric.norm());
        let neighborhoods = Neighborhoods::new(&sample.distances, norm);
        // Tied distances inflate the estimate.
        let dimension = match settings.contains(&Clusters::Auto) {
            true => neighborhoods.estimate_dimension().min(sample.points.width() as f64),
            false => 0.0,
        };
        let dbscan = settings.contains(&Clusters::Dbscan).then(|| {
            let reduced_eps = match params.eps {
                Some(eps) => metric.distance_to_reduced((eps / sample.scaler.unit) as f32),
                None => neighborhoods.estimate_reduced_radius(DEFAULT_EPS_QUANTILE),
            };
            let min_samples = params.min_samples.unwrap_or(DEFAULT_MIN_SAMPLES);
            Dbscan { reduced_eps: reduced_eps.min(f32::MAX), min_samples }
        });
        Self { sample, norm, settings, neighborhoods, dimension, dbscan }
    }

    /// Clusters each bin of `cover`. The clustering's `rows` and `memberships` are left empty.
    pub fn cluster_cover(
        &self,
        cover: &Cover,
        progress: &ProgressTracker,
    ) -> Result<(CoverClustering, Vec<Bin>)> {
        let members = cover.group_by_bin(&self.sample.row_indices);
        let dendrograms = self.build_dendrograms(&members, progress)?;
        let gap_labels: Vec<_> = dendrograms.iter().map(|bin| &bin.gap_labels[..]).collect();
        let ward_counts = count_ward_clusters(&gap_labels, self.dimension);
        let mut clustering = CoverClustering {
            bin_counts: cover.bin_counts().collect(),
            intervals: cover.intervals(),
            is_subdivided: ward_counts.iter().any(|&count| count > 1),
            cuts: vec![Vec::new(); self.settings.len()],
            ..CoverClustering::default()
        };
        let mut label_offsets = vec![0; self.settings.len()];
        let mut bins = Vec::new();
        for (bin, (members, dendrogram)) in (0..).zip(members.into_iter().zip(dendrograms)) {
            let Dendrogram { ward_merges, gap_labels, dbscan_labels } = dendrogram;
            let ward_count = ward_counts[bin as usize];
            let cut_dendrogram = |setting: &Clusters| match *setting {
                Clusters::Dbscan if members.is_empty() => vec![NOISE],
                _ if members.is_empty() => vec![0],
                Clusters::Auto if ward_count == 1 => gap_labels.clone(),
                Clusters::Auto => {
                    intersect_cuts(&gap_labels, &cut_to_count(&ward_merges, ward_count))
                }
                Clusters::Dbscan => dbscan_labels.clone(),
                Clusters::Ward(count) => cut_to_count(&ward_merges, count),
            };
            let cuts: Vec<_> = self.settings.iter().map(cut_dendrogram).collect();
            let microclusters = clustering.add_microclusters(bin, &cuts, &label_offsets);
            bins.push(Bin { members, microclusters });
            for (offset, cut) in label_offsets.iter_mut().zip(&cuts) {
                *offset += count_labels(cut);
            }
        }
        Ok((clustering, bins))
    }

    /// Bounds memory by working in batches whose square matrices total at most the whole sample's.
    fn build_dendrograms(
        &self,
        mut bins: &[Vec<u32>],
        progress: &ProgressTracker,
    ) -> Result<Vec<Dendrogram>> {
        let mut dendrograms = Vec::with_capacity(bins.len());
        while !bins.is_empty() {
            let reserve = |capacity: &mut usize, members: &Vec<u32>| {
                capacity.checked_sub(members.len().pow(2)).map(|remaining| *capacity = remaining)
            };
            let batch_size =
                bins.iter().scan(self.sample.row_indices.len().pow(2), reserve).count();
            let batch = bins.split_off(..batch_size).expect("batch_size is at most bins.len()");
            let build = |members: &Vec<u32>| {
                progress.advance(1).and_then(|()| self.build_dendrogram(members))
            };
            dendrograms
                .extend(batch.par_iter().with_max_len(1).map(build).collect::<Result<Vec<_>>>()?);
        }
        Ok(dendrograms)
    }

    fn build_dendrogram(&self, members: &[u32]) -> Result<Dendrogram> {
        let mut dendrogram = Dendrogram::default();
        if members.is_empty() {
            return Ok(dendrogram);
        }
        let distances = self.sample.distances.extract_square(members)?;
        if self.settings.contains(&Clusters::Auto) {
            let (merges, diameter) = linkage::compute_single_linkage(&distances, self.norm);
            let get_radius = |row: u32| self.neighborhoods.get_radius(members[row as usize]);
            dendrogram.gap_labels = cut_at_first_gap(&merges, diameter, get_radius);
        }
        if let Some(dbscan) = self.dbscan {
            dendrogram.dbscan_labels = dbscan.label_rows(&distances);
        }
        let has_ward = self.settings.iter().any(|setting| matches!(setting, Clusters::Ward(_)));
        if has_ward || may_subdivide(self.dimension) {
            dendrogram.ward_merges = linkage::compute_ward_linkage(distances, self.norm);
        }
        Ok(dendrogram)
    }
}
