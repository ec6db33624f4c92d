//! The inputs of a run that a schedule starts.

use aedile_crds::{Invalid, Schedule};
use serde_json::{Value, json};

use crate::{
    Inputs,
    expression::{Names, Reads, Scope, data},
    template::{Compiler, Template},
};

const PATH: &str = "spec.schedule.inputs";

/// Renders `schedule.inputs`, in which `schedule.time` and `schedule.previous` are the given times as text.
/// The first time, `schedule.previous` is null.
pub fn schedule_inputs(schedule: &Schedule, time: &str, previous: Option<&str>) -> Result<Value, String> {
    let template = compile(schedule).map_err(|faults| faults[0].to_string())?;
    let times = data(json!({"time": time, "previous": previous}));
    let scope = Scope { variables: &[("schedule", &times)], ..Scope::default() };
    template.render(&scope).map_err(|why| format!("{PATH}: {why}"))
}

/// Inputs that have no expression are checked now, rather than when nobody is looking.
pub(crate) fn check(schedule: &Schedule, inputs: &Inputs) -> Vec<Invalid> {
    let given = json!(schedule.inputs);
    if given.to_string().contains("${") {
        return compile(schedule).err().unwrap_or_default();
    }
    inputs.accept(given).err().map(|message| Invalid { path: PATH.into(), message }).into_iter().collect()
}

fn compile(schedule: &Schedule) -> Result<Template, Vec<Invalid>> {
    let (names, mut faults) = (Names { variables: &["schedule"], steps: &[] }, Vec::new());
    let template =
        Compiler { names, reads: Reads::default(), faults: &mut faults }.value(PATH, &json!(schedule.inputs));
    if faults.is_empty() { Ok(template) } else { Err(faults) }
}
