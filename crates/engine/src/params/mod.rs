//! The parameters of a fit, and their validation.

mod solver;
mod types;
mod validate;

pub use solver::Solver;
pub use types::{GraphMode, Method, Neighborhood, Params, Precision, RowLimit};
pub use validate::ValidParams;
