//! One module for each command.

mod completions;
mod embed;
mod export;
mod generate;
mod inspect;
mod inverse_transform;
mod mapper;
mod plot;
mod transform;

use isofold_batch::Result;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fit a model and embed every row
    Embed(Box<embed::Embed>),
    /// Embed rows with a saved model
    Transform(transform::Transform),
    /// Map coordinates back to the features of a saved model
    InverseTransform(inverse_transform::InverseTransform),
    /// Plot an embedding, as an interactive page or an image
    Plot(plot::Plot),
    /// Summarize the clusters, loops and branches of the data as a Mapper graph
    Mapper(Box<mapper::Mapper>),
    /// Build a compact model for a board
    Export(export::Export),
    /// Show a model's metadata, or the columns that an input would use
    Inspect(inspect::Inspect),
    /// Write points on a known surface, with their true coordinates
    Generate(generate::Generate),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    /// `build_definition` returns the whole command line, for completions.
    pub fn run(self, console: &Console, build_definition: fn() -> clap::Command) -> Result<()> {
        match self {
            Self::Embed(command) => command.run(console),
            Self::Transform(command) => command.run(console),
            Self::InverseTransform(command) => command.run(console),
            Self::Plot(command) => command.run(console),
            Self::Mapper(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Inspect(command) => command.run(),
            Self::Generate(command) => command.run(console),
            Self::Completions(command) => command.run(build_definition()),
        }
    }
}
