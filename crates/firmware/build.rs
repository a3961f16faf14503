//! Selects the memory map of the board that a feature names.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-check-cfg=cfg(has_store)");
    let get_variable = |name| env::var(name).map_err(io::Error::other);
    let features = get_variable("CARGO_CFG_FEATURE").unwrap_or_default();
    let mut maps = features.split(',').map(|name| fs::read_to_string(format!("memory/{name}.x")));
    let Some(map) = maps.find_map(Result::ok) else { return Ok(()) };
    if map.contains("_store_start") {
        println!("cargo::rustc-cfg=has_store");
    }
    let output_directory = get_variable("OUT_DIR")?;
    fs::write(Path::new(&output_directory).join("memory.x"), map)?;
    println!("cargo::rustc-link-search={output_directory}");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    Ok(())
}
