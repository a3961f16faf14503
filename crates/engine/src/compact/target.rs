//! What a compact model's file holds besides its prototypes.

use isofold_core::sensor::{SensorModel, SensorSections};
use isofold_core::window::WindowSpec;

use crate::data::Feature;
use crate::error::{ParamName, Result};
use crate::labels::Labels;
use crate::window::Window;

/// The names of more channels would take flash from the prototypes, and no sensor has as many.
const MAX_NAMED_CHANNELS: usize = 64;

/// The parts of a model's metadata that a board needs in sections of their own.
#[derive(Clone, Copy)]
pub struct ModelSchema<'a> {
    pub features: &'a [Feature],
    pub window: Option<&'a Window>,
    pub labels: Option<&'a Labels>,
}

impl ModelSchema<'_> {
    /// Whether `model` has these features, this window and as many classes.
    pub(super) fn is_consistent_with(self, model: &SensorModel) -> Result<bool> {
        Ok(model.compact().feature_count() == Feature::count_values(self.features)
            && model.window() == self.window.map(Window::to_spec).transpose()?
            && model.class_names().len() == self.labels.map_or(0, |labels| labels.classes.len()))
    }
}

/// The size and the fixed contents of the file to build.
pub struct ExportTarget<'a> {
    pub(super) metadata_json: &'a [u8],
    pub(super) flash_bytes: u64,
    pub(super) window: Option<WindowSpec>,
    /// Lacks the labels and the threshold.
    pub(super) sensor: OwnedSensorSections,
}

impl<'a> ExportTarget<'a> {
    /// # Errors
    /// Fails if the name of a class contains a zero byte.
    pub fn new(schema: ModelSchema, metadata_json: &'a [u8], flash_bytes: u64) -> Result<Self> {
        let window = schema.window.map(Window::to_spec).transpose()?;
        let channels = schema.window.map_or(schema.features, |window| &window.channels);
        let has_names = Feature::count_values(channels) <= MAX_NAMED_CHANNELS;
        let channel_names = channels.iter().filter(|_| has_names).flat_map(|channel| {
            (0..channel.length.unwrap_or(1)).map(|index| channel.get_value_name(index))
        });
        let class_names = join_names(schema.labels.iter().flat_map(|labels| &labels.classes));
        let sensor = OwnedSensorSections {
            window: window
                .iter()
                .flat_map(|spec| [spec.length() as u32, spec.hop() as u32])
                .collect(),
            sample_rate: schema.window.and_then(|window| Some(window.sample_rate? as f32)),
            channel_names: join_names(channel_names).unwrap_or_default(),
            class_names: class_names.ok_or_else(|| {
                ParamName::Label.reject("has a zero byte in a value, which a board cannot store")
            })?,
            ..OwnedSensorSections::default()
        };
        Ok(Self { metadata_json, flash_bytes, window, sensor })
    }
}

/// Appends a zero byte to each name. Returns `None` if one contains a zero byte.
fn join_names(names: impl Iterator<Item = impl AsRef<str>>) -> Option<Vec<u8>> {
    let terminate = |name: &str| (!name.contains('\0')).then(|| format!("{name}\0"));
    names.map(|name| terminate(name.as_ref())).collect::<Option<String>>().map(String::into_bytes)
}

/// The owned form of [`SensorSections`].
#[derive(Clone, Default)]
pub struct OwnedSensorSections {
    pub window: Vec<u32>,
    pub sample_rate: Option<f32>,
    pub channel_names: Vec<u8>,
    pub labels: Vec<u16>,
    pub class_names: Vec<u8>,
    pub threshold: Option<f32>,
}

impl OwnedSensorSections {
    pub fn has_classes(&self) -> bool {
        !self.class_names.is_empty()
    }

    pub fn as_sections(&self) -> SensorSections<'_> {
        SensorSections {
            window: &self.window,
            sample_rate: self.sample_rate.as_slice(),
            channel_names: &self.channel_names,
            labels: &self.labels,
            class_names: &self.class_names,
            threshold: self.threshold.as_slice(),
        }
    }
}

impl From<SensorSections<'_>> for OwnedSensorSections {
    fn from(sections: SensorSections) -> Self {
        Self {
            window: sections.window.into(),
            sample_rate: sections.sample_rate.first().copied(),
            channel_names: sections.channel_names.into(),
            labels: sections.labels.into(),
            class_names: sections.class_names.into(),
            threshold: sections.threshold.first().copied(),
        }
    }
}
