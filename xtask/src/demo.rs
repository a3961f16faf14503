//! The Swiss roll, flattened by PCA and unrolled by Isomap, side by side.

use anyhow::Result;

use crate::shell::{self, Run};

const FITS: [&str; 3] = [
    "generate swiss-roll --rows 8000 -o roll.parquet",
    "embed roll.parquet -o flat.parquet --method pca --prefix pca_ --keep * --report PCA.json",
    "embed flat.parquet -o embeddings.parquet --features x,y,z --prefix isomap_ --keep * --report Isomap.json",
];

const PANELS: [&str; 3] =
    ["The Swiss roll=x,y,z", "PCA flattens it=pca_0,pca_1", "Isomap unrolls it=isomap_0,isomap_1"];

pub fn run() -> Result<()> {
    let directory = shell::create_output_directory("demo")?;
    let program = shell::build_isofold()?.get_program().to_owned();
    let isofold = |args: &str| {
        let mut command = std::process::Command::new(&program);
        command.args(args.split(' ')).current_dir(&directory);
        command
    };
    FITS.into_iter().try_for_each(|fit| isofold(fit).run())?;
    for output in ["swiss-roll.png", "swiss-roll.html --curve PCA.json --curve Isomap.json"] {
        isofold(&format!("plot embeddings.parquet --color isomap_0 -o {output}"))
            .args(PANELS.into_iter().flat_map(|panel| ["--axes", panel]))
            .args(["--title", "Unrolling a Swiss roll"])
            .run()?;
    }
    println!("Open {} in a browser.", directory.join("swiss-roll.html").display());
    Ok(())
}
