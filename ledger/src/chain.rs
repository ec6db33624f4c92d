//! The keys that a ledger has signed with. Each hands over to the next, so an auditor needs only one.

use serde::{Deserialize, Serialize};

use crate::{Checkpoint, PublicKey, SecretKey, Signature, VerifierKey};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeyChain {
    pub first: PublicKey,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handovers: Vec<Handover>,
}

/// The next key, under the signature of the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Handover {
    pub key: PublicKey,
    pub signature: Signature,
}

impl Handover {
    pub fn sign(from: &SecretKey, to: PublicKey) -> Self {
        Self { key: to, signature: from.sign(&signed_message(to)) }
    }
}

fn signed_message(to: PublicKey) -> Vec<u8> {
    [b"aedile handover v1\n", &to.0[..]].concat()
}

impl KeyChain {
    pub fn new(first: PublicKey) -> Self {
        Self { first, handovers: Vec::new() }
    }

    /// Oldest first.
    pub fn keys(&self) -> impl Iterator<Item = PublicKey> {
        [self.first].into_iter().chain(self.handovers.iter().map(|handover| handover.key))
    }

    pub fn current(&self) -> PublicKey {
        self.handovers.last().map_or(self.first, |handover| handover.key)
    }

    /// Whether whoever trusts `key` may trust the current one.
    pub fn is_vouched_for_by(&self, key: &VerifierKey) -> bool {
        let mut links = self.keys().zip(&self.handovers);
        self.keys().any(|own| own == key.public())
            && links.all(|(from, to)| from.verifies(&signed_message(to.key), &to.signature))
    }

    /// The place in the chain of the latest key that signed the checkpoint.
    pub fn signer_of(&self, checkpoint: &Checkpoint) -> Option<usize> {
        let signers = self.keys().enumerate().filter(|(_, key)| checkpoint.is_signed_by(&(*key).into()));
        signers.map(|(place, _)| place).last()
    }

    /// A log's name. It comes from the first key, so that a rotation does not change it.
    pub fn origin(&self, org: &str, generation: u32) -> String {
        VerifierKey::from(self.first).origin(org, generation)
    }
}
