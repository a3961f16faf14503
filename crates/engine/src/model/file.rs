//! Saving and loading models. `docs/model-format.md` specifies the file.

use std::io::{self, Read, Write};
use std::sync::Arc;

use isofold_core::compact::QUANTIZATION_TAG;
use isofold_core::container::{self, FormatError, MAGIC};

use super::fitted::{Model, ModelVariant, with_variant};
use super::metadata::ModelMetadata;
use crate::compact::OwnedCompactModel;
use crate::data::Feature;
use crate::data::buffer::{map_anonymous, touch_pages};
use crate::error::Result;
use crate::full_model::FullModel;
use crate::impute::Imputer;
use crate::params::Precision;
use crate::sections::{SectionReader, SectionWriter, require_section, tag};

impl Model {
    /// Writes the model's file.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if `writer` fails.
    pub fn write(&self, writer: &mut dyn Write) -> Result<()> {
        self.calibrate_for_file()?;
        let checksum = self.write_container(writer)?;
        self.checksum.get_or_init(|| checksum);
        Ok(())
    }

    /// The checksum of the model's file, which identifies the model.
    pub fn identity(&self) -> u64 {
        // Written outside the lock, because calibration runs rayon tasks.
        if self.checksum.get().is_none() {
            self.write(&mut io::sink()).expect("only an allocation can fail");
        }
        *self.checksum.wait()
    }

    /// Returns the checksum.
    fn write_container(&self, writer: &mut dyn Write) -> io::Result<u64> {
        let (metadata_json, mut sections) = (self.metadata.to_json(), SectionWriter::default());
        sections.write(tag::METADATA, &metadata_json);
        with_variant!(&self.variant, model => model.write_sections(&mut sections));
        self.completion.saved_imputer.iter().for_each(|x| x.write_sections(&mut sections));
        container::write(&sections.to_sections(), |bytes| writer.write_all(bytes))
    }

    /// Reads a model's file of `byte_count` bytes.
    ///
    /// # Errors
    /// [`Error::Format`](crate::Error::Format) if the file is not a model, is damaged or has a
    /// newer version, and [`Error::Io`](crate::Error::Io) if `reader` fails.
    pub fn read(reader: &mut dyn Read, byte_count: u64) -> Result<Self> {
        // The magic is checked first, so that a large file of another kind is not loaded.
        let mut magic = Vec::new();
        reader.take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        let len =
            usize::try_from(byte_count).ok().filter(|&len| magic == MAGIC && len >= MAGIC.len());
        let mut bytes = map_anonymous(len.ok_or(FormatError::NotAModel)?)?;
        touch_pages(&mut bytes);
        magic.chain(reader).read_exact(&mut bytes)?;
        let bytes = Arc::new(bytes);
        let reader = SectionReader::open(&bytes)?;

        let metadata = ModelMetadata::from_json(reader.container.section(tag::METADATA)?);
        let metadata = require_section(tag::METADATA, metadata)?;
        let (params, feature_count) = (&metadata.params, Feature::count_values(&metadata.features));
        let class_count = metadata.count_classes();
        let variant =
            match params.precision {
                _ if reader.has(QUANTIZATION_TAG) => ModelVariant::Compact(
                    OwnedCompactModel::load(&reader.container, metadata.schema(), params.dims)?,
                ),
                Precision::Single => ModelVariant::Single(FullModel::read_sections(
                    &reader,
                    params,
                    feature_count,
                    class_count,
                )?),
                Precision::Double => ModelVariant::Double(FullModel::read_sections(
                    &reader,
                    params,
                    feature_count,
                    class_count,
                )?),
            };
        let mut model = Self::new(metadata, variant);
        (model.checksum, model.format_version) =
            (reader.container.checksum().into(), reader.container.version());
        model.completion.saved_imputer =
            Imputer::read_sections(&reader, model.count_input_values(), model.params().metric)?;
        Ok(model)
    }

    /// Reads a model's file from memory.
    ///
    /// # Errors
    /// The errors of [`Self::read`].
    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let byte_count = bytes.len() as u64;
        Self::read(&mut bytes, byte_count)
    }
}
