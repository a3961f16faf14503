//! The neighborhood graph, its connected components, and edges that connect them.

pub mod bridges;
mod csr;
mod edge;
mod union_find;

pub use csr::CsrGraph;
pub use edge::{Edge, build_edges};
pub use union_find::UnionFind;
