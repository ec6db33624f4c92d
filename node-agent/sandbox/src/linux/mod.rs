//! Confinement by an unprivileged process: Landlock for files and signals, seccomp for the rest.

mod census;
mod files;
mod syscalls;

use std::{error::Error, fs, io, path::PathBuf};

pub use census::Census;
pub use files::check;
use rustix::{
    process::{getpid, set_child_subreaper},
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};

use crate::plan::Plan;

/// This name stays right when an upgrade replaces the file.
pub fn this_binary() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Adopts the tree's orphans, and holds back whatever the parent was itself left by its own parent: neither
/// Landlock nor seccomp governs a descriptor that is open already.
pub fn become_supervisor() -> io::Result<()> {
    close_fds::set_fds_cloexec(3, &[]);
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Binds the calling thread and all that it starts, for good.
pub fn confine(plan: &Plan) -> Result<(), Box<dyn Error>> {
    // Should memory run out, the kernel ends the program rather than the node. Some runtimes forbid this.
    let _: io::Result<()> = fs::write("/proc/self/oom_score_adj", "1000");
    files::restrict(plan)?;
    // For a root user. Landlock has set no_new_privs, so executing a program regains none.
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    syscalls::restrict(files::scopes_signals())
}
