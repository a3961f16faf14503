//! The contents of pages and images, checked without a browser.

mod contents;
mod png_text;
mod row_images;
mod support;
mod values;
