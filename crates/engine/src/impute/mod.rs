//! Estimates the missing cells of a row from the complete rows, its donors, that are nearest to it
//! in the cells that it has.

mod donors;
mod fitter;
mod imputer;
mod masked_tree;
mod subspace;

pub use fitter::ImputerFitter;
pub use imputer::Imputer;
