//! The layout of an image, and the scan that fills it. Lengths are in pixels.

use std::collections::{BTreeMap, BTreeSet};

use super::axes::draw_axes;
use super::camera::Camera;
use super::canvas::{Align, Canvas, MUTED_COLOR, Rect, TEXT_COLOR};
use super::legend::Legend;
use super::names::{Name, draw_names};
use super::points::{Cluster, PointBuffer};
use crate::abbreviate::abbreviate_names;
use crate::column::for_each_text;
use crate::error::Result;
use crate::rendered::{PlotWarning, Rendered, format_thousands};
use crate::sampling::sample_stratified;
use crate::scale::{DEFAULT_COLOR, MAX_NAME_CHARS, Scale};
use crate::scene::{Axis, Scene};
use crate::source::ColumnSource;

const HEADER_HEIGHT: f64 = 84.0;
const PANELS_PER_ROW: usize = 3;
const TITLE_FONT_SIZE: f64 = 27.0;
const SUBTITLE_FONT_SIZE: f64 = 18.0;
const CAPTION_FONT_SIZE: f64 = 24.0;
/// Every point of a table of this many rows is named, as far as the names fit.
const MAX_FULLY_NAMED_ROWS: u64 = 300;
/// The points that are named in a longer table, where more names would hide the plot.
const SAMPLED_NAME_COUNT: u64 = 60;
/// The name of a class of at most this many rows is beside its points, since it would hide them.
const MAX_UNCOVERED_ROWS: u64 = 20;

/// What one panel draws.
struct Layer {
    points: PointBuffer,
    point_names: Vec<Name>,
}

pub fn render_image(scene: &Scene, table: &dyn ColumnSource) -> Result<Rendered<Vec<u8>>> {
    let panels = lay_out_panels(scene.frames.len());
    let right = panels.iter().map(Rect::right).fold(0.0, f64::max);
    let bottom = panels.iter().map(Rect::bottom).fold(0.0, f64::max);
    let legend = scene.color_column.map(|column| Legend {
        column: &scene.stats.columns[column],
        scale: scene.build_scale(column),
        origin: [right, HEADER_HEIGHT + 24.0],
        height: bottom - HEADER_HEIGHT - 90.0,
    });
    let legend_width = legend.as_ref().map_or(0.0, Legend::measure_width);
    let mut canvas = Canvas::new((right + legend_width) as usize, bottom as usize);

    let cameras = scene.frames.iter().zip(&panels).map(|(frame, &panel)| Camera::new(frame, panel));
    let cameras: Vec<_> = cameras.collect();
    let layers = project_rows(scene, table, &cameras)?;
    // An outlier may lie within the margin that the aspect ratio adds to a frame.
    let outside_count = layers.iter().map(|layer| layer.points.outside_count).max().unwrap_or(0);
    let outlier_count = outside_count.min(scene.outlier_count);
    for ((camera, layer), panel) in cameras.iter().zip(layers).zip(&panels) {
        let anchor = [panel.center()[0], panel.y + 14.0];
        canvas.draw_text(&camera.frame.title, anchor, CAPTION_FONT_SIZE, Align::Center, TEXT_COLOR);
        draw_axes(&mut canvas, camera);
        let mut names = layer.point_names;
        if let Some(Legend { scale: Scale::Legend { categories, .. }, .. }) = &legend {
            let clusters = layer.points.locate_clusters();
            names.extend(categories.iter().filter_map(|category| {
                let &Cluster { position, is_mixed } = clusters.get(&category.color)?;
                let is_centered = category.row_count > MAX_UNCOVERED_ROWS;
                let name = Name { text: category.short_name.clone(), position, is_centered };
                (!is_centered || !is_mixed).then_some(name)
            }));
        }
        layer.points.draw(&mut canvas);
        draw_names(&mut canvas, camera.area, &names);
    }
    if let Some(legend) = &legend {
        legend.draw(&mut canvas);
    }

    canvas.draw_text(&scene.title, [28.0, 30.0], TITLE_FONT_SIZE, Align::Left, TEXT_COLOR);
    let missing_glyphs = canvas.missing_characters.first().map(|&example| {
        PlotWarning::MissingGlyphs { character_count: canvas.missing_characters.len(), example }
    });
    let warnings: Vec<_> = scene.list_undrawn_rows(outlier_count).chain(missing_glyphs).collect();
    let mut subtitle = vec![format!("{} rows", format_thousands(scene.stats.row_count))];
    subtitle.extend(warnings.iter().map(PlotWarning::to_string));
    canvas.draw_text(
        &subtitle.join(" · "),
        [28.0, 62.0],
        SUBTITLE_FONT_SIZE,
        Align::Left,
        MUTED_COLOR,
    );
    Ok(Rendered { content: canvas.encode_png(), warnings })
}

