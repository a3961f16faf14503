//! Vector kernels. Each is written once for every vector width, and chosen at run time.
//!
//! A function that takes a [`Simd`] token is `#[inline(always)]`: it gains the instructions of its
//! caller only by becoming part of it.

mod bytes;
mod dispatch;
mod packed;
mod pair;
mod prefetch;
mod vector;

pub use bytes::multiply_byte_pairs;
pub use dispatch::level;
#[cfg(test)]
pub use dispatch::run_on_every_backend;
pub(crate) use dispatch::vectorized;
pub use packed::{AlignedLanes, PackedMatrix};
pub use pair::{add_difference, dot, reduced_distance};
pub use prefetch::{prefetch, prefetch_all};
pub use vector::*;
