//! `aedile policy`.

use crate::{exit::Exit, options::Options};

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _options: &Options) -> anyhow::Result<Exit> {
        match self {}
    }
}
