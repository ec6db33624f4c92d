//! What a program may use, and how it ended.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// Each is for the program and all its descendants together.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// By the wall clock. `None` is for a server, which runs until its `Child` is dropped.
    pub time: Option<Duration>,
    /// Bytes of resident memory that no file backs.
    pub memory: u64,
    /// Processes and threads.
    pub tasks: u64,
    /// Bytes in the scratch folder, and in any one file that it writes.
    pub disk: u64,
    /// Bytes that `Sandbox::output` takes from each of standard output and standard error.
    pub output: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            time: Some(Duration::from_secs(30)),
            memory: 512 << 20,
            tasks: 128,
            disk: 256 << 20,
            output: 1 << 20,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Time,
    Memory,
    Tasks,
    Disk,
    Output,
}

/// By the time that this is known, every process of the tree has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    /// An allocation that is refused outright ends a Rust program so, with `SIGABRT`.
    Signalled(i32),
    Exceeded(Limit),
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }

    /// What follows a subject such as "The command".
    pub fn describe(self, limits: &Limits) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let limit = match self {
                Self::Exited(code) => return write!(f, "exited with code {code}"),
                Self::Signalled(signal) => return write!(f, "was ended by signal {signal}"),
                Self::Exceeded(limit) => limit,
            };
            f.write_str("was stopped at its limit of ")?;
            match limit {
                Limit::Time => write!(f, "{} s", limits.time.unwrap_or_default().as_secs_f64()),
                Limit::Memory => write!(f, "{} MiB of memory", limits.memory >> 20),
                Limit::Tasks => write!(f, "{} processes and threads", limits.tasks),
                Limit::Disk => write!(f, "{} MiB on disk", limits.disk >> 20),
                Limit::Output => write!(f, "{} KiB of output", limits.output >> 10),
            }
        })
    }
}
