//! Decodes a block of records into the projected columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::DataType;

use super::blocks::Block;
use super::builder::ColumnBuilder;
use super::inference::CellExample;
use super::record::{Cell, KeyIndex};
use super::syntax::Syntax;
use crate::cell::{CellType, DecimalSeparator, NumberFormat, excerpt};
use crate::error::{CellError, FileError};
use crate::read::reader::{ColumnProjection, DecodedBatch, VERBATIM_KEY, positions};
use crate::schema::types::get_item_type;

/// Everything that is known about a file before its rows are decoded.
pub(super) struct TableLayout {
    pub syntax: Syntax,
    /// Frozen.
    pub keys: KeyIndex,
    pub number_format: NumberFormat,
    /// Records from this line on are padding.
    pub end_line: u64,
    /// For each column of vectors that has a cell that is no vector, the first such cell.
    pub invalid_vectors: HashMap<String, CellExample>,
}

pub(super) struct BlockDecoder {
    layout: Arc<TableLayout>,
    projection: Arc<ColumnProjection>,
    /// The index in a record of each feature, then of each passthrough column.
    cell_indices: Vec<usize>,
}

impl BlockDecoder {
    /// # Errors
    ///
    /// If the file lacks a projected column, or a feature has a broken vector.
    pub fn new(
        layout: Arc<TableLayout>,
        projection: Arc<ColumnProjection>,
    ) -> Result<Self, FileError> {
        let names = layout.syntax.get_names(&layout.keys);
        let mut cell_indices = positions(names.iter(), &projection.features)?;
        cell_indices.extend(positions(names.iter(), &projection.passthrough)?);
        // Such a column has type text, so decoding it as a number would blame its first row.
        for field in
            projection.features.iter().filter(|field| get_item_type(field.data_type()).is_none())
        {
            if let Some(example) = layout.invalid_vectors.get(field.name()) {
                return Err(FileError::Cell {
                    row: example.row as usize,
                    line: Some(example.line),
                    column: field.name().clone(),
                    cause: match example.cell_type {
                        CellType::ElidedVector => CellError::Elided,
                        _ => CellError::Text(example.text.clone()),
                    },
                });
            }
        }
        Ok(Self { layout, projection, cell_indices })
    }

    /// # Errors
    ///
    /// If a line is not a row, or a cell is not of its column's type.
    pub fn decode(&self, block: &Block) -> Result<DecodedBatch, FileError> {
        let TableLayout { syntax, keys, number_format, end_line, .. } = &*self.layout;
        let ColumnProjection { features, passthrough, .. } = &*self.projection;
        let mut builders: Vec<_> = (features.iter())
            .map(|field| match field.metadata().contains_key(VERBATIM_KEY) {
                true => ColumnBuilder::for_passthrough(&DataType::Utf8, *number_format),
                false => ColumnBuilder::for_feature(field.data_type(), *number_format),
            })
            .chain(
                passthrough
                    .iter()
                    .map(|field| ColumnBuilder::for_passthrough(field.data_type(), *number_format)),
            )
            .collect();
        let (mut lines, empty) = (Vec::new(), Cell::default());
        syntax.visit_records(block.to_str()?, block.first_line, &mut keys.clone(), |record| {
            if record.line >= *end_line {
                return Ok(());
            }
            for (builder, &index) in builders.iter_mut().zip(&self.cell_indices) {
                let cell = record.cells.get(index).unwrap_or(&empty);
                if !builder.append(cell) {
                    return Err(FileError::Cell {
                        row: lines.len(),
                        line: Some(record.line),
                        column: syntax.get_names(keys)[index].clone(),
                        cause: self.diagnose_cell(&cell.text),
                    });
                }
            }
            lines.push(record.line);
            Ok(())
        })?;
        let mut arrays: Vec<_> = builders.into_iter().map(ColumnBuilder::finish).collect();
        let passthrough = arrays.split_off(features.len());
        Ok(DecodedBatch { row_count: lines.len(), features: arrays, passthrough, lines })
    }

    fn diagnose_cell(&self, text: &str) -> CellError {
        let is_number = |decimal| NumberFormat::Grouped(decimal).parse(text).is_some();
        if CellType::classify(text) == CellType::ElidedVector {
            CellError::Elided
        } else if self.layout.number_format.parse(text).is_some() {
            CellError::Inexact(excerpt(text))
        } else if self.layout.syntax.dialect().is_some()
            && (is_number(DecimalSeparator::Point) || is_number(DecimalSeparator::Comma))
        {
            CellError::Separator(excerpt(text))
        } else {
            CellError::Text(excerpt(text))
        }
    }
}
