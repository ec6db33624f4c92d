//! `aedile completions`.

use clap_complete::Shell;

use crate::{exit::Exit, output};

#[derive(Debug, clap::Args)]
pub struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: clap::Command) -> anyhow::Result<Exit> {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "aedile", &mut script);
        output::print(String::from_utf8(script)?.trim_end()).map(|()| Exit::Success)
    }
}
