//! A decision about a model call or a tool call, in the words that tests and comparisons use.

use std::fmt;

use aedile_crds::Class;
use aedile_policies::{Label, Obstacle, Permission, Placement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Placed,
    Held,
    Queued,
    Redacted,
    Briefed,
    Allowed,
    Asked,
    Refused,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub class: Class,
    /// The rules and folders that gave the class.
    pub causes: Vec<String>,
    pub outcome: Outcome,
    pub substrate: Option<String>,
    pub reason: Option<String>,
}

impl Decision {
    pub fn placement(label: &Label, placement: &Placement) -> Self {
        let (outcome, reason) = match placement {
            Placement::Placed(_) => (Outcome::Placed, None),
            Placement::Queue(_) => (Outcome::Queued, None),
            Placement::Redact => (Outcome::Redacted, None),
            Placement::Brief(_) => (Outcome::Briefed, None),
            Placement::Hold(Obstacle::NonePermitted) => (Outcome::Held, Some("no substrate is permitted")),
            Placement::Hold(Obstacle::AllDown) => (Outcome::Held, Some("every permitted substrate is down")),
            Placement::Hold(Obstacle::Sealed) => (Outcome::Held, Some("the material is sealed")),
        };
        Self {
            substrate: placement.destination().map(Into::into),
            ..Self::new(label, outcome, reason.map(Into::into))
        }
    }

    pub fn permission(label: &Label, permission: Permission) -> Self {
        match permission {
            Permission::Allowed => Self::new(label, Outcome::Allowed, None),
            Permission::Ask => Self::new(label, Outcome::Asked, None),
            Permission::Refused(refusal) => Self::new(label, Outcome::Refused, Some(refusal.to_string())),
        }
    }

    fn new(label: &Label, outcome: Outcome, reason: Option<String>) -> Self {
        let causes = label.raised_by().map(Into::into).collect();
        Self { class: label.class(), causes, outcome, substrate: None, reason }
    }

    /// Causes and reasons aside, which change whenever a rule is renamed or moved.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.class, self.outcome, &self.substrate) == (other.class, other.outcome, &other.substrate)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.class)?;
        if self.class > Class::Public {
            write!(f, " ({})", self.causes.join(", "))?;
        }
        write!(f, ", {}", self.outcome)?;
        self.substrate.iter().try_for_each(|substrate| write!(f, " on {substrate}"))?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
