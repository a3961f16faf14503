//! The rules that keep a column of numbers out of the default features, and their reasons.

use std::fmt;

use serde::Serialize;

use super::catalog::ColumnCatalog;
use super::content::Content;
use super::leaf::Leaf;

/// A column that holds numbers or vectors, or seems to, and is not a feature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct OmittedColumn {
    /// Dotted, for a field of a struct.
    pub name: String,
    /// Why it is not a feature.
    pub reason: OmissionReason,
}

/// Why a column of numbers is not a feature. It is displayed as a phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum OmissionReason {
    /// `Options::exclude` matches it.
    Excluded,
    /// `Options::features` does not match it.
    NotSelected,
    /// It is a pandas index, or an unnamed first column.
    Index,
    /// It is a key in the names of partition directories.
    PartitionKey,
    /// It is named `id`, `index` or `*_id`.
    IdentifierName,
    /// It is named `label`, `class`, `target` or `target_*`.
    LabelName,
    /// It has the name of an identifier, such as `customerId`, and holds integers.
    Identifier,
    /// It has the name and the values of a counter, such as `row` or `frame`.
    Counter,
    /// It has the name of a clock, and holds ascending values or Unix times.
    Clock,
    /// It labels the rows of a distance matrix.
    MatrixLabels,
    /// The input has a vector column, which is the default feature.
    BesideVector,
    /// It holds booleans, or a dictionary of numbers.
    Categorical,
    /// It holds strings of digits, such as postal codes.
    DigitStrings,
    /// It holds strings such as `52.5, 13.4`, or `1.500` beside `925`.
    FormattedStrings,
    /// It holds strings such as `0.37 kg` or `acc:0.1`.
    AnnotatedStrings,
    /// It holds bytes of one length, whose number type is unknown.
    RawBytes,
    /// Its numbers are inside a type that is no vector, such as a map.
    UnsupportedType,
}

impl OmissionReason {
    /// Whether the options, rather than a default rule, omitted the column.
    pub fn is_requested(self) -> bool {
        matches!(self, Self::Excluded | Self::NotSelected)
    }
}

impl fmt::Display for OmissionReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Excluded => "excluded",
            Self::NotSelected => "not selected",
            Self::Index => "row index",
            Self::PartitionKey => "partition key",
            Self::IdentifierName => "named like an identifier",
            Self::LabelName => "named like a label",
            Self::Identifier => "integer identifier",
            Self::Counter => "counter",
            Self::Clock => "clock or timestamp",
            Self::MatrixLabels => "row labels of the matrix",
            Self::BesideVector => "beside a vector column",
            Self::Categorical => "boolean or categorical",
            Self::DigitStrings => "digits stored as strings",
            Self::FormattedStrings => "formatted numbers stored as strings",
            Self::AnnotatedStrings => "numbers with a unit or a tag",
            Self::RawBytes => "raw bytes; store a vector as a list of numbers",
            Self::UnsupportedType => "numbers in a type that is not a vector",
        })
    }
}

/// The reason that applies even to a column that a glob matches.
pub(super) fn find_type_reason(
    catalog: &ColumnCatalog,
    leaf: &Leaf,
    content: Content,
) -> Option<OmissionReason> {
    match content {
        _ if catalog.column(leaf).is_partition => Some(OmissionReason::PartitionKey),
        Content::Category => Some(OmissionReason::Categorical),
        Content::DigitStrings => Some(OmissionReason::DigitStrings),
        Content::FormattedStrings => Some(OmissionReason::FormattedStrings),
        Content::AnnotatedStrings => Some(OmissionReason::AnnotatedStrings),
        Content::RawBytes => Some(OmissionReason::RawBytes),
        Content::NestedNumbers => Some(OmissionReason::UnsupportedType),
        Content::Number | Content::Vector | Content::Empty | Content::Other => None,
    }
}

/// The reason that applies to every default selection, including that of a distance matrix.
pub(super) fn find_index_reason(catalog: &ColumnCatalog, leaf: &Leaf) -> Option<OmissionReason> {
    // Polars stores a partition key in the files too.
    if catalog.source.files[0].partitions.has(&leaf.name) {
        return Some(OmissionReason::PartitionKey);
    }
    let is_index = catalog.column(leaf).is_index
        || leaf.name.starts_with("__index_level_")
        || leaf.name.starts_with("Unnamed: 0")
        || (leaf.column_index == 0 && leaf.name.is_empty());
    is_index.then_some(OmissionReason::Index)
}

/// The reason that the name of `leaf`, or the last part of a dotted name, gives.
pub(super) fn find_name_reason(leaf: &Leaf) -> Option<OmissionReason> {
    [Some(&leaf.name), leaf.path.last()].into_iter().flatten().find_map(|name| {
        match name.to_lowercase().as_str() {
            "id" | "index" => Some(OmissionReason::IdentifierName),
            "label" | "target" | "class" => Some(OmissionReason::LabelName),
            name if name.ends_with("_id") => Some(OmissionReason::IdentifierName),
            name => name.starts_with("target_").then_some(OmissionReason::LabelName),
        }
    })
}
