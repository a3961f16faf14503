//! The clusters of one cover at every requested setting, and their graphs.

use std::collections::HashMap;

/// The cluster label of rows that DBSCAN leaves in no cluster.
pub const NOISE: u32 = u32::MAX;

/// The graphs of one cover for several [`Clusters`](super::Clusters) settings, in compact form.
///
/// A *microcluster* is a set of rows in one bin that no setting separates. A *membership* lists a
/// row's microclusters, one per bin that contains it. Nodes are unions of microclusters, and
/// memberships determine the edges.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CoverClustering {
    /// The number of bins of each lens.
    pub bin_counts: Vec<usize>,
    /// The bounds of each bin of each lens. The last lens varies fastest in a bin index.
    pub intervals: Vec<Vec<[f64; 2]>>,
    /// Whether automatic clustering was fitted, and subdivided any bin by Ward linkage.
    pub is_subdivided: bool,
    /// The bin index of each microcluster.
    pub microcluster_bins: Vec<u32>,
    /// Cluster labels of shape `(setting_count, microcluster_count)`, numbered in bin order, or
    /// [`NOISE`].
    pub cuts: Vec<Vec<u32>>,
    /// The microclusters of each distinct membership.
    pub memberships: Vec<Vec<u32>>,
    /// For each row, its index into `memberships`.
    pub rows: Vec<u32>,
}

impl CoverClustering {
    /// Adds the microclusters of `bin` and returns that of each member. `cuts` has shape
    /// `(setting_count, member_count)`, and `label_offsets` makes its labels unique across bins.
    pub(super) fn add_microclusters(
        &mut self,
        bin: u32,
        cuts: &[Vec<u32>],
        label_offsets: &[u32],
    ) -> Vec<u32> {
        let mut microcluster_indices = HashMap::new();
        let get_microcluster = |member: usize| {
            // Saturation preserves `NOISE`.
            let clusters: Vec<_> = cuts
                .iter()
                .zip(label_offsets)
                .map(|(cut, &offset)| cut[member].saturating_add(offset))
                .collect();
            *microcluster_indices.entry(clusters).or_insert_with_key(|clusters| {
                self.cuts.iter_mut().zip(clusters).for_each(|(cut, &cluster)| cut.push(cluster));
                self.microcluster_bins.push(bin);
                self.microcluster_bins.len() as u32 - 1
            })
        };
        (0..cuts[0].len()).map(get_microcluster).collect()
    }

    /// Builds the graph for `setting_index`, an index into
    /// [`MapperResult::clusters`](super::MapperResult::clusters).
    pub fn build_graph(&self, setting_index: usize) -> MapperGraph {
        let cut = &self.cuts[setting_index];
        let mut nodes = vec![Node::default(); count_labels(cut) as usize];
        for (&node, &bin) in cut.iter().zip(&self.microcluster_bins).filter(|&(&n, _)| n != NOISE) {
            nodes[node as usize].bin = bin as usize;
        }
        let get_nodes = |membership: &Vec<u32>| {
            let nodes = membership.iter().map(|&microcluster| cut[microcluster as usize]);
            nodes.filter(|&node| node != NOISE).map(|node| node as usize).collect()
        };
        let memberships: Vec<Vec<usize>> = self.memberships.iter().map(get_nodes).collect();
        for (row, &membership) in (0..).zip(&self.rows) {
            memberships[membership as usize].iter().for_each(|&node| nodes[node].rows.push(row));
        }

        let assign_id = |count: &mut usize, node: &Node| {
            Some(std::mem::replace(count, *count + usize::from(!node.rows.is_empty())))
        };
        let node_ids: Vec<_> = nodes.iter().scan(0, assign_id).collect();
        nodes.retain(|node| !node.rows.is_empty());
        let mut edges = std::collections::BTreeSet::new();
        for membership in &memberships {
            for (index, &a) in membership.iter().enumerate() {
                edges.extend(membership[index + 1..].iter().map(|&b| [node_ids[a], node_ids[b]]));
            }
        }
        MapperGraph { nodes, edges: edges.into_iter().collect() }
    }
}

/// The highest of `labels` plus one, ignoring [`NOISE`].
pub(super) fn count_labels(labels: &[u32]) -> u32 {
    labels.iter().filter(|&&label| label != NOISE).max().map_or(0, |last| last + 1)
}

/// Clusters, and which of them share rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapperGraph {
    /// Ordered by bin. A node's id is its index.
    pub nodes: Vec<Node>,
    /// Each pair of nodes with a row in common, lower id first, in order.
    pub edges: Vec<[usize; 2]>,
}

/// One cluster in one bin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The index of its bin.
    pub bin: usize,
    /// The indices of its rows, ascending.
    pub rows: Vec<u32>,
}
