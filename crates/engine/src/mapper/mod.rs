//! Mapper (Singh, Mémoli and Carlsson, 2007): a graph of the data's clusters, loops and branches.
//!
//! A lens maps each row to a number, overlapping bins cover its range, the rows of each bin are
//! clustered, and an edge connects each pair of clusters that share a row.
//!
//! ```
//! use isofold_engine::mapper::{Lens, MapperParams};
//! use isofold_engine::{Rows, Silent};
//!
//! let angles = (0..500).map(|step| f64::from(step) / 500.0 * std::f64::consts::TAU);
//! let circle: Vec<_> = angles.flat_map(|angle| [angle.cos(), angle.sin()]).collect();
//! let x = circle.iter().copied().step_by(2).collect();
//!
//! let mapper = MapperParams { lenses: vec![Lens::Column("x".into())], ..Default::default() }.check()?;
//! let graph = mapper.fit(&Rows::new(&circle[..], 2)?, vec![x], &Silent)?.graph();
//! assert_eq!((graph.nodes.len(), graph.edges.len()), (18, 18)); // One loop.
//! # Ok::<(), isofold_engine::Error>(())
//! ```

mod assign;
mod bin_clusterer;
mod block_distances;
#[cfg(test)]
mod clusterer_tests;
mod clustering;
mod condensed;
mod cover;
mod cut;
mod dbscan;
mod fit;
mod lens;
mod linkage;
mod neighborhoods;
mod params;
mod result;
mod sample;
mod scan;
mod subdivision;
#[cfg(test)]
mod tests;
mod valid_params;

pub use crate::data::RowSource;
pub use clustering::{CoverClustering, MapperGraph, NOISE, Node};
pub use params::*;
pub use result::MapperResult;
pub use valid_params::ValidMapperParams;
