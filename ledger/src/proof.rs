//! Evidence for one run that can be checked without the rest of its log.

use serde::{Deserialize, Serialize};

use crate::api::{Cause, Logged};
use crate::chain::KeyChain;
use crate::verify::{Fault, Problem};
use crate::{Checkpoint, Digest, Entry, RunId, StepId, VerifierKey, merkle};

pub(crate) const VERSION: u32 = 1;

/// That each entry of a run is in a log whose checkpoint the ledger signed. As JSON, it is the proof file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunProof {
    #[serde(rename = "proof")]
    pub(crate) version: u32,
    pub(crate) keys: KeyChain,
    pub run: RunId,
    /// Oldest first. There is more than one only if the run has entries from after a recovery.
    pub logs: Vec<Inclusions>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inclusions {
    pub checkpoint: Checkpoint,
    pub entries: Vec<Inclusion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inclusion {
    pub position: u64,
    /// The bytes that were hashed.
    pub entry: String,
    /// The RFC 6962 audit path.
    pub path: Vec<Digest>,
}

impl RunProof {
    /// Gives the run's entries from its first on, with no gap. `key` is any that the ledger has had. Unless
    /// the last entry ends the run, the log may have more.
    pub fn check(&self, key: &VerifierKey) -> Result<Vec<Logged>, Fault> {
        if self.version != VERSION {
            return Err(Problem::Version(self.version).into());
        }
        if !self.keys.is_vouched_for_by(key) {
            return Err(Problem::OtherLedger.into());
        }
        let mut proven = Vec::new();
        for Inclusions { checkpoint, entries } in &self.logs {
            if !checkpoint.is_signed_by(&self.keys.current().into()) {
                return Err(Problem::CheckpointSignature.into());
            }
            for inclusion in entries {
                let step = StepId { run: self.run, seq: proven.len() as u32 };
                let fault = |problem| Fault { position: Some(inclusion.position), step: Some(step), problem };
                proven.push(inclusion.check(checkpoint, step).map_err(fault)?);
            }
        }
        if proven.is_empty() { Err(Problem::NoOpenRun.into()) } else { Ok(proven) }
    }
}

impl Inclusion {
    fn check(&self, checkpoint: &Checkpoint, step: StepId) -> Result<Logged, Problem> {
        let leaf = Digest::leaf(self.entry.as_bytes());
        if merkle::root_from(leaf, self.position, checkpoint.size(), &self.path) != Some(checkpoint.root()) {
            return Err(Problem::NotIncluded);
        }
        let entry = Entry::parse(&self.entry).map_err(|_| Problem::Unreadable)?;
        if entry.step() != Some(step) {
            return Err(Problem::Breach(Cause::OutOfSequence { expected: step.seq }));
        }
        Ok(Logged { position: self.position, leaf, entry, payload: None })
    }
}
