//! The page of a Mapper graph.

use isofold_engine::mapper::CoverClustering;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use super::labels::Labels;
use super::means::EncodedMeans;
use super::preview::build_preview;
use super::source::{PreviewSource, find_lens_column};
use super::summary::compute_means;
use super::view::MapperView;
use crate::abbreviate::abbreviate_names;
use crate::column::{ValueKind, limit_text};
use crate::error::Result;
use crate::page::document::{build_document, build_palette, include_web_files};
use crate::page::encoded_array::EncodedArray;
use crate::rendered::format_thousands;

/// Longer labels are abbreviated, so that they fit below a node.
const MAX_CAPTION_CHARS: usize = 20;

/// `ClusteringStructure` in `web/mapper/graph.js`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusteringStructure<'a> {
    intervals: &'a [Vec<[f64; 2]>],
    is_subdivided: bool,
    microcluster_bins: &'a [u32],
    cuts: &'a [Vec<u32>],
    memberships: &'a [Vec<u32>],
}

impl MapperView<'_> {
    /// Renders an interactive page, whose sliders select among the clusterings of `result`.
    ///
    /// The page contains row numbers, labels, lens values, features and the `tooltip` columns of
    /// `source`, and nothing about any other column.
    ///
    /// # Errors
    ///
    /// If a `tooltip` pattern matches no scalar column, `image` does not match the feature
    /// count, or `source` cannot be read.
    pub fn html(&self, source: &PreviewSource) -> Result<String> {
        let result = self.result;
        let row_count = result.clustering().rows.len();
        let sampled = (result.sample_count < row_count).then(|| {
            let sample_count = format_thousands(result.sample_count as u64);
            format!("clustered a sample of {sample_count}; other rows joined the nearest cluster")
        });
        let skipped = (source.skipped_count > 0).then(|| {
            let skipped_count = format_thousands(source.skipped_count);
            format!("skipped {skipped_count} row(s) with missing values, which are in no node")
        });
        let preview = build_preview(self, source)?;
        let means = compute_means(self, source, &preview.stats, preview.images.is_some())?;
        let describe_lens = |lens| {
            let column =
                find_lens_column(lens, &preview.stats).filter(|c| c.kind == ValueKind::Time);
            let (kind, zone) =
                column.map_or((ValueKind::Number, None), |c| (c.kind, c.zone.as_ref()));
            json!({ "name": lens, "kind": kind, "zone": zone })
        };
        let input_indices = (0..row_count as u32).map(|row| self.get_input_index(row));
        let clusterings: Vec<_> = result
            .clusterings
            .par_iter()
            .zip(means.encode())
            .map(|(clustering, means)| encode_clustering(clustering, &means))
            .collect();
        let (initial_clustering, initial_cut) = result.selected_indices();
        let payload = json!({
            "title": self.title,
            "warnings": Vec::from_iter(skipped.into_iter().chain(sampled)),
            "lenses": Vec::from_iter(result.params.lenses.iter().map(describe_lens)),
            "overlap": result.params.overlap,
            "rowDeltas": EncodedArray::from_sorted_indices(input_indices),
            "labels": self.labels.map(encode_labels),
            "clusterings": clusterings,
            "clusterCounts": result.clusters,
            "eps": result.eps,
            "featureCount": source.rows.feature_count(),
            "meanColumns": means.columns,
            "initialClustering": initial_clustering,
            "initialCut": initial_cut,
            "preview": preview,
            "palette": build_palette(),
        });
        let modules = include_web_files!(
            "mapper/graph.js",
            "mapper/means.js",
            "mapper/labels.js",
            "mapper/rows.js",
            "mapper/stress.js",
            "mapper/layout.js",
            "mapper/style.js",
            "mapper/figure.js",
            "mapper/details.js",
            "mapper/main.js"
        );
        Ok(build_document(&modules, &payload))
    }
}

fn encode_clustering(clustering: &CoverClustering, means: &EncodedMeans) -> Value {
    let structure = ClusteringStructure {
        intervals: &clustering.intervals,
        is_subdivided: clustering.is_subdivided,
        microcluster_bins: &clustering.microcluster_bins,
        cuts: &clustering.cuts,
        memberships: &clustering.memberships,
    };
    json!({
        "binCounts": clustering.bin_counts,
        "means": means,
        "structure": EncodedArray::from_json(&structure),
        "rowMemberships": EncodedArray::from_u32(&clustering.rows),
    })
}

fn encode_labels(labels: &Labels) -> Value {
    let names: Vec<_> =
        labels.dictionary.iter().map(|label| limit_text(&label.to_string()).into_owned()).collect();
    let short_names =
        abbreviate_names(&Vec::from_iter(names.iter().map(String::as_str)), MAX_CAPTION_CHARS);
    json!({
        "name": labels.column_name,
        "dictionary": EncodedArray::from_json(&names),
        "shortNames": EncodedArray::from_json(&short_names),
        "codes": EncodedArray::from_u32(&labels.codes),
    })
}
