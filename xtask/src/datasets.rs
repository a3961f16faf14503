//! The tests that need the public data sets, which are not in the repository.
//!
//! Each is marked `#[ignore = "needs the public data sets"]`, and fails if the data is absent.

use std::env;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Result, ensure};

use crate::shell::{self, Run};

/// What follows such a test's name in libtest's output.
const IGNORED_SUFFIX: &str = " ... ignored, needs the public data sets";

/// Runs the data set tests in `targets` (options of `cargo test`) if the data directory exists.
/// Otherwise prints each name as skipped, in CI too.
pub fn test(targets: &str) -> Result<()> {
    let names = list_tests(targets)?;
    let directory = env::var_os("ISOFOLD_DATA")
        .map_or_else(|| shell::get_workspace_root().join("../shared/data"), PathBuf::from);
    if !directory.is_dir() {
        for name in names {
            eprintln!("SKIPPED {name}: needs the public data sets in {}", directory.display());
        }
    } else if !names.is_empty() {
        // Each test runs in its package's directory, so the path must be absolute.
        shell::cargo_workspace("test", targets)
            .args(["--", "--ignored", "--exact"])
            .args(names)
            .env("ISOFOLD_DATA", directory.canonicalize()?)
            .run()?;
    }
    Ok(())
}

fn list_tests(targets: &str) -> Result<Vec<String>> {
    // `--list` omits the reasons. `--bench` reports every test as ignored, with its reason if it
    // has one, and runs none.
    let mut command = shell::cargo_workspace("test", targets);
    command.args(["--quiet", "--", "--bench", "--format=pretty", "--color=never"]);
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(parse_test_names(&String::from_utf8(output.stdout)?))
}

fn parse_test_names(output: &str) -> Vec<String> {
    let names = output.lines().filter_map(|line| line.strip_circumfix("test ", IGNORED_SUFFIX));
    names.map(|name| name.trim_end().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tests_ignored_for_the_data_sets_are_selected() {
        let output = "running 3 tests\n\
            test plain            ... ignored\n\
            test datasets::digits ... ignored, needs the public data sets\n\
            test large            ... ignored, needs 8 GiB\n";
        assert_eq!(parse_test_names(output), ["datasets::digits"]);
    }
}
