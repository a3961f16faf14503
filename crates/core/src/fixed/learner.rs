//! Learns what is normal on the device, and serializes it as a compact model.

use core::task::Poll;

use bytemuck::cast_slice_mut;

use super::calibrate;
use super::encode::{self, ModelBuffers};
use super::fit::{FitState, FitStep, FitSummary};
use super::isomap::MAX_MAGNITUDE;
use super::memory::{self, take_slice};
use super::{graph, power};
use crate::compact::{Affine, CompactSections, Quantization};
use crate::container::{self, Section};
use crate::error::{Error, check_range, get_prefix};
use crate::sensor::SensorSections;
use crate::window::{STATISTIC_COUNT, WindowSpec};

const NEIGHBOR_COUNT: usize = 8;
/// Farthest-point landmarks. More would cost 2 bytes for each window, and change little.
const MAX_LANDMARK_COUNT: usize = 16;
const MAX_SECTION_COUNT: usize = CompactSections::MAX_COUNT + SensorSections::MAX_COUNT;

/// What a [`Learner`] fits.
#[derive(Clone, Copy, Debug)]
pub struct LearnerConfig<'a> {
    /// The window whose features are pushed.
    pub window: WindowSpec,
    /// The maximum number of windows, up to [`Learner::MAX_CAPACITY`].
    pub capacity: usize,
    /// The output dimensions, from 1 to 4.
    pub dims: usize,
    /// The readings per second, saved in the model.
    pub sample_rate: Option<f32>,
    /// The channels' names, each followed by `\0`, saved in the model. It may be empty.
    pub channel_names: &'a str,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Collect,
    /// The index of the next window to hold out.
    Calibrate(usize),
    Embed,
    Done,
}

/// Collects windows of up to `FEATURES` features, standardizes them, calibrates an anomaly
/// threshold on held-out blocks, and fits Isomap. The result is a compact model's file: store it,
/// and open it with [`SensorModel::open`](crate::sensor::SensorModel::open).
///
/// ```
/// use core::convert::Infallible;
///
/// use isofold_core::window::{SlidingWindow, WindowSpec};
/// use isofold_core::{Learner, LearnerConfig};
///
/// let spec = WindowSpec::new(20, 10, 1).unwrap();
/// let config =
///     LearnerConfig { window: spec, capacity: 64, dims: 2, sample_rate: None, channel_names: "" };
/// let mut storage = [0.0; Learner::<4>::storage_len(64)];
/// let mut learner = Learner::<4>::new(config, &mut storage)?;
/// let mut window = SlidingWindow::new(spec, [0.0; 12])?;
/// for step in 0..600 {
///     if let Some(features) = window.push(&[(step as f32 / 7.0).sin()])? {
///         learner.push(features)?;
///     }
/// }
/// while learner.fit_step()?.is_pending() {}
/// let mut flash = Vec::new();
/// learner.file()?.write(|bytes| Ok::<_, Infallible>(flash.extend(bytes)));
/// assert_eq!(flash.first_chunk(), Some(&isofold_core::container::MAGIC));
/// # Ok::<(), isofold_core::Error>(())
/// ```
pub struct Learner<'a, const FEATURES: usize> {
    config: LearnerConfig<'a>,
    /// The window's length and hop, as the file stores them.
    window_section: [u32; 2],
    /// The windows in time order, padded with zeros. A fit standardizes and reorders them.
    rows: &'a mut [[f32; FEATURES]],
    row_count: usize,
    /// Each feature's standardization and, once fitted, its quantization too.
    inputs: &'a mut [Affine],
    workspace: &'a mut [u8],
    stage: Stage,
    fit: FitState,
    quantization: Quantization,
    threshold: [f32; 1],
}

/// The file of a fitted [`Learner`].
#[derive(Clone, Debug)]
pub struct ModelFile<'a>(heapless::Vec<Section<'a>, MAX_SECTION_COUNT>);

impl ModelFile<'_> {
    /// The length in bytes, which is a multiple of 8.
    pub fn length(&self) -> usize {
        container::file_length(&self.0)
    }

    /// Serializes the file to `sink` in consecutive chunks of any length, and returns its checksum.
    ///
    /// # Errors
    ///
    /// The first error that `sink` returns.
    pub fn write<E>(&self, sink: impl FnMut(&[u8]) -> Result<(), E>) -> Result<u64, E> {
        container::write(&self.0, sink)
    }
}

