//! The Landlock rules.

use std::{error::Error, fs, path::PathBuf};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope, make_bitflags, path_beneath_rules,
};

use crate::plan::Plan;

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
    // The rules pass over a missing path in silence, which suits only the system's.
    for path in plan.read.iter().chain(&plan.write) {
        fs::metadata(path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    let read = AccessFs::from_read(NEWEST);
    let write =
        AccessFs::from_all(NEWEST) & !make_bitflags!(AccessFs::{MakeChar | MakeBlock | MakeSock | IoctlDev});
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM, read))?
        .add_rules(path_beneath_rules(python_settings().iter().chain(&plan.read), read))?
        .add_rules(path_beneath_rules(["/dev/null"], write))?
        .add_rules(path_beneath_rules(plan.write.iter().chain([&plan.scratch]), write))?
        .restrict_self()?;
    if status.ruleset == RulesetStatus::NotEnforced {
        return Err("the kernel did not enforce the Landlock rules".into());
    }
    Ok(())
}

/// Debian's Python reads /etc/python3.N/sitecustomize.py as it starts.
fn python_settings() -> Vec<PathBuf> {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"))
        .map(|entry| entry.path())
        .collect()
}
