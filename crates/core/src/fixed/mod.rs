//! Isomap in a fixed amount of memory.

mod calibrate;
mod encode;
mod fit;
mod graph;
mod isomap;
mod join;
mod learner;
mod memory;
mod power;
mod search;
mod table;

pub use fit::FitSummary;
pub use isomap::{Isomap, Point};
pub use learner::{Learner, LearnerConfig, ModelFile};
pub use memory::workspace;
