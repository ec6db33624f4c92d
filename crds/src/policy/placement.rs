use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Class, validation::Checker};

/// Where one class may be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "(has(self.onUnavailable) && self.onUnavailable == 'brief') == has(self.briefClass)",
        "message": "onUnavailable: brief and briefClass go together",
    },
    {
        "rule": "!has(self.briefClass) || self.class != 'restricted'",
        "message": "restricted material is never briefed",
    },
    {
        "rule": "!has(self.briefClass) || {'public': 0, 'internal': 1, 'confidential': 2, 'restricted': 3}[self.briefClass] < {'public': 0, 'internal': 1, 'confidential': 2, 'restricted': 3}[self.class]",
        "message": "briefClass must be below class",
    },
]))]
pub struct PlacementRule {
    /// The class that the rule is for.
    pub class: Class,
    /// The Substrates that may receive it, if their maxClass allows. The order breaks ties.
    #[schemars(length(max = 256))]
    pub allow: Vec<String>,
    /// What to rank the candidates by, most important first.
    #[schemars(length(max = 4))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub prefer: Vec<Preference>,
    /// What happens when no candidate is left: hold (the default), queue, redact or brief.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_unavailable: Option<OnUnavailable>,
    /// The class at which a brief crosses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brief_class: Option<Class>,
}

/// What candidates are ranked by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preference {
    Privacy,
    Latency,
    Cost,
    Quality,
}

/// What happens to a step that has no candidate.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum OnUnavailable {
    #[default]
    Hold,
    Queue,
    Redact,
    Brief,
}

impl PlacementRule {
    pub(super) fn check(&self, at: &mut Checker) {
        at.each("allow", &self.allow, 256, |name, at| at.object_name("", name));
        at.unique("prefer", "", self.prefer.iter());
        let briefs = self.on_unavailable == Some(OnUnavailable::Brief);
        at.require(
            "briefClass",
            briefs == self.brief_class.is_some(),
            "onUnavailable: brief and briefClass go together",
        );
        at.require(
            "onUnavailable",
            !briefs || self.class != Class::Restricted,
            "restricted material is never briefed",
        );
        at.require(
            "briefClass",
            self.brief_class.is_none_or(|class| class < self.class),
            "must be below class",
        );
    }
}
