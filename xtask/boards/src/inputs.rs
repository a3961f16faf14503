//! Reading models and rows, as `isofold` does.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use isofold_batch::{Job, Options, Source};
use isofold_core::sensor::{SensorModel, Stream};
use isofold_engine::{Metric, Model, Rows};
use xtask_boards::limits::{MAX_DIMS, MAX_FEATURES, STREAM_STORAGE_LEN};

/// A compact model, and its serialized form.
pub struct ModelFile {
    pub model: Model,
    pub bytes: Vec<u8>,
}

impl ModelFile {
    /// Reads any compact model.
    pub fn read_compact(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
        let model = Model::from_bytes(&bytes).with_context(|| name.to_string())?;
        ensure!(
            model.info().compact.is_some(),
            "{name} is a full model; shrink it with `isofold export {name} -o SMALL --flash 64KiB`"
        );
        SensorModel::open(&bytes)?;
        Ok(Self { model, bytes })
    }

    /// Reads a compact model within the firmware's limits.
    pub fn read(path: &Path) -> Result<Self> {
        let (file, name) = (Self::read_compact(path)?, path.display());
        let sensor_model = file.sensor_model();
        let (features, dims) = (sensor_model.compact().feature_count(), file.model.dims());
        ensure!(
            features <= MAX_FEATURES && dims <= MAX_DIMS,
            "{name} has {features} features and {dims} dimensions; the firmware takes {MAX_FEATURES} and {MAX_DIMS}"
        );
        let storage_len = Stream::storage_len(&sensor_model);
        ensure!(
            storage_len <= STREAM_STORAGE_LEN,
            "the windows of {name} need {storage_len} values of RAM and the firmware has \
             {STREAM_STORAGE_LEN}; fit it with a larger --hop"
        );
        Ok(file)
    }

    /// The model as a board reads it.
    pub fn sensor_model(&self) -> SensorModel<'_> {
        SensorModel::open(&self.bytes).expect("read validated the file")
    }
}

/// An input file, and the model or options that select its features.
pub struct Input<'a> {
    pub source: Source,
    model: Option<&'a Model>,
    options: Options,
}

impl<'a> Input<'a> {
    pub fn open(path: &Path, model: Option<&'a ModelFile>, features: &[String]) -> Result<Self> {
        let options = Options { features: features.into(), ..Options::default() };
        Ok(Self { source: Source::open(&[path])?, model: model.map(|file| &file.model), options })
    }

    pub fn job(&self) -> Result<Job<'_>> {
        Ok(match self.model {
            Some(model) => Job::with_features(&self.source, model.input_features(), &self.options)?,
            None => Job::new(&self.source, &self.options)?,
        })
    }

    pub fn metric(&self) -> Metric {
        self.model.map(|model| model.params().metric).unwrap_or_default()
    }

    /// Up to `count` rows, evenly spaced because the file may be sorted.
    pub fn sample_rows(&self, count: usize) -> Result<Vec<Vec<f32>>> {
        let (job, mut total) = (self.job()?, 0);
        let mut variance_check = job.variance_check();
        job.scan(self.metric(), |chunk| {
            total += chunk.features.rows().len();
            variance_check.push(chunk.features.rows());
            Ok(())
        })?;
        variance_check.check()?;
        let (count, mut seen, mut sample) = (count.min(total), 0, Vec::new());
        job.scan(self.metric(), |chunk| {
            for row in to_f32_rows(chunk.features.rows()) {
                sample.extend((seen == sample.len() * total / count).then_some(row));
                seen += 1;
            }
            Ok(())
        })?;
        Ok(sample)
    }
}

/// Converts each row to `f32`, the type that boards read.
pub fn to_f32_rows(rows: Rows) -> impl Iterator<Item = Vec<f32>> {
    (0..rows.len())
        .map(move |row| (0..rows.width()).map(|index| rows.get(row, index) as f32).collect())
}
