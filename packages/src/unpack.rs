//! A package as files, beside the SDK that runs it.

use std::io;

use crate::{
    Error, Package,
    archive::{Allowance, Place},
    is_wheel,
};

/// The folder for `PYTHONPATH`.
pub const SDK_FOLDER: &str = "sdk";
/// The working directory.
pub const CODE_FOLDER: &str = "code";
/// Where the wheels are installed.
pub const SITE_FOLDER: &str = "site";

macro_rules! sdk {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../sdk/", $name)))),*] };
}

/// The binary carries the SDK, so that a node and the code that it runs never disagree.
const SDK: &[(&str, &str)] =
    sdk!("__init__.py", "__main__.py", "_channel.py", "_context.py", "_declare.py", "_loop.py", "_schema.py");

impl Package {
    /// Gives `write` each file, at a plain relative path in one of the three folders.
    pub fn unpack(&self, mut write: impl FnMut(&str, &[u8]) -> io::Result<()>) -> Result<(), Error> {
        let mut write = |path: String, content: &[u8]| write(&path, content).map_err(Error::Unpack);
        for (name, source) in SDK {
            write(format!("{SDK_FOLDER}/aedile/{name}"), source.as_bytes())?;
        }
        Allowance::new(self.caps).walk(self.archive(), &mut |place, name, content| match place {
            Place::Package if is_wheel(name) => Ok(()),
            Place::Package => write(format!("{CODE_FOLDER}/{name}"), content),
            Place::Wheel => write(format!("{SITE_FOLDER}/{}", installed(name)), content),
        })
    }
}

/// A wheel may keep its modules under `NAME.data/purelib` or `NAME.data/platlib`.
fn installed(name: &str) -> &str {
    let data = name.split_once('/').filter(|(first, _)| first.ends_with(".data")).map(|(_, rest)| rest);
    data.and_then(|rest| rest.strip_prefix("purelib/").or_else(|| rest.strip_prefix("platlib/")))
        .unwrap_or(name)
}
