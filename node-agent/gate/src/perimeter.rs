//! A namespace's policy, ready to be applied.

use std::sync::Arc;

use aedile_crds::{Class, Phase};
use aedile_ledger::{Digest, entry::Stop};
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

    /// The stop of a run that has its answer in the entry `detail`. It decides whether that may go into a
    /// Run's status, and to an app if the agent or workflow `is_exposed`.
    pub(crate) fn success(&self, class: Class, detail: Option<u32>, is_exposed: bool) -> Stop {
        let (rules, up_to) = (&self.policy.rules, |most: Class| (class <= most).then_some(self.digest));
        let exposed = up_to(rules.exposed_max_class).filter(|_| is_exposed);
        Stop { detail, status: up_to(rules.status_max_class), exposed, ..Stop::new(Phase::Succeeded, class) }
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
