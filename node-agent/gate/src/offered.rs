//! The tools that a run has under the policy in force.

use std::{collections::HashSet, sync::Arc};

use aedile_policies::Label;

use crate::{Gate, Offer, Perimeter, material::described};

#[derive(Default)]
pub(crate) struct Offered {
    under: Option<Arc<Perimeter>>,
    /// The tools that the agent is granted, whether or not the policy allows them.
    pub granted: HashSet<String>,
    /// Of all that a request sends beside its messages.
    pub label: Label,
    pub bytes: usize,
}

impl Gate {
    /// Whether it must be told the run's tools before a step is decided under this policy.
    pub fn wants_offer(&self, perimeter: &Arc<Perimeter>) -> bool {
        !self.offered.under.as_ref().is_some_and(|under| Arc::ptr_eq(under, perimeter))
    }

    pub fn offer(&mut self, perimeter: &Arc<Perimeter>, Offer { mut tools, label, notes }: Offer) {
        let (classifier, notice) = (&perimeter.classifier, notes.join("\n"));
        let granted = tools.iter().map(|tool| tool.name.clone()).collect();
        tools.retain(|tool| perimeter.policy.rules.tools.allows(&tool.name));
        let (mut all, bytes) = described(classifier, &tools);
        all.join(&label);
        all.join(&classifier.label(&notice));
        // A schema that constrains the reply is sent as it is, even with a redacted conversation.
        if let Some(schema) = self.state.output_schema() {
            all.join(&classifier.label(&schema.to_string()));
        }
        self.offered = Offered { under: Some(perimeter.clone()), granted, label: all.fixed(), bytes };
        let request = self.state.conversation.context.settings();
        (request.tools, request.notice) = (tools, notice);
    }
}
