//! How a command ends. Scripts rely on these numbers.

use std::process::ExitCode;

use aedile_ledger::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The command line or a manifest is wrong.
    Usage = 1,
    Runtime = 2,
    /// The run or the check failed.
    Failed = 3,
    Timeout = 4,
    Cancelled = 5,
    Held = 6,
    /// The run waits for a person.
    Waiting = 7,
}

impl Exit {
    pub fn of_error(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(
                Error::Invalid(_)
                | Error::TooLarge { .. }
                | Error::UnknownNamespace { .. }
                | Error::UnknownAgent { .. }
                | Error::UnknownRun(_)
                | Error::UnknownOrganisation(_)
                | Error::WrongPhase { .. }
                | Error::Settled(_)
                | Error::KeyReused(_),
            ) => Self::Usage,
            _ if error.is::<Usage>() => Self::Usage,
            _ => Self::Runtime,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An error that the user can fix by changing what they typed or a file they named.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);
