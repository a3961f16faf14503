//! The result of rendering a plot.

use std::fmt;

/// A rendered page or image.
#[derive(Clone, Debug)]
pub struct Rendered<T> {
    /// The complete file.
    pub content: T,
    /// What the file omits. It displays these warnings too.
    pub warnings: Vec<PlotWarning>,
}

/// Data that a plot omits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each message explains its variant and fields")]
pub enum PlotWarning {
    Sampled { sample_count: u64, row_count: u64 },
    MissingCoordinates { row_count: u64 },
    OutliersOutOfView { row_count: u64 },
    ColumnsOmitted { column_count: usize },
    ValuesRounded,
    ImagesSampled { image_count: u64, row_count: u64 },
    MissingGlyphs { character_count: usize, example: char },
}

impl fmt::Display for PlotWarning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Sampled { sample_count, row_count } => {
                let [sample_count, row_count] = [sample_count, row_count].map(format_thousands);
                write!(f, "the page shows a sample of {sample_count} of the {row_count} rows")
            }
            Self::MissingCoordinates { row_count: 1 } => {
                f.write_str("1 row has no coordinates and is not drawn")
            }
            Self::MissingCoordinates { row_count } => {
                let row_count = format_thousands(row_count);
                write!(f, "{row_count} rows have no coordinates and are not drawn")
            }
            Self::OutliersOutOfView { row_count: 1 } => f.write_str("1 outlier is out of view"),
            Self::OutliersOutOfView { row_count } => {
                write!(f, "{} outliers are out of view", format_thousands(row_count))
            }
            Self::ValuesRounded => f.write_str("values marked ≈ are rounded to fit on the page"),
            Self::ImagesSampled { image_count, row_count } => {
                let [image_count, row_count] = [image_count, row_count].map(format_thousands);
                write!(f, "the page has images for {image_count} of the {row_count} rows")
            }
            Self::MissingGlyphs { character_count, example } => write!(
                f,
                "the font lacks {character_count} character(s), such as U+{:04X}; an .html page shows them",
                u32::from(example)
            ),
            Self::ColumnsOmitted { column_count: 1 } => {
                f.write_str("1 tooltip column does not fit on the page")
            }
            Self::ColumnsOmitted { column_count } => {
                write!(f, "{column_count} tooltip columns do not fit on the page")
            }
        }
    }
}

/// Formats `count` with commas as thousands separators.
pub fn format_thousands(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", format_thousands(count / 1000), count % 1000),
    }
}
