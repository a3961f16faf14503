//! `isofold completions`

use isofold_batch::Result;

use crate::console;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, mut definition: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut definition, "isofold", &mut script);
        console::print_result(&String::from_utf8_lossy(&script))
    }
}
