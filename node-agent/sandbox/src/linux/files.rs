//! The Landlock rules.

use std::{
    error::Error,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope, make_bitflags, path_beneath_rules,
};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

use crate::plan::{Grant, Plan};

/// Before this version, any file can be truncated.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V6;

/// Programs, libraries and the settings that they cannot start without. Not all of /usr: people keep
/// their own work in /usr/src and /usr/local/var.
const SYSTEM: &[&str] = &[
    "/bin",
    "/lib",
    "/lib64",
    "/sbin",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/sbin",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/share",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/ssl/openssl.cnf",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
];

pub fn check() -> Result<(), String> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::from_all(OLDEST)).map(drop).map_err(|_| {
        "this kernel cannot confine code: that takes Linux 6.2 or newer with Landlock enabled, and a seccomp \
         profile that allows the landlock_* calls"
            .to_owned()
    })
}

/// Whether Landlock keeps signals inside the sandbox, as it does from Linux 6.12.
pub fn scopes_signals() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok()
}

pub fn restrict(plan: &Plan) -> Result<(), Box<dyn Error>> {
    let read = AccessFs::from_read(NEWEST);
    let write =
        AccessFs::from_all(NEWEST) & !make_bitflags!(AccessFs::{MakeChar | MakeBlock | MakeSock | IoctlDev});
    let granted = plan.grants.iter().map(|grant| {
        let opened = open(grant).map_err(|error| format!("{}: {error}", grant.path().display()))?;
        let mut access = if grant.writable { write } else { read };
        if !opened.metadata()?.is_dir() {
            access &= AccessFs::from_file(NEWEST);
        }
        Ok::<_, Box<dyn Error>>(PathBeneath::new(opened, access))
    });
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM, read))?
        .add_rules(path_beneath_rules(python_settings(), read))?
        .add_rules(path_beneath_rules([Path::new("/dev/null"), &plan.scratch], write))?
        .add_rules(granted)?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err("the kernel did not enforce the Landlock rules".into());
    }
    Ok(())
}

fn open(grant: &Grant) -> io::Result<File> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let root = rustix::fs::open(&grant.root, flags, Mode::empty())?;
    let Some(below) = &grant.below else { return Ok(root.into()) };
    Ok(openat2(root, below, flags, Mode::empty(), ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS)?.into())
}

/// Debian's Python reads /etc/python3.N/sitecustomize.py as it starts.
fn python_settings() -> Vec<PathBuf> {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect()
}
