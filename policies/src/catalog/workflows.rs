//! What is wrong with a namespace's Workflows: in each, and in what their steps run.

use std::{collections::BTreeMap, sync::Arc};

use aedile_crds::{AgentSpec, Target, WorkflowSpec};
use aedile_workflows::{Graph, MAX_LEVELS};

use super::check::{Problem, ProblemKind, Report, Subject};
use crate::EffectivePolicy;

type Workflows<'a> = BTreeMap<&'a str, &'a WorkflowSpec>;

/// The workflows that are valid, and the problems of all. `agents` are the valid ones.
pub(super) fn admit(
    namespace: &str,
    workflows: &Workflows,
    agents: &BTreeMap<String, Arc<AgentSpec>>,
    policy: &Result<EffectivePolicy, String>,
) -> (BTreeMap<String, WorkflowSpec>, Vec<Problem>) {
    let check = |(name, spec): (&&str, &&WorkflowSpec)| {
        let subject = Subject::Workflow { namespace: namespace.to_owned(), name: (*name).to_owned() };
        let mut report = Report::on(subject, spec.validate().and_then(|()| Graph::compile(spec).map(drop)));
        if let Some((index, chain)) = too_deep(workflows, spec, 1) {
            let message =
                format!("workflows nest at most {MAX_LEVELS} deep, and these go on: {name}, {chain}");
            report.add(ProblemKind::Invalid, format!("spec.steps[{index}].workflow"), message);
        }
        report
    };
    let mut reports: Vec<_> = workflows.iter().map(check).collect();
    let valid: BTreeMap<_, _> = (workflows.iter().zip(&reports))
        .filter(|(_, report)| report.problems.is_empty())
        .map(|((name, spec), _)| ((*name).to_owned(), (*spec).clone()))
        .collect();

    for (spec, report) in workflows.values().zip(&mut reports) {
        for (index, step) in spec.steps.iter().enumerate() {
            let (field, target) = match step.target() {
                Some(target @ Target::Agent(name)) if !agents.contains_key(name) => ("agent", target),
                Some(target @ Target::Workflow(name)) if !valid.contains_key(name) => ("workflow", target),
                _ => continue,
            };
            let message = format!("{} \"{}\" does not exist or is invalid", target.kind(), target.name());
            report.unresolved(format!("spec.steps[{index}].{field}"), message);
        }
        let Some(policy) = report.policy(namespace, policy) else { continue };
        report.folders(&spec.folders, &policy.rules);
        for (index, tool) in
            spec.steps.iter().enumerate().filter_map(|(at, step)| Some((at, step.tool.as_ref()?)))
        {
            let has_agent = |name: &str| agents.contains_key(name);
            report.tools(&spec.tool_user(tool), policy, has_agent, |_| format!("spec.steps[{index}].tool"));
        }
    }
    (valid, reports.into_iter().flat_map(|report| report.problems).collect())
}

/// The step of `spec`, itself at `level`, that leads too deep, with the workflows on the way.
fn too_deep(workflows: &Workflows, spec: &WorkflowSpec, level: usize) -> Option<(usize, String)> {
    let mut tried = Vec::new();
    spec.steps.iter().enumerate().find_map(|(index, step)| {
        let name = step.workflow.as_deref().filter(|name| !tried.contains(name))?;
        tried.push(name);
        if level == MAX_LEVELS {
            return Some((index, name.to_owned()));
        }
        let (_, chain) = too_deep(workflows, workflows.get(name)?, level + 1)?;
        Some((index, format!("{name}, {chain}")))
    })
}
