//! Runs a program under Landlock, seccomp and limits, and ends its whole process tree.
//!
//! A [`Sandbox`] says what runs and what it may touch. Starting it executes this same binary twice,
//! through [`enter`]. The first copy is the supervisor: it stays outside, measures the tree against
//! its [`Limits`], and ends it when the [`Child`] is dropped or the parent dies. The second confines
//! itself and becomes the program. Neither needs a privilege or a namespace.

mod child;
mod inmate;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;
mod plan;
mod supervisor;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    fs::File,
    path::{Path, PathBuf},
};

pub use child::{Child, Output, Pipes};
pub use limits::{Ending, Limit, Limits};
#[cfg(target_os = "linux")]
use linux as os;
#[cfg(not(target_os = "linux"))]
use other as os;
pub use plan::Grant;
use plan::{Plan, Stage, Target};
use tempfile::TempDir;

/// Where programs are looked for, unless `env` names another `PATH`.
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the sandbox could not be set up: {0}")]
    Io(#[from] std::io::Error),
    /// The kernel cannot confine, or the program cannot be executed.
    #[error("{0}")]
    Refused(String),
}

/// A function of this binary that runs confined, as a parser of untrusted files should.
#[derive(Clone, Copy)]
pub struct Helper {
    pub name: &'static str,
    /// Takes the arguments, standard input and standard output. An error goes to standard error, and
    /// the exit code is then 1.
    pub main: fn(&[String], File, File) -> Result<(), String>,
}

/// A program that can read the system's programs and libraries, use its own scratch folder, and reach
/// nothing else unless it is granted here. It has no network, and inherits no environment.
pub struct Sandbox {
    plan: Plan,
    scratch: TempDir,
    stdin: Option<File>,
}

impl Sandbox {
    /// Where the kernel cannot confine it, starting it is refused.
    pub fn program(program: impl Into<String>) -> Result<Self, Error> {
        Self::new(Target::Program(program.into()))
    }

    /// The helper must be among those given to [`enter`]. It is our own code, so where the kernel cannot
    /// confine it, it still runs, in its own process and under its limits.
    pub fn helper(helper: &Helper) -> Result<Self, Error> {
        Self::new(Target::Helper(helper.name.to_owned()))
    }

    fn new(target: Target) -> Result<Self, Error> {
        use std::os::unix::fs::PermissionsExt;
        let private = std::fs::Permissions::from_mode(0o700);
        let scratch = tempfile::Builder::new().prefix("aedile-scratch-").permissions(private).tempdir()?;
        let path = std::path::absolute(scratch.path())?;
        let home = path.to_string_lossy();
        let env = [("PATH", PATH), ("HOME", &home), ("TMPDIR", &home), ("LANG", "C.UTF-8")];
        let plan = Plan {
            target,
            args: Vec::new(),
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            grants: Vec::new(),
            directory: path.clone(),
            scratch: path,
            limits: Limits::default(),
        };
        Ok(Self { plan, scratch, stdin: None })
    }

    /// The program's `HOME`, `TMPDIR` and, by default, working directory. Files may be put there
    /// before it starts. It is removed when the program ends.
    pub fn scratch(&self) -> &Path {
        &self.plan.scratch
    }

    /// Other users of the machine can see arguments: give material on standard input or in a file.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.plan.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.plan.env.insert(name.into(), value.into());
        self
    }

    /// Lets it read and execute a file, or all beneath a folder.
    pub fn read(self, path: impl Into<PathBuf>) -> Self {
        self.grant(Grant { root: path.into(), below: None, writable: false })
    }

    /// Lets it read, execute and change all beneath a folder.
    pub fn write(self, path: impl Into<PathBuf>) -> Self {
        self.grant(Grant { root: path.into(), below: None, writable: true })
    }

    pub fn grant(mut self, grant: Grant) -> Self {
        self.plan.grants.push(grant);
        self
    }

    pub fn directory(mut self, path: impl Into<PathBuf>) -> Self {
        self.plan.directory = path.into();
        self
    }

    pub fn limits(mut self, limits: Limits) -> Self {
        self.plan.limits = limits;
        self
    }

    /// Gives it an open file in place of a pipe, so that it can seek in it without a grant.
    pub fn stdin(mut self, file: File) -> Self {
        self.stdin = Some(file);
        self
    }
}

/// Why programs cannot be confined on this machine, if they cannot.
pub fn check() -> Result<(), String> {
    os::check()
}

/// Call this first in `main`. It returns at once unless this process was started by a [`Sandbox`], and
/// otherwise never.
pub fn enter(helpers: &[Helper]) {
    let Some((stage, plan)) = Plan::of_this_process() else { return };
    let done = match stage {
        Stage::Supervisor => supervisor::run(&plan).map(|()| 0),
        Stage::Inmate => inmate::run(&plan, helpers),
    };
    std::process::exit(done.unwrap_or(1))
}

/// Gives a test binary what [`enter`] gives `main`: the argument that marks a sandbox's process is also
/// a filter that selects this test alone. Use it once, with the helpers that the tests need.
#[macro_export]
macro_rules! test_entry {
    ($($helper:expr),* $(,)?) => {
        #[test]
        fn aedile_sandbox_entry() {
            $crate::enter(&[$($helper),*]);
            assert_eq!($crate::check(), Ok(()), "these tests need a kernel that can confine");
        }
    };
}
