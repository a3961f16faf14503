//! Limits on the size of a fit.

/// The maximum number of values in a row.
pub const MAX_FEATURES: usize = 1 << 20;
/// The maximum number of output dimensions.
pub const MAX_DIMS: usize = 1024;
/// The maximum number of neighbors of a row.
pub const MAX_NEIGHBORS: usize = 4096;
/// The maximum number of rows in a sample. Row indices must fit in the lanes of an `f32` vector.
pub const MAX_SAMPLE: usize = 1 << 28;
/// The default memory budget, in bytes.
pub const DEFAULT_MEMORY: u64 = 2 << 30;