fn lay_out_panels(panel_count: usize) -> Vec<Rect> {
    let (width, height) = match panel_count {
        1 => (1400.0, 1100.0),
        2 => (840.0, 760.0),
        _ => (620.0, 560.0),
    };
    let get_bounds = |panel: usize| {
        let (column, row) = ((panel % PANELS_PER_ROW) as f64, (panel / PANELS_PER_ROW) as f64);
        Rect { x: column * width, y: HEADER_HEIGHT + row * height, width, height }
    };
    (0..panel_count).map(get_bounds).collect()
}

/// Projects every row of `table` through each of `cameras`.
fn project_rows(scene: &Scene, table: &dyn ColumnSource, cameras: &[Camera]) -> Result<Vec<Layer>> {
    let create_layer =
        |camera: &Camera| Layer { points: PointBuffer::new(camera.area), point_names: Vec::new() };
    let mut layers: Vec<_> = cameras.iter().map(create_layer).collect();
    let names = read_point_names(scene, table)?;
    let color_scale = scene.color_column.map(|column| (column, scene.build_scale(column)));
    let mut start = 0;
    table.scan(&scene.stats.schema_indices(), &mut |arrays| {
        let rows = start..start + arrays[0].len() as u64;
        start = rows.end;
        let colors = match &color_scale {
            Some((column, scale)) => {
                scale.map_to_colors(scene.stats.columns[*column].kind, &arrays[*column])?
            }
            None => vec![DEFAULT_COLOR; arrays[0].len()],
        };
        let read_axis = |axis: &Axis| match axis.column {
            Some(column) => scene.stats.columns[column].kind.cast_to_f64(&arrays[column]),
            None => Ok(rows.clone().map(|row| row as f64).collect()),
        };
        for (layer, camera) in layers.iter_mut().zip(cameras) {
            let axes = camera.frame.axes.iter().map(read_axis).collect::<Result<Vec<_>>>()?;
            let project = |row: u64| {
                let index = (row - rows.start) as usize;
                camera.project([0, 1, 2].map(|axis| axes.get(axis).map_or(0.0, |v| v[index])))
            };
            for (row, &color) in rows.clone().zip(&colors) {
                layer.points.add_point(project(row), row, color);
            }
            layer.point_names.extend(names.range(rows.clone()).map(|(&row, text)| {
                let [x, y, _] = project(row);
                Name { text: text.clone(), position: [x, y], is_centered: false }
            }));
        }
        Ok(())
    })?;
    Ok(layers)
}

/// Returns the abbreviated label of each row to name. Labels that are the legend's classes name
/// their clusters instead.
fn read_point_names(scene: &Scene, table: &dyn ColumnSource) -> Result<BTreeMap<u64, String>> {
    let is_legend = |&column: &usize| {
        scene.color_column == Some(column)
            && matches!(scene.build_scale(column), Scale::Legend { .. })
    };
    let Some(column) = scene.label_column.filter(|column| !is_legend(column)) else {
        return Ok(BTreeMap::new());
    };
    let row_count = scene.stats.row_count;
    let name_count = if row_count <= MAX_FULLY_NAMED_ROWS { row_count } else { SAMPLED_NAME_COUNT };
    let (named_rows, mut labels, mut row) =
        (sample_stratified(name_count, row_count), BTreeMap::new(), 0);
    table.scan(&[scene.stats.columns[column].schema_index], &mut |arrays| {
        for_each_text(&arrays[0], |text| {
            let text = text.filter(|_| named_rows.binary_search(&row).is_ok());
            labels.extend(text.map(|text| (row, text.to_owned())));
            row += 1;
        })
    })?;
    let distinct = Vec::from_iter(BTreeSet::from_iter(labels.values().map(String::as_str)));
    let short_names = abbreviate_names(&distinct, MAX_NAME_CHARS);
    let abbreviate =
        |text: &str| short_names[distinct.partition_point(|&other| other < text)].clone();
    Ok(labels.iter().map(|(&row, text)| (row, abbreviate(text))).collect())
}
