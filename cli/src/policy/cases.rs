//! The cases of a `PolicyTest`, and what the gate would decide for each.

use aedile_crds::{Class, JsonObject};
use aedile_gate::Perimeter;
use aedile_node::foresee;
use aedile_policies::{
    Form, Health, Label, Placement, PlacementFacts, ToolFacts, Write, catalog::FILE_TOOLS, permit, place,
    redact::Mapping,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::outcome::{Decision, Outcome};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub namespace: Option<String>,
    pub cases: Vec<Case>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// What the caller types, what the file at `path` holds, or what `tool` is given.
    #[serde(default)]
    text: String,
    pub path: Option<String>,
    /// Makes this a case about a tool call, and not a model call.
    pub tool: Option<String>,
    /// The arguments of a tool that takes no `path`.
    #[serde(default)]
    arguments: JsonObject,
    /// The Run's own class.
    class: Option<Class>,
    #[serde(default)]
    pub down: Vec<String>,
    #[serde(default)]
    tokens: u64,
    #[serde(default)]
    needs_tools: bool,
    pub expect: Expectation,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    class: Option<Class>,
    outcome: Option<Outcome>,
    substrate: Option<String>,
}

impl Expectation {
    /// What was expected and did not happen.
    pub fn unmet(&self, decision: &Decision) -> Vec<String> {
        let substrate = self.substrate.as_ref().filter(|name| Some(*name) != decision.substrate.as_ref());
        let unmet = [
            self.class.filter(|class| *class != decision.class).map(|class| class.to_string()),
            self.outcome.filter(|outcome| *outcome != decision.outcome).map(|outcome| outcome.to_string()),
            substrate.map(|name| format!("on {name}")),
        ];
        unmet.into_iter().flatten().collect()
    }
}

impl Case {
    pub fn folder(&self) -> Option<&str> {
        self.path.as_deref()?.strip_prefix('/')?.split('/').next()
    }

    pub fn decide(&self, perimeter: &Perimeter) -> Decision {
        let mut label = perimeter.classifier.label(&self.text);
        label.add_source("default", perimeter.policy.rules.default_class, false);
        if let Some(class) = self.class {
            label.add_source("run", class, false);
        }
        if self.tool.is_some() {
            label.join(&perimeter.classifier.label(&json!(self.arguments).to_string()));
            let facts = self.tool_facts(perimeter).unwrap_or_default();
            return Decision::permission(&label, permit(&perimeter.policy.rules, &label, &facts));
        }
        if let Some(path) = &self.path {
            label.join(&perimeter.source(path));
        }
        self.model_call(perimeter, &label)
    }

    /// The agent has every grant and consent, so that the policy alone is tested.
    pub fn tool_facts(&self, perimeter: &Perimeter) -> Result<ToolFacts, String> {
        let tool = self.tool.as_deref().unwrap_or_default();
        let write = |folder: &str| Write { folder: folder.to_owned(), granted: true };
        let facts = ToolFacts {
            tool: Some(tool.to_owned()),
            consented: true,
            denied_by: perimeter.deny.denying(tool, self.path.as_slice()).map(str::to_owned),
            write: self.folder().filter(|_| aedile_tools::writes(tool)).map(write),
            ..ToolFacts::default()
        };
        if FILE_TOOLS.contains(&tool) { Ok(facts) } else { foresee(perimeter, &json!(self.arguments), facts) }
    }

    /// Where the text is redacted or briefed, the substrate is the one that gets the result.
    fn model_call(&self, perimeter: &Perimeter, label: &Label) -> Decision {
        let Perimeter { classifier, policy, .. } = perimeter;
        let health = |name: &String| {
            (name.clone(), if self.down.contains(name) { Health::Down } else { Health::Up(0) })
        };
        let mut facts = PlacementFacts {
            needs_tools: self.needs_tools,
            tokens: self.tokens,
            health: policy.rules.substrates.keys().map(health).collect(),
            ..PlacementFacts::default()
        };
        let placement = place(&policy.rules, label, &facts);
        let first = Decision::placement(label, &placement);
        let reduced = match placement {
            Placement::Redact => {
                facts.form = Form::Redacted;
                let mut left = classifier
                    .label(&Mapping::default().redact(&self.text, &classifier.findings(&self.text)));
                left.join(&label.without_findings());
                left
            }
            Placement::Brief(_) => {
                (facts.form, facts.tokens) = (Form::Brief, 0);
                let class = policy.rules.rule_for(label.class()).and_then(|(_, rule)| rule.brief_class);
                Label::from_source("brief", class.unwrap_or(label.class()))
            }
            _ => return first,
        };
        match place(&policy.rules, &reduced, &facts) {
            Placement::Placed(substrate) => Decision { substrate: Some(substrate), ..first },
            stopped => Decision::placement(label, &stopped),
        }
    }
}
