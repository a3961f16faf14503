//! The extension module `isofold._native`: conversions between Python and the other crates.
//!
//! `isofold/_native.pyi` declares its types.

mod arrays;
mod completion;
mod error;
mod imputer;
mod inverse;
mod jobs;
mod keywords;
mod labels;
mod model;
mod scoring;
mod table;
mod threads;
mod views;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::completion::{
        fit_imputer, impute_rows, inverse_transform_rows, read_incomplete, transform_incomplete,
    };
    #[pymodule_export]
    use crate::imputer::Imputer;
    #[pymodule_export]
    use crate::inverse::{inverse_transform_files, inverse_transform_table};
    #[pymodule_export]
    use crate::jobs::{embed_files, fit_table, transform_files, transform_table};
    #[pymodule_export]
    use crate::keywords::{get_memory_limit, get_sample_size};
    #[pymodule_export]
    use crate::model::{Model, fit_array};
    #[pymodule_export]
    use crate::scoring::{predict_rows, read_windows, score_rows};
    #[pymodule_export]
    use crate::table::ArrowTable;
    #[pymodule_export]
    use crate::views::{fit_mapper, render_html, render_mapper_html, render_png, write_file};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
