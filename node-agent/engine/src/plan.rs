//! A plan: steps that each wait only for earlier ones, so that it can have no cycle.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{cut, schema};

const MOST_STEPS: usize = 12;
/// Of all the results in one message.
const MOST_RESULT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Planning {
    #[default]
    Never,
    /// The model may decide that the task needs no plan.
    Auto,
    Always,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Plan {
    steps: Vec<Step>,
    /// How many plans the run had before this one.
    #[serde(skip)]
    pub round: u8,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Step {
    task: String,
    /// The numbers of earlier steps, from 1.
    #[serde(default)]
    needs: Vec<usize>,
    /// The step's answer, or why it has none.
    #[serde(skip)]
    outcome: Option<Result<String, String>>,
}

impl Planning {
    pub(crate) fn schema(self) -> Value {
        let step = json!({
            "type": "object",
            "properties": {"needs": {"type": "array", "items": {"type": "integer"}}, "task": {"type": "string"}},
            "required": ["needs", "task"],
            "additionalProperties": false,
        });
        let least = u8::from(self == Self::Always);
        json!({
            "type": "object",
            "properties": {"steps": {"type": "array", "items": step, "minItems": least, "maxItems": MOST_STEPS}},
            "required": ["steps"],
            "additionalProperties": false,
        })
    }

    pub(crate) fn instructions(self) -> String {
        let simple = if self == Self::Auto { " If the task is simple, give no steps." } else { "" };
        format!(
            "Make a plan for this task, of at most {MOST_STEPS} steps. An assistant with your tools will carry out \
             each step, knowing only the task, that step and the results of the steps that it needs. Steps are \
             numbered from 1, and those that need nothing of each other run at once.{simple} Reply with JSON \
             alone, such as {}",
            r#"{"steps": [{"needs": [], "task": "…"}, {"needs": [1], "task": "…"}]}"#
        )
    }
}

impl Plan {
    pub fn read(planning: Planning, reply: &str, round: u8) -> Result<Self, String> {
        let value = schema::read(&planning.schema(), reply)?;
        let plan: Self = serde_json::from_value(value).map_err(|_| "`needs` holds numbers of steps")?;
        for (number, step) in (1..).zip(&plan.steps) {
            if step.task.trim().is_empty() || !step.needs.iter().all(|needed| (1..number).contains(needed)) {
                return Err(format!("step {number} must have a task, and may need only earlier steps"));
            }
        }
        Ok(Self { round, ..plan })
    }

    /// Each step's task, and the numbers of the steps that it needs.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.steps.iter().map(|step| (step.task.as_str(), step.needs.as_slice()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The steps, by number, that have all that they need and no outcome yet.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        let is_ready = |step: &Step| {
            step.outcome.is_none()
                && step.needs.iter().all(|needed| matches!(self.steps[needed - 1].outcome, Some(Ok(_))))
        };
        (1..).zip(&self.steps).filter(move |(_, step)| is_ready(step)).map(|(number, _)| number)
    }

    /// All that the assistant who takes step `number` is told.
    pub fn message(&self, number: usize, task: &str) -> String {
        let step = &self.steps[number - 1];
        let known = if step.needs.is_empty() { String::new() } else { self.results(&step.needs) + "\n\n" };
        format!(
            "This is one step of a larger task: {task}\n\n{known}Do only this step, and report its result: {}",
            step.task
        )
    }

    pub(crate) fn settle(&mut self, number: usize, outcome: Result<String, String>) -> Option<()> {
        self.steps.get_mut(number.checked_sub(1)?)?.outcome = Some(outcome);
        Some(())
    }

    pub(crate) fn report(&self) -> String {
        self.results(&(1..=self.steps.len()).collect::<Vec<_>>())
    }

    fn results(&self, numbers: &[usize]) -> String {
        let results = numbers.iter().map(|number| {
            let Step { task, outcome, .. } = &self.steps[number - 1];
            let mut result = match outcome {
                Some(Ok(answer)) => format!("Result: {answer}"),
                Some(Err(why)) => format!("It failed: {why}"),
                None => "It was not run, as a step that it needs failed.".to_owned(),
            };
            cut(&mut result, MOST_RESULT_BYTES / numbers.len());
            format!("Step {number}: {task}\n{result}")
        });
        results.collect::<Vec<_>>().join("\n\n")
    }
}

/// As the person who approves it sees it.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, Step { task, needs, .. }) in (1..).zip(&self.steps) {
            write!(f, "{}{number}. {task}", if number == 1 { "" } else { "\n" })?;
            if !needs.is_empty() {
                write!(f, " (after {})", needs.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))?;
            }
        }
        Ok(())
    }
}

pub(crate) const JUDGE: &str = "Now check that answer as a strict critic would, against the task and the results \
    of the steps. Reply with JSON alone: {\"feedback\": \"what is wrong or missing, if anything\", \"passed\": true or false}";

pub(crate) fn verdict_schema() -> Value {
    json!({
        "type": "object",
        "properties": {"feedback": {"type": "string"}, "passed": {"type": "boolean"}},
        "required": ["feedback", "passed"],
        "additionalProperties": false,
    })
}
