//! Maps coordinates back to features.

mod interpolator;
mod transform;

pub use transform::{Inverse, get_projection};
