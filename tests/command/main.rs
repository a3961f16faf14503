//! The `isofold` command, run on files as its users run it.

mod categories;
mod columns;
mod datasets;
mod diagnostics;
mod directories;
mod drift;
mod embed;
mod encodings;
mod errors;
mod export;
mod identifiers;
mod imputation;
mod inverse;
mod matrices;
mod omissions;
mod outputs;
mod passthrough_types;
mod pipes;
mod plots;
mod sensors;
mod sources;
mod support;
mod text;
mod text_formats;
mod text_properties;
mod variance;
