//! Orthographic projection from data coordinates to pixels.

use super::canvas::Rect;
use crate::scene::Frame;

/// The rotation about the vertical axis, in radians. A page opens at the same angles.
const YAW: f64 = 0.26;
const PITCH: f64 = 0.2;

pub struct Camera<'a> {
    pub frame: &'a Frame,
    /// The plot area: the panel without the margins for labels.
    pub area: Rect,
    center: [f64; 3],
    /// Rows are screen x, screen y (downward) and depth; columns are the data axes.
    basis: [[f64; 3]; 3],
}

impl<'a> Camera<'a> {
    /// Scales `frame` to fit in `panel`.
    pub fn new(frame: &'a Frame, panel: Rect) -> Self {
        let area = Rect {
            x: panel.x + 92.0,
            y: panel.y + 40.0,
            width: panel.width - 124.0,
            height: panel.height - 116.0,
        };
        let ((sin_yaw, cos_yaw), (sin_pitch, cos_pitch)) = (YAW.sin_cos(), PITCH.sin_cos());
        let mut basis = match frame.axes.len() {
            3 => [
                [cos_yaw, sin_yaw, 0.0],
                [sin_yaw * sin_pitch, -cos_yaw * sin_pitch, -cos_pitch],
                [-sin_yaw * cos_pitch, cos_yaw * cos_pitch, -sin_pitch],
            ],
            _ => [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0; 3]],
        };
        let [half_width, half_height, _] = basis.map(|direction| {
            let terms = frame.axes.iter().zip(direction);
            terms.map(|(axis, weight)| weight.abs() * (axis.half_extent / axis.unit)).sum::<f64>()
        });
        let zoom = (area.width / half_width).min(area.height / half_height) / 2.0;
        let mut center = [0.0; 3];
        for (index, axis) in frame.axes.iter().enumerate() {
            center[index] = axis.center;
            basis.iter_mut().for_each(|direction| direction[index] *= zoom / axis.unit);
        }
        Self { frame, area, center, basis }
    }

    /// Returns the pixel x, pixel y and depth of `point`.
    pub fn project(&self, point: [f64; 3]) -> [f64; 3] {
        let [x, y, depth] = self.basis.map(|direction| {
            (0..3).map(|axis| direction[axis] * (point[axis] - self.center[axis])).sum::<f64>()
        });
        let [center_x, center_y] = self.area.center();
        [center_x + x, center_y + y, depth]
    }

    /// Returns the minimum and maximum that a 2-D plot shows along `axis`.
    pub fn get_visible_range(&self, axis: usize) -> [f64; 2] {
        let half_extent =
            [self.area.width, self.area.height][axis] / 2.0 / self.basis[axis][axis].abs();
        [self.center[axis] - half_extent, self.center[axis] + half_extent]
    }
}
