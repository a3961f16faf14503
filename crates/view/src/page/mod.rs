//! Single-file HTML pages: the scripts in `web/`, and a payload of JSON and binary arrays.

pub mod column_sample;
pub mod document;
pub mod encoded_array;
mod rare_classes;
pub mod row_images;
pub mod scatter;
