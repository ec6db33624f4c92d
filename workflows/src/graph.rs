//! A Workflow, compiled: which step waits for which, and what each of them reads.

use std::collections::BTreeSet;

use aedile_crds::{Invalid, WorkflowSpec, WorkflowStep};
use serde_json::{Value, json};

use crate::{
    Inputs, Reads,
    expression::Names,
    schedule,
    template::{Compiler, Template},
};

pub struct Graph {
    pub inputs: Inputs,
    /// In the order of the spec.
    pub steps: Vec<Step>,
    pub(crate) output: Template,
}

pub struct Step {
    pub spec: WorkflowStep,
    /// What its condition, its list and its request read.
    pub reads: Reads,
    pub(crate) when: Option<Template>,
    pub(crate) for_each: Option<Template>,
    /// The message, inputs, arguments or question.
    pub(crate) request: Template,
    /// The steps that it needs or reads.
    pub waits_for: BTreeSet<usize>,
    pub(crate) awaited_by: Vec<usize>,
}

impl Graph {
    /// The faults are those that `WorkflowSpec::validate` cannot see.
    pub fn compile(spec: &WorkflowSpec) -> Result<Self, Vec<Invalid>> {
        let mut faults = Vec::new();
        let names: Vec<_> = spec.steps.iter().map(|step| step.name.as_str()).collect();
        let mut steps: Vec<_> = (spec.steps.iter().enumerate())
            .map(|(index, step)| Step::compile(&format!("spec.steps[{index}]"), step, &names, &mut faults))
            .collect();
        for index in 0..steps.len() {
            steps[index]
                .waits_for
                .clone()
                .into_iter()
                .for_each(|earlier| steps[earlier].awaited_by.push(index));
        }
        faults.extend(cycle(&steps));

        let last = names.last().map(|last| json!(format!("${{steps['{last}'].output}}")));
        let output = Compiler {
            names: Names { variables: &["inputs"], steps: &names },
            reads: Reads::default(),
            faults: &mut faults,
        }
        .value("spec.output", spec.output.as_ref().or(last.as_ref()).unwrap_or(&Value::Null));

        let inputs =
            Inputs::new(&spec.inputs).map_err(|message| Invalid { path: "spec.inputs".into(), message });
        if let (Some(schedule), Ok(inputs)) = (&spec.schedule, &inputs) {
            faults.extend(schedule::check(schedule, inputs));
        }
        match inputs {
            Ok(inputs) if faults.is_empty() => Ok(Self { inputs, steps, output }),
            inputs => Err(faults.into_iter().chain(inputs.err()).collect()),
        }
    }
}

impl Step {
    fn compile(path: &str, spec: &WorkflowStep, steps: &[&str], faults: &mut Vec<Invalid>) -> Self {
        let at = |field: &str| format!("{path}.{field}");
        let mut compiler =
            Compiler { names: Names { variables: &["inputs"], steps }, reads: Reads::default(), faults };
        let when = (spec.when.as_ref())
            .map(|when| compiler.shaped(&at("when"), &json!(when), |_| false, "one ${...} expression"));
        let for_each = (spec.for_each.as_ref()).map(|list| {
            compiler.shaped(&at("forEach"), list, Value::is_array, "a list or one ${...} expression")
        });
        if for_each.is_some() {
            compiler.names.variables = &["inputs", "item", "index"];
        }
        let keyed = "keys with values, or one ${...} expression";
        let request = match spec {
            WorkflowStep { message: Some(message), .. } => compiler.text(&at("message"), message),
            WorkflowStep { ask: Some(ask), .. } => compiler.text(&at("ask.question"), &ask.question),
            WorkflowStep { inputs: Some(inputs), .. } => {
                compiler.shaped(&at("inputs"), inputs, Value::is_object, keyed)
            }
            WorkflowStep { arguments: Some(arguments), .. } => {
                compiler.shaped(&at("arguments"), arguments, Value::is_object, keyed)
            }
            _ => Template::Constant(json!({})),
        };

        let reads = compiler.reads;
        let mut waits_for = reads.steps.clone();
        for (index, name) in spec.needs.iter().enumerate() {
            match steps.iter().position(|step| step == name) {
                Some(step) => drop(waits_for.insert(step)),
                None => faults.push(Invalid {
                    path: at(&format!("needs[{index}]")),
                    message: format!("there is no step \"{name}\""),
                }),
            }
        }
        Self { spec: spec.clone(), reads, when, for_each, request, waits_for, awaited_by: Vec::new() }
    }
}

fn cycle(steps: &[Step]) -> Option<Invalid> {
    let mut waits: Vec<_> = steps.iter().map(|step| step.waits_for.len()).collect();
    let mut free: Vec<_> = (0..steps.len()).filter(|step| waits[*step] == 0).collect();
    while let Some(step) = free.pop() {
        for &later in &steps[step].awaited_by {
            waits[later] -= 1;
            free.extend((waits[later] == 0).then_some(later));
        }
    }
    // Each step that is left waits for another that is left, so following them comes round.
    let is_left = |step: &usize| waits[*step] > 0;
    let mut trail = vec![(0..steps.len()).find(is_left)?];
    loop {
        let next = steps[*trail.last()?].waits_for.iter().copied().find(is_left)?;
        let seen = trail.iter().position(|step| *step == next);
        trail.push(next);
        if let Some(start) = seen {
            let names: Vec<_> = trail[start..].iter().map(|step| steps[*step].spec.name.as_str()).collect();
            let message = format!("steps wait for each other in a cycle: {}", names.join(", "));
            return Some(Invalid { path: format!("spec.steps[{next}]"), message });
        }
    }
}
