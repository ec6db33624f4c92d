//! `aedile policy test`.

use aedile_crds::RESERVED_SERVERS;
use aedile_gate::Perimeter;
use aedile_policies::catalog::{BUILT_IN_TOOLS, FILE_TOOLS};
use serde::Serialize;

use super::{
    cases::{Case, Expectation, Suite},
    files,
    outcome::Decision,
    perimeter,
};
use crate::{
    exit::{Exit, Usage},
    manifests::{
        self, DEFAULT_NAMESPACE, Document, Kind, Manifests, Problem, Resource, Shapes, refuse, suggest,
    },
    options::Options,
    output,
    words::count,
};

#[derive(Serialize)]
struct Verdict {
    test: String,
    case: String,
    decision: Decision,
    /// Absent if the case passed.
    failure: Option<Problem>,
}

pub fn run(options: &Options) -> anyhow::Result<Exit> {
    let manifests = manifests::load(files(options)?)?;
    let namespace = options.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
    let (mut verdicts, mut errors) = (Vec::new(), Vec::new());
    for (name, document) in manifests.documents(Kind::PolicyTest) {
        match run_suite(&manifests, name, document, namespace) {
            Ok(more) => verdicts.extend(more),
            Err(more) => errors.extend(more),
        }
    }
    refuse(&errors)?;
    if verdicts.is_empty() {
        return Err(Usage("the manifests have no PolicyTest with a case; add its file with -f".into()).into());
    }

    let failed = verdicts.iter().filter(|verdict| verdict.failure.is_some()).count();
    if options.json {
        output::json(&verdicts)?;
    } else {
        verdicts.iter().try_for_each(|verdict| output::print(line(verdict)))?;
        output::print(format_args!("{}, {failed} failed", count(verdicts.len() as u64, "case")))?;
    }
    Ok(if failed == 0 { Exit::Success } else { Exit::Failed })
}

fn line(Verdict { test, case, failure, .. }: &Verdict) -> String {
    let name = format!("{test}: {}", output::line(case));
    match failure {
        None => format!("{}    {name}", output::paint(output::GOOD, "ok")),
        Some(failure) => format!("{}  {name}\n      {failure}", output::paint(output::BAD, "FAIL")),
    }
}

fn run_suite(
    manifests: &Manifests,
    name: &str,
    document: &Document,
    namespace: &str,
) -> Result<Vec<Verdict>, Vec<Problem>> {
    let suite = Shapes::default().read::<Resource<Suite>>(document)?.spec;
    let namespace = suite.namespace.as_deref().unwrap_or(namespace);
    let perimeter =
        perimeter(manifests, namespace).map_err(|error| vec![document.problem("spec.namespace", error.0)])?;

    let (mut verdicts, mut errors) = (Vec::new(), Vec::new());
    for (index, case) in suite.cases.iter().enumerate() {
        let problem =
            |field: &str, message: String| document.problem(&format!("spec.cases[{index}].{field}"), message);
        errors.extend(
            slips(case, manifests, &perimeter).into_iter().map(|(field, message)| problem(field, message)),
        );
        let decision = case.decide(&perimeter);
        let unmet = case.expect.unmet(&decision);
        let failure = (!unmet.is_empty())
            .then(|| problem("expect", format!("expected {}; got {decision}", unmet.join(", "))));
        verdicts.push(Verdict { test: name.to_owned(), case: case.name.clone(), decision, failure });
    }
    if errors.is_empty() { Ok(verdicts) } else { Err(errors) }
}

/// A misspelt name would let a case pass for the wrong reason: an unknown tool is refused, and an
/// unknown folder is restricted.
fn slips(case: &Case, manifests: &Manifests, perimeter: &Perimeter) -> Vec<(&'static str, String)> {
    let substrates: Vec<_> = manifests.resources.substrates.keys().map(String::as_str).collect();
    let folders: Vec<_> = perimeter.policy.rules.folders.keys().map(String::as_str).collect();
    let mut slips = Vec::new();
    let mut require = |field, what: &str, name: &str, known: &[&str]| {
        if !known.contains(&name) {
            slips.push((field, format!("there is no {what} \"{name}\"; {}", suggest(name, known))));
        }
    };
    case.down.iter().for_each(|name| require("down", "Substrate", name, &substrates));
    let servers = perimeter.policy.rules.servers.keys().map(String::as_str).chain(RESERVED_SERVERS);
    let servers: Vec<_> = servers.collect();
    case.tool.iter().for_each(|name| match name.split_once("__") {
        Some((server, _)) => require("tool", "MCP server", server, &servers),
        None => require("tool", "tool", name, &BUILT_IN_TOOLS),
    });
    case.folder().iter().for_each(|name| require("path", "folder", name, &folders));
    slips.extend(case.tool_facts(perimeter).err().map(|fault| ("arguments", fault)));
    let needs_path = case.tool.as_deref().is_some_and(|tool| FILE_TOOLS.contains(&tool));
    if case.folder().is_none() && (case.path.is_some() || needs_path) {
        slips.push(("path", "must be a path such as /FOLDER/file".into()));
    }
    if case.expect == Expectation::default() {
        slips.push(("expect", "set at least one of class, outcome and substrate".into()));
    }
    slips
}
