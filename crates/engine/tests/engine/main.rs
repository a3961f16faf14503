//! Tests of the engine through its public interface.

mod compact;
mod degenerate;
mod determinism;
mod diagnostics;
mod export;
mod imputation;
mod inverse;
mod large_models;
mod linear;
mod mds;
mod methods;
mod metrics;
mod model_file;
mod outliers;
mod precomputed;
mod quality;
mod reference;
mod repairs;
mod scoring;
mod sparse;
mod support;
