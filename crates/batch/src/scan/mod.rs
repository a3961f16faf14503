//! One pass over a source: which columns to decode, and decoding them ahead of their use.

pub(crate) mod chunk;
pub(crate) mod labels;
pub(crate) mod plan;
pub(crate) mod prefetch;
pub(crate) mod window;
