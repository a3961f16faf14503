//! From raw readings to coordinates, a label and an anomaly score.
//!
//! A [`SensorModel`] is a compact model with the optional sections that a board needs: the window,
//! the sample rate, names, labels and the anomaly threshold. A [`Stream`] feeds it readings.

mod model;
mod sections;
mod stream;

pub use model::{Prediction, SensorModel};
pub use sections::{Names, SensorSections};
pub use stream::Stream;
