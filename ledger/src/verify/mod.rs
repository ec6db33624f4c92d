//! Checks an export with nothing but one of the ledger's public keys.
//!
//! A live log is verified by streaming its export, so there is one implementation. [`Verifier`] checks the
//! bytes: lines, hashes, signatures, tree and checkpoints. It hands each batch to `Audit`, which checks what
//! the entries say. Memory holds one batch, the open runs, the policies in force and the enrolled keys.

mod audit;
mod family;
mod fault;
mod seal;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use self::audit::Audit;
pub use self::audit::Counts;
pub use self::fault::{Fault, Problem};
use self::seal::Seal;
use crate::api::Export;
use crate::chain::KeyChain;
use crate::entry::{MAX_ENTRY_BYTES, Recovery};
use crate::export::{self, Header, Place, Trailer, Version};
use crate::merkle::Frontier;
use crate::{Checkpoint, Digest, Entry, Error, MAX_BATCH_BYTES, MAX_BATCH_ENTRIES, VerifierKey, batch};

/// The longest entry and its place.
const MAX_LINE: usize = MAX_ENTRY_BYTES + 1024;

/// What an export that verified holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub org: String,
    /// Keep it, and give it as `since` next time. Its size is the number of entries.
    pub checkpoint: Checkpoint,
    pub counts: Counts,
    /// The ledger's present key. It is not the one that was given if there has been a rotation since.
    pub key: VerifierKey,
    /// How the log began, if it replaced another. Entries of that one were lost.
    pub recovery: Option<Recovery>,
    /// This is only what survived of a log that a recovery has replaced.
    pub closed: bool,
}

/// Verifies an export, and that it extends `since`. The outer error is the stream's own.
pub async fn verify(
    mut export: Export,
    key: &VerifierKey,
    since: Option<&Checkpoint>,
) -> Result<Result<Report, Fault>, Error> {
    let mut verifier = Verifier::new(key.clone(), since.cloned());
    let mut next = export.try_next().await?;
    while let Some(bytes) = next {
        let feeding = tokio::task::spawn_blocking(move || verifier.feed(&bytes).map(|()| verifier));
        let (fed, read) = tokio::join!(feeding, export.try_next());
        match fed.map_err(|died| Error::Unavailable(died.to_string()))? {
            Ok(fed) => (verifier, next) = (fed, read?),
            Err(fault) => return Ok(Err(fault)),
        }
    }
    Ok(verifier.finish())
}

enum Stage {
    Header,
    Entries,
    Signature(Checkpoint),
    End(Checkpoint),
}

/// Takes an export in pieces of any size. After a fault it must be discarded.
pub struct Verifier {
    key: VerifierKey,
    since: Option<Checkpoint>,
    stage: Stage,
    /// Until the header has been read, the given key alone.
    keys: KeyChain,
    org: String,
    origin: String,
    closed: bool,
    partial_line: Vec<u8>,
    lines: Sha256,
    tree: Frontier,
    /// The entries since the last signature, and their size.
    batch: Vec<(Place, Entry)>,
    batch_bytes: usize,
    /// Those of the last piece. They are checked while the next is read.
    unchecked: Vec<Seal>,
    audit: Audit,
}

impl Verifier {
    pub fn new(key: VerifierKey, since: Option<Checkpoint>) -> Self {
        let keys = KeyChain::new(key.public());
        Self {
            audit: Audit::new(&keys, 0),
            keys,
            key,
            since,
            stage: Stage::Header,
            org: String::new(),
            origin: String::new(),
            closed: false,
            partial_line: Vec::new(),
            lines: Sha256::new(),
            tree: Frontier::default(),
            batch: Vec::new(),
            batch_bytes: 0,
            unchecked: Vec::new(),
        }
    }

