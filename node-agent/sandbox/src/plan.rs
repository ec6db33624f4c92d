//! What the parent tells the two processes that it starts.
//!
//! The plan travels in an environment variable, which the program does not inherit. The supervisor's
//! standard error is its lifeline: a socket whose closing ends the tree, and on which it reports the
//! `Ending`. Its standard input, which the inmate inherits, is a socket that holds the inmate's
//! descriptors. Standard output is left unused, because a test harness prints on it.

use std::{
    collections::BTreeMap,
    env, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use crate::{Limits, os};

/// The first argument of both processes, and the name of the test that `test_entry!` makes.
const ENTRY: &str = "aedile_sandbox_entry";
const VARIABLE: &str = "AEDILE_SANDBOX";

/// What the inmate writes once it is confined. Anything else says why the program did not start.
pub const CONFINED: &str = "+";

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub grants: Vec<Grant>,
    pub directory: PathBuf,
    pub scratch: PathBuf,
    pub limits: Limits,
}

/// A file or folder that the program may read and execute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub root: PathBuf,
    /// Narrows it. Whoever can write in `root` could have put a link on this path, so none is followed.
    pub below: Option<PathBuf>,
    pub writable: bool,
}

impl Grant {
    pub fn path(&self) -> PathBuf {
        self.below.as_ref().map_or_else(|| self.root.clone(), |below| self.root.join(below))
    }
}

#[derive(Serialize, Deserialize)]
pub enum Target {
    Program(String),
    Helper(String),
}

#[derive(Serialize, Deserialize)]
pub enum Stage {
    Supervisor,
    Inmate,
}

impl Plan {
    /// Each stage leads a process group: the supervisor so that it outlives a Ctrl-C and can clean up,
    /// the inmate so that one signal ends its tree.
    pub fn command(&self, stage: Stage) -> io::Result<Command> {
        let mut command = Command::new(os::this_binary()?);
        command.arg0("aedile").arg(ENTRY).process_group(0).stdout(Stdio::null());
        command.env_clear().env(VARIABLE, serde_json::to_string(&(stage, self))?);
        Ok(command)
    }

    pub fn of_this_process() -> Option<(Stage, Self)> {
        env::args_os().nth(1).filter(|first| first == ENTRY)?;
        serde_json::from_str(&env::var(VARIABLE).ok()?).ok()
    }
}
