//! A namespace's policy, ready to be applied.

use std::sync::Arc;

use aedile_ledger::Digest;
use aedile_policies::{BadGlob, DenyRules, EffectivePolicy, classify::Classifier};

pub struct Perimeter {
    /// What each decision cites. The ledger refuses it once the policy has changed.
    pub digest: Digest,
    pub policy: EffectivePolicy,
    pub classifier: Arc<Classifier>,
    pub deny: DenyRules,
}

impl Perimeter {
    pub fn new(
        digest: Digest,
        policy: EffectivePolicy,
        classifier: Arc<Classifier>,
    ) -> Result<Self, BadGlob> {
        Ok(Self { deny: DenyRules::new(&policy.material.deny)?, digest, policy, classifier })
    }
}
