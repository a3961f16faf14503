//! The three steps of Isomap: a neighborhood graph, shortest paths, and classical scaling.

use super::config::IsomapConfig;
use super::exclusion::{ReducedFit, RowExcluder};
use super::landmarks::{compute_geodesics, embed_geodesics};
use super::model::IsomapModel;
use super::neighborhood::NeighborhoodGraph;
use super::notes::{find_graph_notes, find_overlap_note};
use super::table::GeodesicTable;
use crate::context::FitContext;
use crate::data::matrix::gather_rows;
use crate::distances::DistanceSource;
use crate::error::{ParamName, Result};
use crate::methods::method::{Diagnostics, FitInput, FitOutput};
use crate::neighbors::NeighborQuery;
use crate::report::{Note, Repair};
use crate::simd::Scalar;

/// Fits with landmarks, and again exactly if they do not converge and the sample is small enough.
pub fn fit_isomap<T: Scalar>(
    config: &IsomapConfig,
    input: FitInput<T>,
    context: &FitContext,
) -> Result<FitOutput<IsomapModel<T>>> {
    let output = fit_with_exclusions(config, input, context)?;
    let is_converged =
        !output.diagnostics.notes.iter().any(|note| matches!(note, Note::Unsettled { .. }));
    let Some(exact) = config.to_exact().filter(|_| !is_converged) else { return Ok(output) };
    let suggestion = output.diagnostics.landmark_count.map(|count| (ParamName::Landmarks, count));
    drop(output);
    let estimate_bytes =
        exact.estimate_memory(exact.initial_landmark_count, exact.expected_degree());
    context.budget.check(estimate_bytes, || suggestion)?;
    fit_with_exclusions(&exact, input, context)
}

fn fit_with_exclusions<T: Scalar>(
    config: &IsomapConfig,
    input: FitInput<T>,
    context: &FitContext,
) -> Result<FitOutput<IsomapModel<T>>> {
    // Step 1: construct the neighborhood graph.
    let graph = NeighborhoodGraph::build(config, input.source, input.unit, context)?;
    let excluder = RowExcluder { config, input, graph: &graph, context };
    let Some((reduced, repair)) = excluder.try_exclusions()? else {
        return embed_graph(config, input.source, graph, context);
    };
    drop(graph);
    let ReducedFit { kept_rows, points, config, graph } = reduced;
    let mut output =
        embed_graph(&config, DistanceSource::new(&points, input.source.metric()), graph, context)?;
    output.diagnostics.repairs.insert(0, repair);
    Ok(FitOutput { kept_rows: Some(kept_rows), ..output })
}

fn embed_graph<T: Scalar>(
    config: &IsomapConfig,
    source: DistanceSource<T>,
    graph: NeighborhoodGraph<T>,
    context: &FitContext,
) -> Result<FitOutput<IsomapModel<T>>> {
    let mut notes = find_graph_notes(config, source, &graph);
    let NeighborhoodGraph { index, query, recall, vertices, landmarks, selected, .. } = graph;

    let edge_length = selected.candidate.graph.estimate_median_length();

    // Step 2: compute shortest paths.
    let (geodesics, convergence_note) =
        compute_geodesics(config, selected.candidate, &landmarks, context)?;

    // Step 3: construct the embedding.
    let embedding = embed_geodesics(config, &geodesics, context)?;
    let coordinates = gather_rows(&embedding.coordinates, config.dims, &vertices);

    notes.extend(convergence_note);
    notes.extend(find_overlap_note(
        source,
        &coordinates,
        embedding.residual_variance[config.dims - 1],
    ));
    let rejects_short_circuits = selected.repairs.iter().any(|repair| {
        matches!(
            repair,
            Repair::SparseRows { .. } | Repair::Shortcuts { .. } | Repair::Smoothed { .. }
        )
    });
    let diagnostics = Diagnostics {
        landmark_count: Some(geodesics.landmarks().len()),
        neighbor_count: if let NeighborQuery::Knn(k) = query { Some(k) } else { None },
        recall: Some(recall),
        component_count: Some(selected.component_count),
        residual_variance: embedding.residual_variance,
        repairs: selected.repairs,
        notes,
        ..Diagnostics::default()
    };
    let projection = embedding.projection;
    let is_exact = geodesics.landmarks().len() == source.len();
    let geodesics = match config.quantizes_geodesics() && !is_exact {
        true => GeodesicTable::try_quantize(geodesics, &projection, edge_length)?,
        false => GeodesicTable::Full(geodesics),
    };
    let model =
        IsomapModel { index, query, rejects_short_circuits, vertices, geodesics, projection };
    Ok(FitOutput::new(model, coordinates, diagnostics))
}
