//! A run's class only goes up: the rule that ties each decision to the ones before it.

use aedile_crds::Class;
use serde::{Deserialize, Serialize};

use crate::{Form, Label, Placement, Rules};

/// What a run's record so far demands of its next decision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trail {
    /// All material in the run, joined.
    highest: Option<Class>,
    sealed: bool,
    /// The class of what the last model call was sent, which its tool calls inherit.
    sent: Option<Class>,
    /// The reduced form that the last placement opened the way for, and the least class it may have.
    reduction: Option<(Form, Class)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its class is lower than the run's earlier entries allow")]
pub struct ClassFell;

impl Trail {
    /// Takes in material that entered the run: the caller's message, or a result.
    pub fn material(&mut self, label: &Label) {
        self.highest = self.highest.max(Some(label.class()));
        self.sealed |= label.sealed;
    }

    pub fn inference(
        &mut self,
        rules: &Rules,
        label: &Label,
        form: Form,
        placement: &Placement,
    ) -> Result<(), ClassFell> {
        let class = label.class();
        let follows = match (form, self.reduction.take()) {
            (Form::Whole, _) => {
                Some(class) >= self.highest.max(Some(rules.default_class)) && label.sealed >= self.sealed
            }
            (_, Some((opened, least))) => opened == form && label.provenance >= least,
            (_, None) => false,
        };
        if !follows {
            return Err(ClassFell);
        }
        self.material(label);
        match placement {
            Placement::Placed(_) => self.sent = Some(class),
            Placement::Redact => self.reduction = Some((Form::Redacted, label.provenance)),
            Placement::Brief(_) => {
                self.reduction =
                    rules.rule_for(class).and_then(|(_, rule)| Some((Form::Brief, rule.brief_class?)));
            }
            Placement::Hold(_) | Placement::Queue(_) => {}
        }
        Ok(())
    }

    pub fn tool(&mut self, label: &Label) -> Result<(), ClassFell> {
        if Some(label.class()) < self.sent {
            return Err(ClassFell);
        }
        self.material(label);
        Ok(())
    }
}
