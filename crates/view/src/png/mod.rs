//! Scatter plots as PNG images, rendered in one streaming pass.

mod axes;
mod camera;
mod canvas;
mod legend;
mod names;
mod points;
pub mod scatter;
mod shaping;
mod ticks;
