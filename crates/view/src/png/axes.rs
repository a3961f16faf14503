//! Grid lines, ticks and axis names. Lengths are in pixels.

use super::camera::Camera;
use super::canvas::{
    Align, BORDER_COLOR, Canvas, GRID_COLOR, MUTED_COLOR, TEXT_COLOR, measure_text,
};
use super::ticks::{Tick, compute_ticks};

const TICK_FONT_SIZE: f64 = 16.0;
const NAME_FONT_SIZE: f64 = 19.0;
const TICK_SPACING_2D: f64 = 130.0;
/// The label of a time is longer than that of a number.
const TIME_SPACING_FACTOR: f64 = 1.8;
/// The space between the y axis and its name. Wider labels are rotated.
const MAX_Y_LABEL_WIDTH: f64 = 56.0;
/// The spacing of y ticks, in label widths, at which rotated labels do not overlap.
const MIN_SPACING_PER_LABEL_WIDTH: f64 = 1.5;
const TICK_SPACING_3D: f64 = 100.0;
/// The corner of the box at which the floor and the two far walls meet.
const FAR_CORNER: [f64; 3] = [-1.0, 1.0, -1.0];

/// The grid lines and labels of one axis of a 3-D plot. A line runs from the box edge `start`,
/// across two faces, to the edge `end`; an edge is -1 or 1 along each of the other two axes.
struct AxisLayout {
    start: [f64; 3],
    end: [f64; 3],
    tick_offset: [f64; 2],
    tick_align: Align,
    name_offset: [f64; 2],
    name_align: Align,
}

const AXIS_LAYOUTS: [AxisLayout; 3] = [
    AxisLayout {
        start: [0.0, -1.0, -1.0],
        end: [0.0, 1.0, 1.0],
        tick_offset: [0.0, 20.0],
        tick_align: Align::Center,
        name_offset: [0.0, 50.0],
        name_align: Align::Center,
    },
    AxisLayout {
        start: [1.0, 0.0, -1.0],
        end: [-1.0, 0.0, 1.0],
        tick_offset: [12.0, 10.0],
        tick_align: Align::Left,
        name_offset: [56.0, 18.0],
        name_align: Align::Left,
    },
    AxisLayout {
        start: [-1.0, -1.0, 0.0],
        end: [1.0, 1.0, 0.0],
        tick_offset: [-9.0, 0.0],
        tick_align: Align::Right,
        name_offset: [-56.0, 0.0],
        name_align: Align::Vertical,
    },
];

pub fn draw_axes(canvas: &mut Canvas, camera: &Camera) {
    match camera.frame.axes.len() {
        3 => draw_axes_3d(canvas, camera),
        _ => draw_axes_2d(canvas, camera),
    }
}

fn draw_axes_2d(canvas: &mut Canvas, camera: &Camera) {
    let area = camera.area;
    let (x_range, y_range) = (camera.get_visible_range(0), camera.get_visible_range(1));
    let [is_x_time, is_y_time] = [0, 1].map(|axis| camera.frame.axes[axis].is_time);
    let get_spacing = |is_time| TICK_SPACING_2D * if is_time { TIME_SPACING_FACTOR } else { 1.0 };
    for Tick { value, label } in
        compute_ticks(x_range, area.width / get_spacing(is_x_time), is_x_time)
    {
        let x = camera.project([value, y_range[0], 0.0])[0].floor() + 0.5;
        canvas.draw_line([x, area.y], [x, area.bottom()], GRID_COLOR);
        let anchor = [x, area.bottom() + 18.0];
        canvas.draw_text(&label, anchor, TICK_FONT_SIZE, Align::Center, MUTED_COLOR);
    }
    let compute_y_ticks = |spacing: f64| compute_ticks(y_range, area.height / spacing, is_y_time);
    let label_width = compute_y_ticks(get_spacing(is_y_time))
        .iter()
        .map(|tick| measure_text(&tick.label, TICK_FONT_SIZE))
        .fold(0.0, f64::max);
    let is_rotated = is_y_time || label_width > MAX_Y_LABEL_WIDTH;
    let (offset, align) = if is_rotated { (16.0, Align::Vertical) } else { (9.0, Align::Right) };
    let y_spacing = get_spacing(is_y_time).max(label_width * MIN_SPACING_PER_LABEL_WIDTH);
    for Tick { value, label } in compute_y_ticks(y_spacing) {
        let y = camera.project([x_range[0], value, 0.0])[1].floor() + 0.5;
        canvas.draw_line([area.x, y], [area.right(), y], GRID_COLOR);
        canvas.draw_text(&label, [area.x - offset, y], TICK_FONT_SIZE, align, MUTED_COLOR);
    }
    let corner = [area.x - 0.5, area.bottom() + 0.5];
    canvas.draw_line([corner[0], area.y], corner, BORDER_COLOR);
    canvas.draw_line(corner, [area.right(), corner[1]], BORDER_COLOR);
    let [x, y] = area.center();
    let names = [([x, area.bottom() + 48.0], Align::Center), ([area.x - 72.0, y], Align::Vertical)];
    for (axis, (anchor, align)) in camera.frame.axes.iter().zip(names) {
        canvas.draw_text(&axis.name, anchor, NAME_FONT_SIZE, align, TEXT_COLOR);
    }
}

/// Draws the grid on the floor and the two far walls of the bounding box.
fn draw_axes_3d(canvas: &mut Canvas, camera: &Camera) {
    let axes = &camera.frame.axes;
    for (index, (axis, layout)) in axes.iter().zip(AXIS_LAYOUTS).enumerate() {
        let project_on_edge = |edge: [f64; 3], value| {
            let mut point = [0, 1, 2].map(|i| axes[i].center + edge[i] * axes[i].half_extent);
            point[index] = value;
            let [x, y, _] = camera.project(point);
            [x, y]
        };
        let get_anchor = |value, [dx, dy]: [f64; 2]| {
            let [x, y] = project_on_edge(layout.start, value);
            [x + dx, y + dy]
        };
        let draw_grid_line = |canvas: &mut Canvas, value, color| {
            let vertex = project_on_edge(FAR_CORNER, value);
            canvas.draw_line(project_on_edge(layout.start, value), vertex, color);
            canvas.draw_line(vertex, project_on_edge(layout.end, value), color);
        };
        let range = [axis.center - axis.half_extent, axis.center + axis.half_extent];
        let [[x0, y0], [x1, y1]] = range.map(|value| project_on_edge(layout.start, value));
        let tick_count = ((x1 - x0).hypot(y1 - y0) / TICK_SPACING_3D).clamp(2.0, 20.0);
        for Tick { value, label } in compute_ticks(range, tick_count, axis.is_time) {
            draw_grid_line(canvas, value, GRID_COLOR);
            let anchor = get_anchor(value, layout.tick_offset);
            canvas.draw_text(&label, anchor, TICK_FONT_SIZE, layout.tick_align, MUTED_COLOR);
        }
        range.into_iter().for_each(|value| draw_grid_line(canvas, value, BORDER_COLOR));
        let anchor = get_anchor(axis.center, layout.name_offset);
        canvas.draw_text(&axis.name, anchor, NAME_FONT_SIZE, layout.name_align, TEXT_COLOR);
    }
}
