//! The output of `mapper`: a page, JSON, or a table of memberships.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{Int32Array, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use isofold_batch::{Error, Pending, Result, Source, Target, Writer};
use isofold_view::LabeledGraph;

use crate::drawing::get_extension;

/// An output file, reserved before the computation starts.
pub enum Output {
    Page(Pending),
    Json(Pending),
    Memberships(Writer),
}

impl Output {
    pub fn reserve(source: &Source, path: &Path) -> Result<Self> {
        source.check_output_path(path)?;
        Ok(match get_extension(path).as_str() {
            "html" | "htm" => Self::Page(Pending::create(path)?),
            suffix if suffix == "json" || path == Path::new("-") => {
                Self::Json(Pending::create(path)?)
            }
            "parquet" | "csv" => Self::Memberships(Writer::create(
                &Target { path: path.into(), format: None },
                build_schema(),
            )?),
            _ => {
                let message =
                    format!("{} must end with .html, .json, .parquet or .csv", path.display());
                return Err(Error::Usage(message));
            }
        })
    }

    /// Writes `graph`, or the result of `render_page` if the output is a page.
    pub fn write(
        self,
        graph: &LabeledGraph,
        render_page: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        match self {
            Self::Page(mut file) => {
                let page = render_page()?;
                file.fill(|file| file.write_all(page.as_bytes()))?;
                file.commit()
            }
            Self::Json(mut file) => {
                file.fill(|file| {
                    serde_json::to_writer(&mut *file, graph)?;
                    writeln!(file)
                })?;
                file.commit()
            }
            Self::Memberships(mut writer) => {
                for node in &graph.nodes {
                    let rows =
                        Int64Array::from_iter_values(node.rows.iter().map(|&row| row as i64));
                    let ids = Int32Array::from_value(node.id as i32, rows.len());
                    let batch =
                        RecordBatch::try_new(build_schema(), vec![Arc::new(rows), Arc::new(ids)]);
                    writer.write(&[batch.expect("the column types match")])?;
                }
                writer.finish()
            }
        }
    }
}

fn build_schema() -> SchemaRef {
    let fields = [("row", DataType::Int64), ("node", DataType::Int32)];
    Arc::new(Schema::new(Vec::from(
        fields.map(|(name, data_type)| Field::new(name, data_type, false)),
    )))
}