impl<'a, const FEATURES: usize> Learner<'a, FEATURES> {
    /// The maximum [`LearnerConfig::capacity`].
    pub const MAX_CAPACITY: usize = graph::MAX_EDGES / NEIGHBOR_COUNT;
    /// A threshold cannot be estimated from fewer disjoint windows.
    pub const MIN_DISJOINT_WINDOW_COUNT: usize = 8;

    /// The values of storage that [`new`](Self::new) needs for `capacity` windows.
    pub const fn storage_len(capacity: usize) -> usize {
        let fit_bytes = memory::workspace(capacity, NEIGHBOR_COUNT, MAX_LANDMARK_COUNT);
        let encode_bytes = memory::fitted_bytes(capacity, MAX_LANDMARK_COUNT)
            + ModelBuffers::count_bytes(capacity, FEATURES);
        let workspace_bytes = if fit_bytes > encode_bytes { fit_bytes } else { encode_bytes };
        (capacity + 2) * FEATURES + workspace_bytes.div_ceil(size_of::<f32>())
    }

    /// An upper bound on [`ModelFile::length`], if the channel names take `name_bytes`.
    pub const fn max_file_length(capacity: usize, name_bytes: usize) -> usize {
        let payload_bytes = ModelBuffers::count_bytes(capacity, FEATURES)
            + FEATURES * size_of::<Affine>()
            + name_bytes;
        container::max_file_length(MAX_SECTION_COUNT, payload_bytes)
    }

    /// A learner with no windows. The contents of `storage` do not matter.
    ///
    /// # Errors
    ///
    /// [`Error::Config`] if a field of `config` is out of range, `capacity` is under
    /// [`min_len`](Self::min_len) or the window has over `FEATURES` features; [`Error::Buffer`] if
    /// `storage` is shorter than [`storage_len`](Self::storage_len).
    pub fn new(config: LearnerConfig<'a>, storage: &'a mut [f32]) -> Result<Self, Error> {
        let LearnerConfig { window, capacity, dims, sample_rate, channel_names } = config;
        let require = |name, is_valid: bool| is_valid.then_some(()).ok_or(Error::Config { name });
        require("channel_count", window.feature_count() <= FEATURES)?;
        let min_capacity = Self::MIN_DISJOINT_WINDOW_COUNT * window.overlap_count();
        require("capacity", (min_capacity..=Self::MAX_CAPACITY).contains(&capacity))?;
        require("dims", (1..=power::MAX_DIMS).contains(&dims))?;
        require("sample_rate", sample_rate.is_none_or(|rate| rate > 0.0 && rate.is_finite()))?;
        let name_count = channel_names.bytes().filter(|&byte| byte == 0).count();
        require(
            "channel_names",
            channel_names.is_empty()
                || channel_names.ends_with('\0') && name_count == window.channel_count(),
        )?;

        let (rows, rest) =
            get_prefix(storage, Self::storage_len(capacity))?.split_at_mut(capacity * FEATURES);
        let mut workspace = cast_slice_mut(rest);
        Ok(Self {
            config,
            window_section: [window.length() as u32, window.hop() as u32],
            rows: rows.as_chunks_mut().0,
            row_count: 0,
            inputs: take_slice(&mut workspace, window.feature_count()),
            workspace,
            stage: Stage::Collect,
            fit: FitState::IDLE,
            quantization: Quantization::default(),
            threshold: [0.0],
        })
    }

