//! Running the tasks as a user does.

use std::path::Path;
use std::process::Command;

/// Whether the task succeeded, and its standard error. Programs in `directory` come first on PATH.
pub fn run_task(directory: &Path, args: &str) -> (bool, String) {
    let path = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths([directory.into()].into_iter().chain(std::env::split_paths(&path)));
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask-boards"));
    let output = command
        .args(args.split(' '))
        .current_dir(directory)
        .env("PATH", path.unwrap())
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

/// Puts a `probe-rs` in `directory` that logs its arguments to `calls`, copies the image to `image`,
/// and fails if `unplugged` exists. The guard serializes the tests, which share the images' paths.
#[cfg(unix)]
pub fn install_mock_probe(directory: &Path) -> impl Sized + use<> {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::sync::{Mutex, PoisonError};

    static FLASH_LOCK: Mutex<()> = Mutex::new(());
    let script = "#!/bin/sh\necho \"$@\" >>calls\nfor last; do :; done\n\
                  [ $1 = reset ] || cp \"$last\" image\ntest ! -e unplugged\n";
    fs::write(directory.join("probe-rs"), script).unwrap();
    fs::set_permissions(directory.join("probe-rs"), fs::Permissions::from_mode(0o755)).unwrap();
    FLASH_LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}
