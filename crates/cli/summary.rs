//! The summary of a run: a few lines on the console, and the details as JSON.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::Path;

use indicatif::HumanBytes;
use isofold_batch::{Job, Pending, Result, Target, WriteSummary, describe_features};
use isofold_engine::{Feature, Model, Neighborhood, Note, Params, Report, Window};
use serde_json::json;

use crate::console::{Console, format_count};

/// Logs the features, the numeric columns that a default rule omitted, and the passthrough columns.
pub fn log_columns(console: &Console, job: &Job) {
    console.log("features", describe_features(job.features()));
    let mut omitted = BTreeMap::<_, Vec<_>>::new();
    for column in job.omitted_columns().iter().filter(|column| !column.reason.is_requested()) {
        omitted.entry(column.reason).or_default().push(&column.name);
    }
    for (reason, names) in omitted {
        console.log("omitted", format_args!("{} ({reason})", describe_columns(names)));
    }
    let schema = job.passthrough();
    if !schema.fields().is_empty() {
        console
            .log("passthrough", describe_columns(schema.fields().iter().map(|field| field.name())));
    }
}

fn describe_columns<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let columns = names.into_iter().map(|name| {
        Feature::new(if name.is_empty() { "(unnamed)".into() } else { name.clone() }, None)
    });
    describe_features(&columns.collect::<Vec<_>>())
}

/// Logs the fit, its repairs, its notes and its quality.
pub fn log_fit(console: &Console, params: &Params, report: &Report) {
    console.log("fitted", describe_fit(params, report));
    report.repairs.iter().for_each(|repair| console.log("repaired", repair));
    for note in &report.notes {
        let options = get_relevant_options(note).map(|options| format!(" ({options})"));
        console.log("note", format_args!("{note}{}", options.unwrap_or_default()));
    }
    describe_quality(params, report).iter().for_each(|line| console.log("quality", line));
    if let Some(error) = report.alignment_error {
        let percent = 100.0 * error;
        console.log(
            "aligned",
            format_args!(
                "to the reference model, with an RMS error of {percent:.1}% of its radius"
            ),
        );
    }
}

/// Logs how the model's rows are computed from readings, if they are windows.
pub fn log_window(console: &Console, model: &Model) {
    let Some(Window { length, hop, sample_rate, .. }) = model.window() else { return };
    let rate =
        sample_rate.map_or("an unknown rate (--sample-rate)".into(), |rate| format!("{rate} Hz"));
    let feature_count = model.features().len();
    console.log(
        "windows",
        format_args!(
            "{length} readings every {hop}, at {rate}, as {feature_count} standardized statistics"
        ),
    );
}

/// Logs the model's classes, and those that it cannot predict.
pub fn log_labels(console: &Console, model: &Model) {
    let Some(labels) = model.labels() else { return };
    console.log("labels", format_args!("{} classes of `{}`", labels.classes.len(), labels.column));
    if let classes @ [first, ..] = &model.list_unfitted_classes()[..] {
        console.log(
            "note",
            format_args!(
                "{} class(es), such as `{first}`, have no fitted row and are never predicted (--keep-outliers, --sample)",
                classes.len()
            ),
        );
    }
}

/// The options behind the advice in `note`.
fn get_relevant_options(note: &Note) -> Option<&'static str> {
    match note {
        Note::Joined { .. } | Note::ConsecutiveNeighbors { .. } => Some("--neighbors"),
        Note::Overlap { .. } | Note::Unstable { neighbors: Some(_), .. } => {
            Some("--dims, --neighbors")
        }
        Note::Unsettled { .. } => Some("--landmarks, --dims"),
        Note::StillFalling { .. } => Some("--max-iterations"),
        Note::Hubs { .. } => Some("--metric cosine"),
        Note::ZeroAxes { .. } | Note::Unstable { .. } => None,
    }
}

/// Logs the size of the model that was saved at `path`, unless that is a pipe.
pub fn log_model(console: &Console, path: &Path) {
    if let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) {
        console.log(
            "saved",
            format_args!("a model of {} to {}", HumanBytes(metadata.len()), path.display()),
        );
    }
}

fn describe_fit(params: &Params, report: &Report) -> String {
    let rows = format_count(report.rows);
    let mut parts = vec![match report.sample as u64 {
        sample if sample < report.rows => {
            format!("{} on a sample of {} of {rows} rows", params.method, format_count(sample))
        }
        _ => format!("{} on {rows} rows", params.method),
    }];
    parts.extend(report.neighbors.map(|k| match params.neighborhood {
        Some(Neighborhood::Auto) => format!("{k} neighbors (chosen by comparing fits)"),
        _ if k == 1 => "1 neighbor".into(),
        _ => format!("{k} neighbors"),
    }));
    let landmarks = report.landmarks.filter(|&landmarks| landmarks < report.sample);
    parts
        .extend(landmarks.map(|landmarks| format!("{} landmarks", format_count(landmarks as u64))));
    parts.extend(report.iterations.map(|iterations| format!("{iterations} iterations")));
    parts.join(", ")
}

