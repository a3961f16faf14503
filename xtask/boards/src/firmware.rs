//! The options that select a firmware image.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xtask_boards::{Board, Image};

use crate::inputs::ModelFile;

#[derive(clap::Args)]
pub struct Firmware {
    /// The board
    #[arg(long)]
    pub board: Board,
    /// A model from `isofold export`; without one, the board fits its own
    #[arg(long, value_name = "SMALL")]
    model: Option<PathBuf>,
    /// Add the anomaly score to each result; a model with windows or labels always has it
    #[arg(long, requires = "model")]
    anomaly: bool,
}

impl Firmware {
    pub fn read_model(&self) -> Result<Option<ModelFile>> {
        let file = self.model.as_deref().map(ModelFile::read).transpose()?;
        ensure!(
            !self.anomaly || self.shows_score(file.as_ref()),
            "--anomaly needs a model with an anomaly threshold; PCA models and those of earlier \
             releases have none"
        );
        Ok(file)
    }

    /// Other models keep the `point` line that earlier releases documented.
    pub fn shows_score(&self, model: Option<&ModelFile>) -> bool {
        model.map(ModelFile::sensor_model).is_some_and(|model| {
            model.threshold().is_some()
                && (self.anomaly || model.window().is_some() || !model.class_names().is_empty())
        })
    }

    pub fn build_image(&self, model: Option<&ModelFile>) -> Result<Image> {
        let mut image =
            Image::build(self.board, "firmware", model.map_or(&[], |file| &file.bytes))?;
        image.set_shows_score(self.shows_score(model));
        Ok(image)
    }
}
