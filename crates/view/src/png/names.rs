//! The names of points and of classes, drawn where they do not overlap. Lengths are in pixels.

use super::canvas::{Align, Canvas, Rect, TEXT_COLOR, measure_text};

const FONT_SIZE: f64 = 19.0;
/// The distance from a point to its name.
const OFFSET: f64 = 10.0;
const HALO_COLOR: [u8; 3] = [255; 3];
const HALO_OFFSETS: [[f64; 2]; 8] = [
    [-2.0, 0.0],
    [2.0, 0.0],
    [0.0, -2.0],
    [0.0, 2.0],
    [-1.0, -1.0],
    [-1.0, 1.0],
    [1.0, -1.0],
    [1.0, 1.0],
];

pub struct Name {
    pub text: String,
    pub position: [f64; 2],
    /// A class name covers its position; a point's name is beside it.
    pub is_centered: bool,
}

/// Draws each of `names` that has a free position within `area`.
pub fn draw_names(canvas: &mut Canvas, area: Rect, names: &[Name]) {
    let mut occupied: Vec<Rect> = Vec::new();
    for name in names {
        let Some(bounds) = select_bounds(name, names, area, &occupied) else { continue };
        let [x, y] = bounds.center();
        for [dx, dy] in HALO_OFFSETS {
            canvas.draw_text(&name.text, [x + dx, y + dy], FONT_SIZE, Align::Center, HALO_COLOR);
        }
        canvas.draw_text(&name.text, [x, y], FONT_SIZE, Align::Center, TEXT_COLOR);
        occupied.push(bounds);
    }
}

/// Returns the first bounds for `name` that are within `area` and overlap none of `occupied`.
/// Unless `name` is centered, bounds that cover the position of none of `names` are preferred.
fn select_bounds(name: &Name, names: &[Name], area: Rect, occupied: &[Rect]) -> Option<Rect> {
    let &Name { position: [x, y], is_centered, .. } = name;
    let (width, height) = (measure_text(&name.text, FONT_SIZE), FONT_SIZE);
    let (dx, dy) = (width / 2.0 + OFFSET, height / 2.0 + OFFSET);
    let is_free = |a: &Rect| {
        let overlaps =
            |b: &Rect| a.x < b.right() && b.x < a.right() && a.y < b.bottom() && b.y < a.bottom();
        area.contains([a.x, a.y])
            && area.contains([a.right(), a.bottom()])
            && !occupied.iter().any(overlaps)
    };
    let covers_point = |bounds: &Rect| {
        let [x, y] = bounds.center();
        names.iter().any(|&Name { position: [point_x, point_y], .. }| {
            (point_x - x).abs() < dx - 1.0 && (point_y - y).abs() < dy - 1.0
        })
    };
    [[0.0, 0.0], [dx, 0.0], [-dx, 0.0], [0.0, -dy], [0.0, dy]]
        .into_iter()
        .skip(usize::from(!is_centered))
        .map(|[dx, dy]| Rect { x: x + dx - width / 2.0, y: y + dy - height / 2.0, width, height })
        .filter(is_free)
        .min_by_key(|bounds| !is_centered && covers_point(bounds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_avoids_other_named_points_if_it_can() {
        let select_for_first = |positions: &[[f64; 2]]| {
            let create_name =
                |&position| Name { text: "Paris".into(), position, is_centered: false };
            let names: Vec<_> = positions.iter().map(create_name).collect();
            let area = Rect { x: 0.0, y: 0.0, width: 200.0, height: 200.0 };
            select_bounds(&names[0], &names, area, &[]).unwrap()
        };
        let positions =
            [[100.0, 100.0], [125.0, 100.0], [75.0, 100.0], [100.0, 80.0], [100.0, 120.0]];
        assert!(select_for_first(&positions[..1]).x > 100.0);
        assert!(select_for_first(&positions[..2]).right() < 100.0);
        assert!(select_for_first(&positions).x > 100.0);
    }
}
