//! The label, window and group options of a job, resolved against its columns.

use isofold_engine::{
    Annotation, Feature, Labels, Method, Metric, Model, ParamName, Params, RowBuffer, Rows, Window,
};

use super::definition::Job;
use crate::budget::PrefetchConfig;
use crate::error::{Error, Result};
use crate::features::{FeatureExtractor, MissingPolicy, detect_sample_rate, measure_sample_rate};
use crate::options::Missing;
use crate::scan::chunk::Chunk;
use crate::scan::labels::LabelEncoder;
use crate::scan::plan::{PassthroughMode, ScanPlan};
use crate::scan::prefetch::scan_files;
use crate::scan::window::{WindowChunk, Windower};

/// A larger relative difference in sample rate changes a window's duration noticeably.
const SAMPLE_RATE_TOLERANCE: f64 = 0.1;

/// The columns that a scan reads besides the features.
#[derive(Default)]
pub(super) struct ScanColumns {
    /// Indices into the source's columns.
    pub source_indices: Vec<usize>,
    /// The index in `source_indices` of each group column.
    pub group_indices: Vec<usize>,
    /// The index in `source_indices` of the label column.
    label_index: Option<usize>,
}

impl ScanColumns {
    /// Returns the index in `source_indices` of `source_index`, which is appended if it is new.
    fn insert(&mut self, source_index: usize) -> usize {
        let existing = self.source_indices.iter().position(|&other| other == source_index);
        existing.unwrap_or_else(|| {
            self.source_indices.push(source_index);
            self.source_indices.len() - 1
        })
    }
}

impl<'a> Job<'a> {
    /// Plans a scan whose chunks have `columns` in place of the passthrough columns.
    pub(super) fn plan_columns(
        &self,
        features: &[Feature],
        policy: MissingPolicy,
        columns: &ScanColumns,
        mode: PassthroughMode,
    ) -> Result<ScanPlan<'a>> {
        let extractor = FeatureExtractor::new(&self.catalog, features, policy)?;
        Ok(ScanPlan::new(
            self.source(),
            extractor,
            &columns.source_indices,
            mode,
            self.options.memory,
        ))
    }

    /// Returns the statistics of each window of `model` over this job's features, and warnings that
    /// the input differs from the readings of the fit.
    ///
    /// # Errors
    ///
    /// If `model` has no window or cannot impute as the options ask, or a row cannot be read or has
    /// another number of values than a reading.
    pub fn collect_windows(&self, model: &Model) -> Result<(RowBuffer, Vec<String>)> {
        let windows = model.window().zip(model.start_window_stream()?);
        let (window, stream) = windows.ok_or_else(|| ParamName::Window.reject("is not set"))?;
        let mut notes = self.compare_with_window(window)?;
        let columns = self.select_group_columns(Vec::new(), Some(window))?;
        let policy = MissingPolicy::new(self.options.missing, Method::default(), Metric::default());
        let mut plan =
            self.plan_columns(&self.features, policy, &columns, PassthroughMode::Typed)?;
        if self.options.missing == Missing::Impute {
            plan.extractor.imputer = Some(model.imputer()?.clone());
        }
        let mut windower = Windower::new(&plan, stream, &columns.group_indices);
        let mut rows = RowBuffer::new(window.to_spec()?.feature_count());
        let config = PrefetchConfig::new(&plan.sizes, self.options.memory / 4).with_small_groups();
        scan_files(&plan, &plan.list_files(), config, |chunk_group| {
            let mut chunks = chunk_group.into_iter();
            chunks.try_for_each(|chunk| Ok(rows.push(windower.push(chunk)?.chunk.features.rows())?))
        })?;
        notes.extend(rows.rows().is_empty().then(|| describe_absent_windows(window)));
        Ok((rows, notes))
    }

    /// The window of a fit of `channels`, if the options ask for one.
    pub(super) fn resolve_window(&self, channels: &[Feature]) -> Result<Option<Window>> {
        self.options.check_window()?;
        let Some(length) = self.options.window else { return Ok(None) };
        let sample_rate = match self.options.sample_rate {
            Some(rate) => Some(rate),
            None => measure_sample_rate(&self.catalog, self.options.time_column.as_deref())?,
        };
        let time_column = match &self.options.time_column {
            Some(pattern) => {
                Some(self.catalog.leaves[self.catalog.match_leaves(pattern)?[0]].name.clone())
            }
            None => None,
        };
        let group_columns = self.match_columns(self.options.group_by.iter().flatten())?;
        let window = Window {
            length,
            hop: self.options.hop.unwrap_or(length),
            sample_rate,
            time_column,
            group_by: group_columns
                .iter()
                .map(|&x| self.source().columns[x].name().into())
                .collect(),
            channels: channels.to_vec(),
        };
        window.to_spec()?;
        Ok(Some(window))
    }

    /// The group columns of `window`, and the label column.
    pub(super) fn select_fit_columns(&self, window: Option<&Window>) -> Result<ScanColumns> {
        let mut columns = self.select_group_columns(Vec::new(), window)?;
        if let Some(name) = &self.options.label {
            let source_indices = self.match_columns([name])?;
            let [source_index] = source_indices[..] else {
                let count = source_indices.len();
                return Err(Error::Usage(format!("the label `{name}` matches {count} columns")));
            };
            columns.label_index = Some(columns.insert(source_index));
        }
        Ok(columns)
    }

    /// The columns at `source_indices`, then the other group columns. Those are the ones that the
    /// options name, or else those of `window` that the source has.
    pub(super) fn select_group_columns(
        &self,
        source_indices: Vec<usize>,
        window: Option<&Window>,
    ) -> Result<ScanColumns> {
        let group_columns = match (&self.options.group_by, window) {
            (Some(names), None) if !names.is_empty() => {
                return Err(ParamName::GroupBy.reject("needs a model with a window").into());
            }
            (Some(names), _) => self.match_columns(names)?,
            (None, window) => {
                let names = window.iter().flat_map(|window| &window.group_by);
                self.match_columns(names.filter(|name| self.has_column(name)))?
            }
        };
        let mut columns = ScanColumns { source_indices, ..ScanColumns::default() };
        columns.group_indices = group_columns.into_iter().map(|x| columns.insert(x)).collect();
        Ok(columns)
    }

    /// Describes how the source differs from the readings that `window` was fitted to.
    pub(super) fn compare_with_window(&self, window: &Window) -> Result<Vec<String>> {
        let absent = (window.group_by.iter())
            .filter(|name| self.options.group_by.is_none() && !self.has_column(name));
        let mut notes: Vec<_> = absent
            .map(|name| format!("the input lacks the model's group column `{name}`, so it counts as constant in each file"))
            .collect();
        // A pipe can be read only once.
        if let Some(expected) = window.sample_rate.filter(|_| !self.source().is_streaming())
            && let Some(actual) = detect_sample_rate(&self.catalog, window.time_column.as_deref())?
            && (actual / expected - 1.0).abs() > SAMPLE_RATE_TOLERANCE
        {
            notes.push(format!(
                "the input's sample rate is {actual} Hz and the model's is {expected} Hz, so the windows have another duration; resample the input"
            ));
        }
        Ok(notes)
    }

    fn has_column(&self, name: &str) -> bool {
        self.source().columns.iter().any(|column| column.name() == name)
    }

    /// The ascending indices of the top-level columns that `patterns` match.
    fn match_columns<'p>(
        &self,
        patterns: impl IntoIterator<Item = &'p String>,
    ) -> Result<Vec<usize>> {
        let mut indices = Vec::new();
        for pattern in patterns {
            for leaf_index in self.catalog.match_leaves(pattern)? {
                let leaf = &self.catalog.leaves[leaf_index];
                self.catalog.column(leaf).check()?;
                if !leaf.path.is_empty() {
                    return Err(Error::Usage(format!(
                        "`{}` is a field of a struct; a label or a group needs a top-level column",
                        leaf.name
                    )));
                }
                indices.push(leaf.column_index);
            }
        }
        indices.sort_unstable();
        indices.dedup();
        Ok(indices)
    }
}

