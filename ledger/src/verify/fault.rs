use std::fmt;

use serde::{Deserialize, Serialize};

use crate::StepId;
use crate::api::Cause;
use crate::export::Place;

/// The first thing that is wrong with an export or a proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// Absent if no one entry is at fault.
    pub position: Option<u64>,
    /// Absent too if the entry is missing or belongs to no run.
    pub step: Option<StepId>,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Problem {
    #[error("this is not an aedile export")]
    NotAnExport,
    #[error("format version {0} needs a newer release of aedile")]
    Version(u32),
    #[error("it comes from a ledger that never had this key")]
    OtherLedger,
    #[error("the earlier checkpoint was not signed by this ledger for this organisation")]
    ForeignSince,
    #[error(
        "the earlier checkpoint is of another of the organisation's logs, because a recovery replaced one"
    )]
    OtherGeneration,
    #[error("it is not in the tree that the checkpoint was signed for")]
    NotIncluded,
    #[error("a log starts with a recovery if it is not the organisation's first, and has no other")]
    MisplacedRecovery,
    #[error("it is missing or out of order")]
    Missing,
    #[error("it was changed after it was stored")]
    Altered,
    #[error("it is not an entry that this release can read")]
    Unreadable,
    #[error("the signature over the batch of {entries} that starts here is missing or wrong")]
    BatchSignature { entries: usize },
    #[error(
        "it is signed by a key that may not write it: neither the ledger's nor an enrolled node's, or the wrong one of those"
    )]
    WrongSigner,
    #[error("its run was never submitted, or has ended")]
    NoOpenRun,
    #[error(transparent)]
    Breach(Cause),
    #[error("it is missing: a signed checkpoint has {size} entries, so the log was cut or rolled back")]
    Cut { size: u64 },
    #[error("the log is not the one that the checkpoint of {size} entries was signed for")]
    Forked { size: u64 },
    #[error("the checkpoint was not signed by this ledger for this organisation")]
    CheckpointSignature,
    #[error("the signature over the whole export is wrong")]
    ExportSignature,
    #[error("the export breaks off before this")]
    Unfinished,
}

impl Fault {
    pub(super) fn at(position: u64, problem: Problem) -> Self {
        Self { position: Some(position), step: None, problem }
    }

    pub(super) fn of(place: &Place, problem: Problem) -> Self {
        Self { position: Some(place.position), step: place.step, problem }
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { position: None, step: None, problem }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.position, self.step) {
            (Some(position), Some(step)) => write!(f, "entry {position} ({step}): {}", self.problem),
            (Some(position), None) => write!(f, "entry {position}: {}", self.problem),
            (None, _) => self.problem.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}
