//! The signatures over batches. They are a third of the work, and each can be checked by itself.

use rayon::prelude::*;

use super::Fault;
use crate::{PublicKey, Signature};

pub(super) struct Seal {
    pub signer: PublicKey,
    pub signature: Signature,
    pub message: Vec<u8>,
    /// What to report if it does not hold.
    pub fault: Fault,
}

/// Checks them on every core, and reports the first that is broken.
pub(super) fn check(seals: Vec<Seal>) -> Result<(), Fault> {
    let is_broken = |seal: &Seal| !seal.signer.verifies(&seal.message, &seal.signature);
    seals.into_par_iter().find_first(is_broken).map_or(Ok(()), |seal| Err(seal.fault))
}