/// The note for an input that completes no window.
pub(super) fn describe_absent_windows(Window { length, .. }: &Window) -> String {
    format!("the input has no window: no file or group has {length} consecutive readings")
}

/// The metric that decides which input rows are valid. That of a window does not apply to its
/// readings, which may be zero.
pub(super) fn get_input_metric(params: &Params, window: Option<&Window>) -> Metric {
    window.map_or(params.metric, |_| Metric::default())
}

/// Converts the chunks of a fit's scan to training rows and their annotations.
pub(super) struct Annotator<'a> {
    windower: Option<Windower<'a>>,
    /// The encoder of the label column, and that column's index in a chunk.
    label: Option<(LabelEncoder, usize)>,
}

impl<'a> Annotator<'a> {
    /// `plan` reads `columns`.
    pub fn new(
        plan: &'a ScanPlan,
        columns: &'a ScanColumns,
        window: Option<&Window>,
    ) -> Result<Self> {
        let stream = window.map(Window::start_stream).transpose()?;
        let windower = stream.map(|stream| Windower::new(plan, stream, &columns.group_indices));
        let label = (columns.label_index).map(|index| {
            let is_text_file = plan.source.columns[columns.source_indices[index]].text.is_some();
            LabelEncoder::new(plan.schema.field(index), is_text_file)
                .map(|encoder| (encoder, index))
        });
        Ok(Self { windower, label: label.transpose()? })
    }

    /// Calls `visit` with the training rows of `chunk`, and an annotation for each or for none.
    pub fn visit_rows(
        &mut self,
        chunk: Chunk,
        visit: impl FnOnce(Rows, &[Annotation]) -> Result<()>,
    ) -> Result<()> {
        let WindowChunk { chunk, groups } = match &mut self.windower {
            Some(windower) => windower.push(chunk)?,
            None => WindowChunk { chunk, groups: Vec::new() },
        };
        let mut annotations: Vec<_> =
            groups.into_iter().map(|group| Annotation { group, ..Annotation::default() }).collect();
        if let Some((encoder, index)) = &mut self.label {
            let classes = encoder.encode(chunk.passthrough.column(*index))?;
            let validity = chunk.features.validity();
            let rows = (0..classes.len()).filter(|&row| validity.is_none_or(|x| x.is_valid(row)));
            annotations.resize(chunk.features.rows().len(), Annotation::default());
            annotations.iter_mut().zip(rows).for_each(|(item, row)| item.class = classes[row]);
        }
        visit(chunk.features.rows(), &annotations)
    }

    pub fn into_labels(self) -> Option<Labels> {
        self.label.map(|(encoder, _)| encoder.into_labels())
    }
}
