//! A package's dependencies, fetched by pip for the system that will run them.

use std::{path::Path, process::Command};

use anyhow::Context;

use crate::exit::Usage;

pub const REQUIREMENTS: &str = "requirements.txt";
/// The minor versions of glibc whose wheels run in the image.
const GLIBC: std::ops::RangeInclusive<u32> = 17..=36;

#[derive(Debug, clap::Args)]
pub struct Target {
    /// The Python of the nodes' image, for which wheels are chosen
    #[arg(long, value_name = "X.Y", default_value = "3.11")]
    python_version: String,
    /// The nodes' processor, for which wheels are chosen
    #[arg(long, default_value = "x86_64", value_parser = ["x86_64", "aarch64"])]
    arch: String,
}

impl Target {
    pub fn download(&self, folder: &Path, into: &Path) -> anyhow::Result<()> {
        std::fs::create_dir(into)?;
        let platforms =
            GLIBC.rev().map(|minor| format!("manylinux_2_{minor}")).chain(["manylinux2014".to_owned()]);
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]);
        pip.args(["--python-version", &self.python_version, "--requirement", REQUIREMENTS, "--dest"])
            .arg(into);
        pip.args(platforms.map(|platform| format!("--platform={platform}_{}", self.arch)));
        let status =
            pip.current_dir(folder).stdout(std::io::stderr()).status().context("cannot run python3")?;
        if !status.success() {
            let way_out = "each dependency needs a wheel, from an index or put in wheels/";
            return Err(Usage(format!("pip could not fetch what {REQUIREMENTS} lists; {way_out}")).into());
        }
        Ok(())
    }
}