    /// A broken signature is reported by the next call, and always before any fault that comes after it.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let earlier = std::mem::take(&mut self.unchecked);
        let (read, signed) = match earlier.is_empty() {
            true => (self.read(bytes), Ok(())),
            false => rayon::join(|| self.read(bytes), || seal::check(earlier)),
        };
        signed?;
        read.or_else(|fault| seal::check(std::mem::take(&mut self.unchecked)).and(Err(fault)))
    }

    fn read(&mut self, mut bytes: &[u8]) -> Result<(), Fault> {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            let (line, rest) = bytes.split_at(end + 1);
            if self.partial_line.is_empty() {
                self.line(line)?;
            } else {
                let whole = [&std::mem::take(&mut self.partial_line), line].concat();
                self.line(&whole)?;
            }
            bytes = rest;
        }
        if self.partial_line.len() + bytes.len() > MAX_LINE {
            return Err(self.unreadable());
        }
        self.partial_line.extend_from_slice(bytes);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Report, Fault> {
        seal::check(std::mem::take(&mut self.unchecked))?;
        match self.stage {
            Stage::End(checkpoint) if self.partial_line.is_empty() => Ok(Report {
                org: self.org,
                checkpoint,
                counts: self.audit.counts,
                key: self.keys.current().into(),
                recovery: self.audit.recovery,
                closed: self.closed,
            }),
            Stage::End(_) | Stage::Header => Err(self.unreadable()),
            Stage::Entries | Stage::Signature(_) => Err(Fault::at(self.tree.size(), Problem::Unfinished)),
        }
    }

    fn line(&mut self, with_newline: &[u8]) -> Result<(), Fault> {
        let line = with_newline.strip_suffix(b"\n").unwrap_or(with_newline);
        match &self.stage {
            Stage::Header => self.header(line)?,
            Stage::Entries => match export::split_entry(line) {
                Some((place, body)) => self.entry(place, body)?,
                None => self.checkpoint(line)?,
            },
            Stage::Signature(checkpoint) => {
                let message = export::signed_message(self.lines.clone());
                match serde_json::from_slice(line) {
                    Ok(Trailer::Signature(signature))
                        if self.keys.current().verifies(&message, &signature) =>
                    {
                        self.stage = Stage::End(checkpoint.clone());
                    }
                    _ => return Err(Problem::ExportSignature.into()),
                }
            }
            Stage::End(_) => return Err(self.unreadable()),
        }
        self.lines.update(with_newline);
        Ok(())
    }

    fn header(&mut self, line: &[u8]) -> Result<(), Fault> {
        let Version { export } = serde_json::from_slice(line).map_err(|_| self.unreadable())?;
        if export != export::VERSION {
            return Err(Problem::Version(export).into());
        }
        let Header { org, generation, closed, origin, keys, .. } =
            serde_json::from_slice(line).map_err(|_| self.unreadable())?;
        if !keys.is_vouched_for_by(&self.key) || origin != keys.origin(&org, generation) {
            return Err(Problem::OtherLedger.into());
        }
        if let Some(since) = &self.since {
            if since.org() != org || keys.signer_of(since).is_none() {
                return Err(Problem::ForeignSince.into());
            }
            if since.origin() != origin {
                return Err(Problem::OtherGeneration.into());
            }
        }
        self.audit = Audit::new(&keys, generation);
        (self.keys, self.org, self.origin, self.closed) = (keys, org, origin, closed);
        self.stage = Stage::Entries;
        Ok(())
    }

    fn entry(&mut self, place: Place, body: &[u8]) -> Result<(), Fault> {
        if place.position != self.tree.size() {
            return Err(Fault::at(self.tree.size(), Problem::Missing));
        }
        if Digest::leaf(body) != place.leaf {
            return Err(Fault::of(&place, Problem::Altered));
        }
        let entry = (std::str::from_utf8(body).ok().and_then(|body| Entry::parse(body).ok()))
            .ok_or_else(|| Fault::of(&place, Problem::Unreadable))?;
        if entry.step() != place.step {
            return Err(Fault::of(&place, Problem::Altered));
        }
        self.tree.push(place.leaf);
        self.batch_bytes += body.len();
        let seal = place.signer.zip(place.signature);
        self.batch.push((place, entry));

        if let Some((signer, signature)) = seal {
            let leaves: Vec<_> = self.batch.iter().map(|(place, _)| place.leaf).collect();
            let message = batch::signed_message(&self.org, &leaves);
            self.unchecked.push(Seal { signer, signature, message, fault: self.bad_batch() });
            self.batch_bytes = 0;
            for (place, entry) in self.batch.drain(..) {
                self.audit.entry(entry, place.leaf, signer).map_err(|problem| Fault::of(&place, problem))?;
            }
        } else if self.batch.len() >= MAX_BATCH_ENTRIES || self.batch_bytes >= MAX_BATCH_BYTES {
            return Err(self.bad_batch());
        }
        match &self.since {
            Some(since) if since.size() == self.tree.size() && since.root() != self.tree.root() => {
                Err(Problem::Forked { size: since.size() }.into())
            }
            _ => Ok(()),
        }
    }

    fn checkpoint(&mut self, line: &[u8]) -> Result<(), Fault> {
        let Ok(Trailer::Checkpoint(checkpoint)) = serde_json::from_slice(line) else {
            return Err(self.unreadable());
        };
        if checkpoint.org() != self.org || self.keys.signer_of(&checkpoint) < Some(self.audit.signer) {
            return Err(Problem::CheckpointSignature.into());
        }
        if checkpoint.origin() != self.origin {
            return Err(Problem::Forked { size: checkpoint.size() }.into());
        }
        let promised = checkpoint.size().max(self.since.as_ref().map_or(0, Checkpoint::size));
        if self.tree.size() < promised {
            return Err(Fault::at(self.tree.size(), Problem::Cut { size: promised }));
        }
        if (checkpoint.size(), checkpoint.root()) != (self.tree.size(), self.tree.root()) {
            return Err(Problem::Forked { size: checkpoint.size() }.into());
        }
        if !self.batch.is_empty() {
            return Err(self.bad_batch());
        }
        self.stage = Stage::Signature(checkpoint);
        Ok(())
    }

    fn bad_batch(&self) -> Fault {
        let problem = Problem::BatchSignature { entries: self.batch.len() };
        match self.batch.first() {
            Some((first, _)) => Fault::of(first, problem),
            None => problem.into(),
        }
    }

    fn unreadable(&self) -> Fault {
        match self.stage {
            Stage::Header => Problem::NotAnExport.into(),
            Stage::Entries => Fault::at(self.tree.size(), Problem::Unreadable),
            Stage::Signature(_) | Stage::End(_) => Problem::ExportSignature.into(),
        }
    }
}
