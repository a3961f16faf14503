//! Scatter plots and Mapper graphs.

use std::path::PathBuf;

use isofold_batch::Pending;
use isofold_engine::Feature;
use isofold_engine::mapper::{MEAN_WARD_CLUSTERS, MapperResult};
use isofold_view::{
    Curve, ImageOption, Labels, MapperView, Panel, Plot, PlotWarning, PreviewSource,
    RowImagesBuilder,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Matrix, PyFeature};
use crate::error::Result;
use crate::keywords::{self, Keywords};
use crate::model::to_json;
use crate::table::ArrowTable;
use crate::threads;

/// The arguments of `isofold.plot`.
#[derive(FromPyObject)]
pub struct PlotArgs<'py> {
    title: String,
    axes: Vec<String>,
    color: Option<String>,
    label: Option<String>,
    tooltip: Vec<String>,
    residual_variance: Vec<f64>,
    /// Of shape (row_count, pixel_count), with the shape of one image as `WxH` or `auto`.
    images: Option<(Matrix<'py>, String)>,
}

impl PlotArgs<'_> {
    /// The settings that apply to both a page and a PNG image.
    fn create_plot(&self) -> Plot {
        Plot {
            title: self.title.clone(),
            panels: vec![Panel { axes: self.axes.clone(), ..Panel::default() }],
            color: self.color.clone(),
            label: self.label.clone(),
            ..Plot::default()
        }
    }
}

fn parse_image_option(text: &str) -> PyResult<ImageOption> {
    text.parse().map_err(|reason| PyValueError::new_err(format!("picture={text}: {reason}")))
}

fn format_warnings(warnings: &[PlotWarning]) -> Vec<String> {
    warnings.iter().map(ToString::to_string).collect()
}

/// Returns a scatter plot as an HTML page, and warnings about the rows and columns it omits.
#[pyfunction]
pub fn render_html(
    py: Python,
    table: &ArrowTable,
    args: PlotArgs,
) -> PyResult<(Vec<u8>, Vec<String>)> {
    let mut plot = Plot { tooltip: args.tooltip.clone(), ..args.create_plot() };
    if !args.residual_variance.is_empty() {
        plot.curves.push(Curve { name: "fit".into(), values: args.residual_variance.clone() });
    }
    let images = match &args.images {
        Some((matrix, shape)) => Some((matrix.as_rows()?, parse_image_option(shape)?)),
        None => None,
    };
    let page = threads::run_in_pool(py, 0, |_| {
        if let Some((rows, option)) = images
            && let Some(mut builder) =
                RowImagesBuilder::new(option, rows.len() as u64, rows.width())?
        {
            builder.push_rows(0..rows.len() as u64, rows);
            plot.images = Some(builder.finish());
        }
        Ok(plot.html(table)?)
    })?;
    Ok((page.content.into_bytes(), format_warnings(&page.warnings)))
}

/// Returns a scatter plot as a PNG image, which has no curves or tooltips, and its warnings.
#[pyfunction]
pub fn render_png(
    py: Python,
    table: &ArrowTable,
    args: PlotArgs,
) -> PyResult<(Vec<u8>, Vec<String>)> {
    let plot = args.create_plot();
    let image = threads::run_in_pool(py, 0, |_| Ok(plot.png(table)?))?;
    Ok((image.content, format_warnings(&image.warnings)))
}

/// The arguments of `Mapper.fit`.
#[derive(FromPyObject)]
pub struct MapperInput<'py> {
    rows: Matrix<'py>,
    features: Option<Vec<PyFeature>>,
    /// One value per row for each lens that is not built in.
    lenses: Vec<Vec<f64>>,
    params: Keywords<'py>,
}

/// Reads the first column of `table`, if there is a table, as one label per row.
fn read_labels(table: Option<&ArrowTable>) -> Result<Option<Labels>> {
    Ok(table.map(|table| Labels::read(table, table.schema.field(0).name(), None)).transpose()?)
}

fn format_mapper_warnings(result: &MapperResult) -> Vec<String> {
    let (sample_count, row_count) = (result.sample_count, result.clustering().rows.len());
    let sampled = (result.params.sample.is_none() && sample_count < row_count).then(|| {
        format!(
            "clustered sample={sample_count} of {row_count} rows; the others joined the nearest \
             cluster"
        )
    });
    let subdivided = result.is_subdivided().then(|| {
        format!(
            "few gaps separate the rows, so Ward linkage cut the bins into at most \
             {MEAN_WARD_CLUSTERS} clusters on average, which can create spurious components and \
             cycles; clusters=... sets a number"
        )
    });
    sampled.into_iter().chain(subdivided).collect()
}

/// Returns the graph as the command's JSON, lens values of shape (lens_count, row_count), and
/// warnings.
#[pyfunction]
pub fn fit_mapper(
    py: Python,
    input: MapperInput,
    labels: Option<&ArrowTable>,
    thread_count: usize,
) -> PyResult<(String, Py<PyAny>, Vec<String>)> {
    let (rows, params) = (input.rows.as_rows()?, keywords::parse_mapper_params(&input.params)?);
    let (graph, lenses, warnings) = threads::run_in_pool(py, thread_count, |cancel| {
        let (result, labels) = (params.fit(&rows, input.lenses, cancel)?, read_labels(labels)?);
        let view =
            MapperView { title: "", result: &result, row_indices: None, labels: labels.as_ref() };
        Ok((to_json(&view.graph()), result.lenses.concat(), format_mapper_warnings(&result)))
    })?;
    Ok((graph, arrays::into_array(py, lenses, rows.len())?, warnings))
}

/// The arguments of `Mapper.plot`.
#[derive(FromPyObject)]
pub struct MapperPageArgs<'py> {
    title: String,
    /// `WxH`, `auto` or `none`.
    image: String,
    /// The label, time lens and tooltip columns.
    table: Bound<'py, ArrowTable>,
    tooltip: Vec<String>,
}

/// Returns an HTML page that contains the graph for every setting of its sliders.
#[pyfunction]
pub fn render_mapper_html(
    py: Python,
    input: MapperInput,
    labels: Option<&ArrowTable>,
    args: MapperPageArgs,
    thread_count: usize,
) -> PyResult<Vec<u8>> {
    let (rows, params) = (input.rows.as_rows()?, keywords::parse_mapper_params(&input.params)?);
    let features =
        input.features.map_or_else(|| Feature::unnamed(rows.width()), arrays::import_features);
    let (title, tooltip, columns) = (&args.title, &args.tooltip, args.table.get());
    let image = parse_image_option(&args.image)?;
    threads::run_in_pool(py, thread_count, |cancel| {
        let result = params.fit_all_settings(&rows, input.lenses, cancel)?;
        let labels = read_labels(labels)?;
        let view =
            MapperView { title, result: &result, row_indices: None, labels: labels.as_ref() };
        let preview = PreviewSource {
            rows: &rows,
            features: &features,
            columns,
            tooltip,
            image,
            skipped_count: 0,
        };
        Ok(view.html(&preview)?.into_bytes())
    })
}

/// Writes `content` to `path` atomically.
#[pyfunction]
pub fn write_file(py: Python, path: PathBuf, content: &[u8]) -> PyResult<()> {
    threads::run_in_pool(py, 1, |_| {
        let mut file = Pending::create(&path)?;
        file.fill(|file| file.write_all(content))?;
        Ok(file.commit()?)
    })
}
