//! The result of a Mapper fit.

use super::clustering::{CoverClustering, MapperGraph, NOISE};
use super::params::{Clusters, MapperParams};

/// The graphs of one input, for one or more bin counts and cluster settings.
#[derive(Clone, Debug, PartialEq)]
pub struct MapperResult {
    /// The requested parameters, with one of `bins` and of `overlap` for each lens.
    pub params: MapperParams,
    /// Lens values of shape `(lens_count, row_count)`.
    pub lenses: Vec<Vec<f64>>,
    /// The radius of the density lens, if there is one, in the units of the distances.
    pub lens_radius: Option<f64>,
    /// The radius of DBSCAN, if it was requested, in the units of the distances.
    pub eps: Option<f64>,
    /// The number of rows that were clustered.
    pub sample_count: usize,
    /// One clustering per bin count, ascending.
    pub clusterings: Vec<CoverClustering>,
    /// The settings for which each clustering has a cut, ascending.
    pub clusters: Vec<Clusters>,
}

impl MapperResult {
    /// The indices of the requested parameters in `clusterings` and in `clusters`.
    pub fn selected_indices(&self) -> (usize, usize) {
        (
            self.clusterings.partition_point(|clustering| clustering.bin_counts < self.params.bins),
            self.clusters.partition_point(|&clusters| clusters < self.params.clusters),
        )
    }

    /// The clustering with the requested bin count.
    pub fn clustering(&self) -> &CoverClustering {
        &self.clusterings[self.selected_indices().0]
    }

    /// The graph for the requested parameters.
    pub fn graph(&self) -> MapperGraph {
        self.clustering().build_graph(self.selected_indices().1)
    }

    /// Whether [`Clusters::Auto`] was requested, and subdivided any bin by Ward linkage.
    pub fn is_subdivided(&self) -> bool {
        self.params.clusters == Clusters::Auto && self.clustering().is_subdivided
    }

    /// Counts the rows that are in no node, because DBSCAN labels them noise in all their bins.
    pub fn count_noise_rows(&self) -> usize {
        let clustering = self.clustering();
        let cut = &clustering.cuts[self.selected_indices().1];
        let is_noise = |&&membership: &&u32| {
            let microclusters = &clustering.memberships[membership as usize];
            microclusters.iter().all(|&microcluster| cut[microcluster as usize] == NOISE)
        };
        clustering.rows.iter().filter(is_noise).count()
    }
}
