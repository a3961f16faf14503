//! Parquet, a few row groups at a time.

mod codec;
mod footer;
mod fragment;
mod legacy_types;
mod levels;
mod numbers;
mod pages;
mod reader;
mod row_groups;
mod runs;
mod thrift;
mod values;

pub(super) use reader::{ParquetReader, open};
