//! The lint, type check and browser tests of the pages in `crates/view`.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::{self, Run, find_program};

/// A browser in which the pages are tested.
struct Browser {
    name: &'static str,
    /// The environment variable that may hold its path.
    variable: &'static str,
    /// The names of its executable. The first is Debian's package too.
    programs: &'static [&'static str],
}

const BROWSERS: [Browser; 2] = [
    Browser {
        name: "Chromium",
        variable: "CHROMIUM",
        programs: &["chromium", "chromium-browser", "google-chrome"],
    },
    Browser { name: "Firefox", variable: "FIREFOX", programs: &["firefox-esr", "firefox"] },
];

pub fn test() -> Result<()> {
    let Some(program) = find_program("npm") else {
        return shell::skip_suite(
            "the checks and browser tests of the pages",
            "install Node.js 26",
        );
    };
    let npm = |args: &str| {
        let mut command = Command::new(&program);
        command.args(args.split(' ')).current_dir(shell::get_workspace_root().join("crates/view"));
        command
    };
    npm("ci --prefer-offline --no-audit --no-fund").run()?;
    npm("run check").run()?;

    for Browser { name, variable, programs } in BROWSERS {
        let configured = env::var_os(variable).map(PathBuf::from);
        let Some(path) = configured.or_else(|| programs.iter().copied().find_map(find_program))
        else {
            let package = programs[0];
            let remedy = format!(
                "install {name} (on Debian, the package {package}), or name it in {variable}"
            );
            shell::skip_suite(&format!("the browser tests in {name}"), &remedy)?;
            continue;
        };
        // `cargo test` has built the command; `cargo build` would build it again, with other features.
        npm("test")
            .env("BROWSER_NAME", name)
            .env("BROWSER_PATH", path)
            .env("ISOFOLD", shell::get_target_directory()?.join("debug/isofold"))
            .run()?;
    }
    Ok(())
}
