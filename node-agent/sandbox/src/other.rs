//! A system that is not Linux: programs are refused, and helpers run under the time and disk limits.

use std::{io, path::PathBuf};

use rustix::process::Pid;

use crate::plan::Plan;

pub fn check() -> Result<(), String> {
    Err(format!("code runs only under Linux's Landlock and seccomp, and this is {}", std::env::consts::OS))
}

pub fn confine(_: &Plan) -> Result<(), String> {
    check()
}

pub fn this_binary() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn become_supervisor() -> io::Result<()> {
    Ok(())
}

pub struct Census;

impl Census {
    pub fn new(_: Pid) -> Self {
        Self
    }

    pub fn tasks_and_memory(&mut self) -> (u64, u64) {
        (0, 0)
    }
}
