//! A namespace's policy, ready to be applied.

use std::sync::Arc;

use aedile_crds::Class;
use aedile_ledger::Digest;
use aedile_policies::{BadGlob, DenyRules, EffectivePolicy, Label, classify::Classifier};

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

    /// The provenance of the file at `/FOLDER/…`. A folder that is gone is the strictest case.
    pub fn source(&self, path: &str) -> Label {
        let mut label = self.classifier.label_path(path);
        if let Some(folder) = path.split('/').nth(1).filter(|folder| !folder.is_empty()) {
            let class =
                self.policy.rules.folders.get(folder).map_or(Class::Restricted, |folder| folder.class);
            label.add_source(&format!("folder:{folder}"), class, false);
        }
        label
    }
}
