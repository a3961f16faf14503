//! The `isofold` command: arguments, progress bars and messages.

mod allocator;
mod args;
mod commands;
mod console;
mod drawing;
mod error;
mod read_args;
mod run_files;
mod signals;
mod summary;
mod window_args;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use isofold_batch::{Error, Result};

/// Embeddings of high-dimensional data, by Isomap, MDS and Mapper, for files of any length
#[derive(Parser)]
#[command(name = "isofold", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,

    /// Print nothing but errors
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    error::hide_decoder_panics();
    run_command(cli).map_or_else(|error| error::report_error(&error), |()| ExitCode::SUCCESS)
}

fn run_command(cli: Cli) -> Result<()> {
    signals::install_handlers()
        .map_err(|error| Error::Usage(format!("cannot install signal handlers: {error}")))?;
    let thread_count = cli.threads.map_or(0, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).use_current_thread();
    pool.build_global().map_err(|error| Error::Usage(format!("cannot start threads: {error}")))?;
    cli.command.run(&console::Console::new(cli.quiet), Cli::command)
}
