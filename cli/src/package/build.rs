//! `aedile package build`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use aedile_packages::{
    CODE_FOLDER, Caps, Error, MANIFEST, MAX_ENTRIES, MAX_ENTRY, Package, SDK_FOLDER, SIGNATURES, SITE_FOLDER,
    WHEELS,
};
use anyhow::Context;
use serde_json::Value;

use super::{read_capped, refused, save, wheels};
use crate::{exit::Usage, output};

/// Stands in while the files are checked and unpacked, for the SDK to describe them.
const UNDESCRIBED: &str = r#"{"format": 1, "tools": {"none": {"description": "", "parameters": {}}}}"#;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Holds main.py, other modules and data, and perhaps requirements.txt or wheels/*.whl
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Where to write the package
    #[arg(long, value_name = "FILE", default_value = "package.zip")]
    out: PathBuf,
    #[command(flatten)]
    target: wheels::Target,
}

#[derive(Default)]
struct Files {
    contents: BTreeMap<String, Vec<u8>>,
    bytes: u64,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Package> {
        if !["main.py", "main/__init__.py"].iter().any(|main| self.folder.join(main).is_file()) {
            return Err(Usage(format!("{} has no main.py", self.folder.display())).into());
        }
        let (mut files, work) = (Files::default(), tempfile::tempdir()?);
        files.gather(&self.folder, "", self.out.canonicalize().ok().as_deref())?;
        if files.contents.contains_key(wheels::REQUIREMENTS) {
            let downloads = work.path().join("downloads");
            self.target.download(&self.folder, &downloads)?;
            files.gather(&downloads, WHEELS, None)?;
        }
        let mut files = files.contents;
        files.remove(SIGNATURES);
        files.insert(MANIFEST.to_owned(), UNDESCRIBED.into());
        let manifest = describe(&Package::build(&files).map_err(refused)?, work.path())?;
        files.insert(MANIFEST.to_owned(), serde_json::to_vec_pretty(&manifest)?);
        let package = Package::build(&files).map_err(refused)?;
        save(&package, &self.out)?;
        Ok(package)
    }
}

impl Files {
    /// Leaves out hidden files, caches, virtual environments, private keys and the package's last build.
    fn gather(&mut self, folder: &Path, prefix: &str, out: Option<&Path>) -> anyhow::Result<()> {
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            let own = entry
                .file_name()
                .into_string()
                .map_err(|name| refused(Error::BadName(name.display().to_string())))?;
            let name = format!("{prefix}{own}");
            let is_out = out
                .is_some_and(|out| out.ends_with(&own) && path.canonicalize().is_ok_and(|path| path == out));
            if own.starts_with('.') || own == "__pycache__" || path.join("pyvenv.cfg").exists() || is_out {
                continue;
            }
            if kind.is_symlink() {
                return Err(refused(Error::Link(name)).into());
            } else if kind.is_dir() {
                self.gather(&path, &format!("{name}/"), out)?;
            } else if kind.is_file() {
                self.add(name, read_capped(&path, MAX_ENTRY)?).map_err(refused)?;
            }
        }
        Ok(())
    }

    /// Stops at a cap as soon as it is passed, so that a wrong folder is not read whole.
    fn add(&mut self, name: String, content: Vec<u8>) -> Result<(), Error> {
        let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if first_line.trim_ascii().ends_with(b"PRIVATE KEY-----") {
            output::warn(format_args!("{name:?} is a private key, and is left out"));
            return Ok(());
        }
        self.bytes += content.len() as u64;
        self.contents.insert(name, content);
        if self.contents.len() > MAX_ENTRIES {
            return Err(Error::TooManyEntries(MAX_ENTRIES));
        }
        if self.bytes > Caps::FILE.inflated {
            Err(Error::InflatesTooFar(Caps::FILE.inflated))
        } else {
            Ok(())
        }
    }
}

/// Imports the author's code with the author's Python. What that has installed comes before the
/// package's wheels, which may be for another system.
fn describe(package: &Package, root: &Path) -> anyhow::Result<Value> {
    aedile_node::unpack(package, root).map_err(refused)?;
    let mut python = Command::new("python3");
    python.args(["-B", "-P", "-m", "aedile", "describe"]).arg(root.join(SITE_FOLDER));
    python.env("PYTHONPATH", root.join(SDK_FOLDER)).current_dir(root.join(CODE_FOLDER));
    let needs_python = "a package is built with Python 3.11 or newer, as python3 on PATH";
    let output = python.stderr(Stdio::inherit()).output().context(needs_python)?;
    let mut said: Value = serde_json::from_slice(&output.stdout).ok().context(needs_python)?;
    match said["end"]["error"].as_str() {
        Some(error) => Err(Usage(format!("main.py cannot be described: {error}")).into()),
        None => Ok(said["end"]["output"].take()),
    }
}