fn describe_quality(params: &Params, report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let residual = |dims: usize| report.residual_variance.get(dims.checked_sub(1)?);
    if let Some(residual) = residual(params.dims) {
        let percent = 100.0 * (1.0 - residual);
        lines.push(format!("the embedding explains {percent:.1}% of the variation in distances (residual variance {residual:.3})"));
    }
    if let Some(dims) = report.suggested_dims.filter(|&dims| dims != params.dims)
        && let Some(residual) = residual(dims)
    {
        let (plural, percent) = (if dims == 1 { "" } else { "s" }, 100.0 * (1.0 - residual));
        lines.push(format!(
            "the data seems to have {dims} dimension{plural}: --dims {dims} explains {percent:.1}%"
        ));
    }
    // A note or a stress fit withholds the suggestion for a reason of its own.
    let is_explained = report.stress.is_some()
        || report
            .notes
            .iter()
            .any(|note| matches!(note, Note::Overlap { .. } | Note::ConsecutiveNeighbors { .. }));
    if report.suggested_dims.is_none() && !is_explained {
        lines.push("no low-dimensional structure was found; try more --dims, other --features, --standardize or another --metric".into());
    }
    if let Some(stress) = report.stress_1 {
        lines.push(format!(
            "distances in the embedding are typically off by {:.1}% (stress-1 {stress:.4})",
            100.0 * stress
        ));
    }
    if let Some(recall) = report.recall.filter(|&recall| recall < 1.0) {
        lines.push(format!(
            "the search for neighbors was approximate, and found {:.2}% of them",
            100.0 * recall
        ));
    }
    let assessment = report.assessment.clone().unwrap_or_default();
    if let Some(trustworthiness) = assessment.trustworthiness {
        lines.push(format!(
            "trustworthiness {trustworthiness:.3} (1 if rows close in the embedding are close in the data)"
        ));
    }
    if let Some(disparity) = assessment.instability {
        lines.push(format!(
            "instability {disparity:.3} (0 if two halves of the data give the same embedding)"
        ));
    }
    lines
}

/// Logs what was written.
pub fn log_output(console: &Console, target: &Target, summary: &WriteSummary) {
    if summary.is_pipe_closed {
        return;
    }
    if summary.skipped > 0 {
        let description = match summary.reading_count {
            Some(_) => "reading(s) with missing values, which no window spans",
            None => "row(s) with missing values, which have null coordinates",
        };
        console.log("skipped", format_args!("{} {description}", format_count(summary.skipped)));
    }
    summary.notes.iter().for_each(|note| console.log("note", note));
    if summary.cells.imputed > 0 {
        let cell_count = format_count(summary.cells.imputed);
        console.log("imputed", format_args!("{cell_count} missing cell(s) from similar rows"));
    }
    for (name, &count) in &summary.cells.unseen_categories {
        console.log("unseen", format_args!("{} row(s) have a category of `{name}` that the model lacks, which is equally far from all the others", format_count(count)));
    }
    if summary.skipped > summary.reading_count.unwrap_or(summary.rows) / 2 {
        console.log("note", "--missing skip dropped most rows, so the embedding may not represent the data; try --missing impute, or --exclude for the columns with the most missing values");
    }
    if summary.escaped_formula_count > 0 {
        console.log(
            "escaped",
            format_args!(
                "{} spreadsheet formula(s) with an apostrophe; --no-escape-formulas disables this",
                format_count(summary.escaped_formula_count)
            ),
        );
    }
    if summary.pruned_count > 0 {
        let file_count = format_count(summary.pruned_count as u64);
        console.log("pruned", format_args!("{file_count} output file(s) whose inputs are gone"));
    }
    if let [first, ..] = &summary.orphans[..] {
        let (files, first) = (summary.orphans.len(), first.display());
        console.log(
            "note",
            format_args!(
                "kept {files} output file(s) from inputs that this run lacks, such as {first}"
            ),
        );
    }
    let up_to_date = match summary.up_to_date_count {
        0 => String::new(),
        files => format!("; {} file(s) were already up to date", format_count(files as u64)),
    };
    console.log(
        "wrote",
        format_args!(
            "{} rows to {}{up_to_date}",
            format_count(summary.rows),
            describe_target(target)
        ),
    );
}

pub fn describe_target(target: &Target) -> String {
    if target.is_stdout() { "standard output".into() } else { target.path.display().to_string() }
}

/// Writes `--report`. Without a fit of its own, a run reports its model's metadata.
pub fn write_report(
    file: Option<&mut Pending>,
    model: &Model,
    fit: Option<&Report>,
    summary: &WriteSummary,
) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let mut report = fit.map_or_else(|| json!(model.info()), |report| json!(report));
    let transform_seconds =
        report["seconds"]["place"].as_f64().unwrap_or_default() + summary.seconds;
    report["seconds"]["place"] = transform_seconds.into();
    report["rows"] = fit.map_or(summary.rows, |fit| fit.rows.max(summary.rows)).into();
    report["skipped"] = summary.skipped.into();
    report["imputed"] = summary.cells.imputed.into();
    report["unseen_categories"] = json!(summary.cells.unseen_categories);
    if let Some(reading_count) = summary.reading_count {
        report["readings"] = reading_count.into();
    }
    if let Some(drift) = &summary.drift {
        report["drift"] = json!(drift);
    }
    report["escaped_formulas"] = summary.escaped_formula_count.into();
    report["features"] = model.features().iter().map(|feature| feature.name.as_str()).collect();
    report["model"] = format!("{:016x}", model.identity()).into();
    report["params"] = json!(model.params());
    file.fill(|file| writeln!(file, "{report:#}"))
}
