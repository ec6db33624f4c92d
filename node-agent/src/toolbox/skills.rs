//! `skill_load`: instructions that an agent reads when it needs them.

use std::fmt::Write;

use aedile_crds::Class;
use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_policies::{Label, catalog::SkillText, names_tool};
use async_trait::async_trait;
use serde_json::json;

use super::{Family, Scope};

const TOOL: &str = "skill_load";

pub(super) struct Skills;

pub(super) struct Plan {
    name: [String; 1],
    file: Option<String>,
}

impl ToolPlan for Plan {
    fn reach(&self) -> Reach {
        Reach::Inside
    }

    fn subjects(&self) -> &[String] {
        &self.name
    }
}

#[async_trait]
impl Family for Skills {
    type Plan = Plan;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        if granted(scope).next().is_none() {
            return Ok(Offer::default());
        }
        let mut description =
            "Load a skill's instructions before you do a task that it covers. The skills:".to_owned();
        for (skill, trusted) in granted(scope) {
            // Nobody has read the description of one that is not trusted either.
            let _ = write!(description, "\n- {}", skill.name);
            description.extend(trusted.then(|| format!(": {}", skill.description)));
        }
        let parameters = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "file": {"type": "string", "description": "A file that the instructions refer to, in place of them"},
            },
            "required": ["name"],
        });
        let label = Label::from_source("skills", scope.perimeter.policy.rules.default_class);
        Ok(Offer { label, ..Offer::of([ToolSpec { name: TOOL.into(), description, parameters }]) })
    }

    async fn prepare(&self, _: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Plan, String> {
        let given =
            |name: &str| call.arguments[name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        Ok(Plan { name: [given("name").unwrap_or_default()], file: given("file") })
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Plan>) -> Result<ToolOutcome, Halt> {
        let Plan { name: [name], file } = clearance.redeem()?;
        let Some((skill, trusted)) = granted(scope).find(|(skill, _)| skill.name == name) else {
            return Ok(ToolOutcome::error("There is no skill of that name.", Label::default()));
        };
        let pinned = if trusted { skill.pins } else { Some(Class::Restricted) };
        let class = pinned.unwrap_or(Class::Public).max(scope.perimeter.policy.rules.default_class);
        let files = skill.files.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        // A ConfigMap's keys are flat, so `references/forms.md` is its key `forms.md`.
        let text =
            match file.as_deref().and_then(|path| path.rsplit('/').next()).filter(|key| *key != "SKILL.md") {
                None if files.is_empty() => Ok(skill.body.clone()),
                None => Ok(format!("{}\n\n[This skill's files: {files}]", skill.body)),
                Some(key) => skill
                    .files
                    .get(key)
                    .cloned()
                    .ok_or(format!("The skill has no such file. It has: {files}")),
            };
        let label = Label::from_source(&format!("skill:{name}"), class);
        Ok(match text {
            Ok(text) => ToolOutcome::ok(text, label),
            Err(why) => ToolOutcome::error(why, label),
        })
    }
}

/// The skills that both the policy and the agent list, each with whether it is trusted.
fn granted<'a>(scope: &Scope<'a>) -> impl Iterator<Item = (&'a SkillText, bool)> {
    let (agent, texts) = (scope.agent, &scope.snapshot.catalog().skills);
    let listed = scope.perimeter.policy.material.skills.values();
    listed
        .filter(|skill| names_tool(&agent.skills, &skill.name))
        .filter_map(|skill| Some((texts.get(skill.source())?, skill.trusted)))
}
