//! The run that does one item of a step: what it is given, and what comes back.

use aedile_crds::{Definitions, Target, WorkflowStep};
use aedile_ledger::entry::{Submitted, Task};
use aedile_workflows::{MAX_LEVELS, as_text};
use serde_json::Value;

use crate::Ended;

/// How many characters of a child's error its parent repeats.
const MOST_QUOTED: usize = 1024;

/// The child's answer as a value, or its failure in words.
pub(super) fn output(ended: &Ended, gives_json: bool) -> Result<Value, String> {
    let answer = ended.answer().map_err(|why| format!("{why:.MOST_QUOTED$}"))?;
    Ok(gives_json.then(|| serde_json::from_str(&answer).ok()).flatten().unwrap_or(Value::String(answer)))
}

/// The definitions of a workflow that `parent`'s runs. Python decides that as it goes, so it is counted here too.
pub(super) fn nested(parent: &Definitions, child: Definitions) -> Result<Definitions, String> {
    let depth = parent.depth + 1;
    if depth >= MAX_LEVELS {
        return Err(format!("workflows nest at most {MAX_LEVELS} deep"));
    }
    Ok(Definitions { depth, ..child })
}

/// It is given its definition from those that the workflow started with.
pub(super) fn submitted(
    definitions: &Definitions,
    step: &WorkflowStep,
    request: Value,
) -> Result<Submitted, String> {
    let Definitions { workflows, agents, .. } = definitions;
    let missing = |target: Target| format!("the run has no copy of {} \"{}\"", target.kind(), target.name());
    let keyed = |field: &str| {
        request.is_object().then_some(()).ok_or(format!("{field}: it must give keys with values"))
    };
    Ok(match (step.target(), &step.tool) {
        (Some(target @ Target::Agent(name)), _) => {
            let agent = agents.get(name).ok_or_else(|| missing(target))?.clone();
            Submitted { text: as_text(request), agent, ..Submitted::default() }
        }
        (Some(Target::Workflow(name)), _) => {
            keyed("inputs")?;
            let workflow =
                Some(nested(definitions, Definitions::gather(name, workflows, agents).map_err(missing)?)?);
            Submitted { text: request.to_string(), workflow, ..Submitted::default() }
        }
        (None, Some(tool)) => {
            keyed("arguments")?;
            let spec = definitions.spec().ok_or_else(|| missing(Target::Workflow(&definitions.root)))?;
            let task = Some(Task::Call { tool: tool.clone(), arguments: request });
            Submitted { agent: spec.tool_user(tool), task, ..Submitted::default() }
        }
        (None, None) => {
            let choices = step.ask.iter().flat_map(|ask| ask.choices.clone()).collect();
            let deadline_ms = step.timeout.map(|span| super::milliseconds(span.0).unsigned_abs());
            Submitted {
                text: as_text(request),
                task: Some(Task::Ask { choices, deadline_ms }),
                ..Submitted::default()
            }
        }
    })
}
