//! Reads a column that a file does not store as nulls.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::{FieldRef, Fields};

use super::reader::{ColumnProjection, DecodedBatch, FormatReader, Fragment, Stream};
use crate::error::FileError;
use crate::format::Format;

pub(crate) struct NullColumnReader {
    pub reader: Box<dyn FormatReader>,
    pub stored_names: Arc<HashSet<String>>,
}

impl FormatReader for NullColumnReader {
    fn split_fragments(
        &self,
        projection: &Arc<ColumnProjection>,
    ) -> Result<Stream<Fragment>, FileError> {
        let is_stored = |field: &&FieldRef| self.stored_names.contains(field.name());
        if projection.features.iter().chain(&projection.passthrough).all(|field| is_stored(&field))
        {
            return self.reader.split_fragments(projection);
        }
        let fragments = self.reader.split_fragments(&Arc::new(ColumnProjection {
            features: projection.features.iter().filter(is_stored).cloned().collect(),
            passthrough: projection.passthrough.iter().filter(is_stored).cloned().collect(),
            ..ColumnProjection::clone(projection)
        }))?;
        let (projection, stored_names) = (projection.clone(), self.stored_names.clone());
        let insert_nulls = move |batch: DecodedBatch| {
            let complete = |arrays: Vec<ArrayRef>, fields: &Fields| {
                let mut arrays = arrays.into_iter();
                let get_array = |field: &FieldRef| match stored_names.contains(field.name()) {
                    true => arrays.next().expect("there is an array for each stored field"),
                    false => new_null_array(field.data_type(), batch.row_count),
                };
                fields.iter().map(get_array).collect()
            };
            DecodedBatch {
                features: complete(batch.features, &projection.features),
                passthrough: complete(batch.passthrough, &projection.passthrough),
                ..batch
            }
        };
        Ok(Box::new(fragments.map(move |fragment| {
            let insert_nulls = insert_nulls.clone();
            Ok(Box::new(fragment?.map(move |batch| batch.map(&insert_nulls))) as Fragment)
        })))
    }

    fn format(&self) -> Option<Format> {
        self.reader.format()
    }

    fn is_streaming(&self) -> bool {
        self.reader.is_streaming()
    }
}