    /// The configuration given to [`new`](Self::new).
    pub fn config(&self) -> &LearnerConfig<'a> {
        &self.config
    }

    /// The number of windows pushed.
    pub fn len(&self) -> usize {
        self.row_count
    }

    /// Whether no window has been pushed.
    pub fn is_empty(&self) -> bool {
        self.row_count == 0
    }

    /// Whether [`push`](Self::push) accepts no more windows.
    pub fn is_full(&self) -> bool {
        self.row_count == self.rows.len() || !matches!(self.stage, Stage::Collect)
    }

    /// The number of windows that a fit needs.
    pub fn min_len(&self) -> usize {
        Self::MIN_DISJOINT_WINDOW_COUNT * self.config.window.overlap_count()
    }

    /// Discards the windows and the fit.
    pub fn clear(&mut self) {
        (self.row_count, self.stage) = (0, Stage::Collect);
    }

    /// Adds the `features` of the next window in time order.
    ///
    /// # Errors
    ///
    /// [`Error::FeatureCount`] or [`Error::OutOfRange`] for invalid `features`; [`Error::Full`]
    /// after `capacity` windows, or once a fit has started.
    pub fn push(&mut self, features: &[f32]) -> Result<(), Error> {
        if features.len() != self.inputs.len() {
            let (expected, actual) = (self.inputs.len(), features.len());
            return Err(Error::FeatureCount { expected, actual });
        }
        check_range(features, MAX_MAGNITUDE)?;
        if self.is_full() {
            return Err(Error::Full { capacity: self.row_count });
        }
        let row = &mut self.rows[self.row_count];
        row.fill(0.0);
        row[..features.len()].copy_from_slice(features);
        self.row_count += 1;
        Ok(())
    }

    /// Runs one step of the fit. Each takes at most a few passes over the windows.
    ///
    /// # Errors
    ///
    /// [`Error::TooFewWindows`] before [`min_len`](Self::min_len) windows, which are kept;
    /// [`Error::NoConvergence`] if the eigensolver fails, which discards them.
    pub fn fit_step(&mut self) -> Result<Poll<FitSummary>, Error> {
        let (row_count, overlap_count) = (self.row_count, self.config.window.overlap_count());
        if row_count < self.min_len() {
            return Err(Error::TooFewWindows { expected: self.min_len(), actual: row_count });
        }
        let rows = &mut self.rows[..row_count];
        let held_out_distances = take_slice::<f32>(&mut &mut *self.workspace, row_count);
        match self.stage {
            Stage::Collect => {
                calibrate::standardize(rows, self.inputs.as_chunks_mut::<STATISTIC_COUNT>().0);
                self.stage = Stage::Calibrate(0);
            }
            Stage::Calibrate(row) if row < row_count => {
                held_out_distances[row] = calibrate::measure_held_out(rows, row, overlap_count);
                self.stage = Stage::Calibrate(row + 1);
            }
            Stage::Calibrate(_) => {
                self.threshold = [calibrate::compute_threshold(held_out_distances, overlap_count)];
                self.fit.start(row_count, row_count.min(MAX_LANDMARK_COUNT));
                self.stage = Stage::Embed;
            }
            Stage::Embed if matches!(self.fit.next_step, FitStep::Done) => {
                let (fit, dims) = (&self.fit, self.config.dims);
                self.quantization =
                    encode::encode_model(rows, fit, dims, self.inputs, self.workspace);
                self.threshold[0] =
                    self.threshold[0].max(self.quantization.max_error(self.inputs.len()));
                self.stage = Stage::Done;
            }
            Stage::Embed => {
                let dims = self.config.dims;
                let step = self.fit.step::<FEATURES, NEIGHBOR_COUNT>(rows, dims, self.workspace);
                step.inspect_err(|_| self.clear())?;
            }
            Stage::Done => return Ok(Poll::Ready(self.fit.summary)),
        }
        Ok(Poll::Pending)
    }

    /// The fitted model's file.
    ///
    /// # Errors
    ///
    /// [`Error::NotFitted`] until [`fit_step`](Self::fit_step) is ready.
    pub fn file(&mut self) -> Result<ModelFile<'_>, Error> {
        if !matches!(self.stage, Stage::Done) {
            return Err(Error::NotFitted);
        }
        let (_, buffers) =
            ModelBuffers::split(self.workspace, &self.fit, self.inputs.len(), self.config.dims);
        let compact = buffers.into_sections(&self.quantization, self.inputs);
        let sensor = SensorSections {
            window: &self.window_section,
            sample_rate: self.config.sample_rate.as_slice(),
            channel_names: self.config.channel_names.as_bytes(),
            threshold: &self.threshold,
            ..SensorSections::default()
        };
        Ok(ModelFile(compact.sections().chain(sensor.sections()).collect()))
    }
}
