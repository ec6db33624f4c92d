//! `ask_user`: the run parks until a person answers, and their answer is the result.

use std::fmt::Write;

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Ending, Halt, Offer, Reach, ToolOutcome, ToolPlan};
use aedile_ledger::{Reason, entry::Asked};
use aedile_policies::Label;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Family, Scope};

const NAME: &str = "ask_user";

pub(super) struct Person;

pub(super) struct Questions(Asked);

impl ToolPlan for Questions {
    fn reach(&self) -> Reach {
        Reach::InsideAlone
    }
}

#[async_trait]
impl Family for Person {
    type Plan = Questions;

    const CHECKS_SCHEMA: bool = true;

    async fn offer(&self, scope: &Scope<'_>) -> Result<Offer, Halt> {
        Ok(Offer::of(scope.has(NAME).then(spec)))
    }

    async fn prepare(&self, _: &Scope<'_>, call: &ToolCall, _: &Label) -> Result<Questions, String> {
        let questions = items(&call.arguments["questions"]);
        let mut text =
            call.arguments["context"].as_str().map(|context| format!("{context}\n")).unwrap_or_default();
        let mut choices = Vec::new();
        for (number, question) in (1..).zip(questions) {
            let options: Vec<_> =
                items(&question["options"]).iter().filter_map(Value::as_str).map(str::to_owned).collect();
            let is_multiple = question["multiple"] == true;
            if questions.len() > 1 {
                let _ = write!(text, "{number}. ");
            }
            text.push_str(question["question"].as_str().unwrap_or_default());
            // One answer serves all the questions, so it can be held to the options of only one.
            if questions.len() == 1 && !is_multiple {
                choices = options;
            } else if !options.is_empty() {
                let _ =
                    write!(text, " ({} of: {})", if is_multiple { "any" } else { "one" }, options.join(", "));
            }
            text.push('\n');
        }
        Ok(Questions(Asked { text: text.trim().to_owned(), choices, arguments: None }))
    }

    async fn execute(&self, scope: &Scope<'_>, clearance: Clearance<Questions>) -> Result<ToolOutcome, Halt> {
        let patience = scope.perimeter.policy.rules.tools.ask_timeout();
        Err(Halt::End(Ending::asking(Reason::Question, clearance.redeem()?.0, patience)))
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn spec() -> ToolSpec {
    let question = json!({
        "type": "object",
        "properties": {
            "question": {"type": "string", "minLength": 1},
            "options": {"type": "array", "items": {"type": "string", "minLength": 1}, "description": "Leave out for an open question"},
            "multiple": {"type": "boolean", "description": "Several options may be chosen"},
        },
        "required": ["question"],
    });
    ToolSpec {
        name: NAME.into(),
        description: "Ask the user one or more questions, and wait for the answer.".into(),
        parameters: json!({
            "type": "object",
            "properties": {
                "questions": {"type": "array", "items": question, "minItems": 1, "maxItems": 10},
                "context": {"type": "string", "description": "Why you ask"},
            },
            "required": ["questions"],
        }),
    }
}
