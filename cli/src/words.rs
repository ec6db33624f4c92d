//! The ledger's facts in plain words, so that every command says a thing the same way.

use aedile_crds::{Class, Phase, StepStatus};
use aedile_ledger::{
    Event,
    api::RunView,
    entry::{Answer, Failure, Spawn},
};
use aedile_policies::{Form, Label, Obstacle, Permission, Placement, PlacementFacts};
use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

use crate::output::{BAD, BOLD, DIM, GOOD, WARNING, line, paint};

pub fn class(class: Class) -> String {
    let colour = match class {
        Class::Public => AnsiColor::Green,
        Class::Internal => AnsiColor::Cyan,
        Class::Confidential => AnsiColor::Yellow,
        Class::Restricted => AnsiColor::Magenta,
    };
    paint(colour.on_default(), class)
}

pub fn phase(phase: Phase) -> String {
    let style = match phase {
        Phase::Pending | Phase::Running | Phase::Cancelled => Style::new(),
        Phase::Queued | Phase::Waiting | Phase::Held => WARNING,
        Phase::Succeeded => GOOD,
        Phase::Failed => BAD,
    };
    paint(style.bold(), phase.name())
}

/// `1 run`, `2 runs`.
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match (number.into(), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) => format!("{number} {noun}s"),
    }
}

pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| line(name.as_ref())).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

pub fn time(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds)
        .map_or_else(|_| "an impossible time".into(), |time| format!("{time:.3}"))
}

/// The phase, why, the class and what was spent.
pub fn summary(view: &RunView) -> String {
    let why = view.reason.map(|reason| format!(": {}", reason.message())).unwrap_or_default();
    let mut spent = vec![count(view.steps, "model call")];
    let optional = [(view.tool_calls, "tool call"), (view.refusals, "refusal")];
    spent.extend(
        optional.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)),
    );
    format!(
        "{}{why} {}",
        phase(view.phase),
        paint(DIM, format_args!("({}; {})", view.class, spent.join(", ")))
    )
}

/// Everything that gives a label its class.
pub fn raised_by(label: &Label) -> String {
    let causes: Vec<_> = label.raised_by().map(cause).collect();
    if causes.is_empty() { "nothing".to_owned() } else { causes.join("; ") }
}

/// A cause is `folder:NAME`, `POLICY#RULE:WHAT`, `POLICY#analyzer`, or a word of the gate's own.
pub fn cause(id: &str) -> String {
    let (source, what) = id.split_once(':').unwrap_or((id, ""));
    line(&match (source, source.split_once('#'), what) {
        ("default", ..) => "the policy's default for typed text".to_owned(),
        ("run", ..) => "the class that the run was started at".to_owned(),
        ("earlier", ..) => "earlier turns, or what the run held before it stopped".to_owned(),
        ("brief", ..) => "the rule's briefClass".to_owned(),
        ("restored", ..) => "text restored into a reply".to_owned(),
        ("folder", _, name) => format!("the folder {name}"),
        (_, Some((policy, "analyzer")), "") => format!("the analyzer of policy {policy}"),
        (_, Some((policy, "analyzer")), _) => {
            format!("text that the analyzer of policy {policy} may not see")
        }
        (_, Some((policy, rule)), "path" | "pattern" | "term") => {
            format!("a {what} in rule {rule} of policy {policy}")
        }
        (_, Some((policy, rule)), detector) => {
            format!("the {detector} detector in rule {rule} of policy {policy}")
        }
        _ => id.to_owned(),
    })
}

/// The facts and the outcome of a run's model call, or of the gateway's.
pub fn model_call(event: &Event) -> Option<(&PlacementFacts, &Placement)> {
    match event {
        Event::Inference { facts, placement, .. } => Some((facts, placement)),
        Event::Call(call) => Some((&call.facts, &call.placement)),
        _ => None,
    }
}

pub fn answered(by: &str, answer: Answer) -> String {
    let did = match answer {
        Answer::Done => "says it was done",
        Answer::Redo => "says to do it again",
        Answer::Approve => "approved",
        Answer::Always => "approved, and gave a standing consent",
        Answer::Refuse => "refused",
        Answer::Text => "answered",
        Answer::Expired => return "nobody answered by the deadline".to_owned(),
    };
    format!("{} {did}", line(by))
}

pub fn progress(StepStatus { name, state, items, succeeded, failed }: &StepStatus) -> String {
    let tally =
        (*items > 0).then(|| format!(" ({}, {succeeded} succeeded, {failed} failed)", count(*items, "item")));
    format!(
        "step {} {}{}",
        paint(BOLD, line(name)),
        format!("{state:?}").to_lowercase(),
        tally.unwrap_or_default()
    )
}

fn child(Spawn { key, target, .. }: &Spawn) -> String {
    line(&target.as_ref().map_or_else(|| key.clone(), |target| format!("{key} ({target})")))
}

/// What a decision was about, and how it came out.
pub fn decision(event: &Event) -> Option<(String, String)> {
    Some(match event {
        Event::Call(call) if !matches!(call.placement, Placement::Placed(_)) => {
            ("gateway call".to_owned(), paint(WARNING, "refused: no permitted substrate could take it"))
        }
        event if let Some((facts, placement)) = model_call(event) => {
            let call = if matches!(event, Event::Call(_)) { "gateway call" } else { "model call" };
            let subject = match facts.form {
                Form::Whole => call.to_owned(),
                Form::Redacted => format!("redacted {call}"),
                Form::Brief => format!("{call} on a brief"),
            };
            (subject, self::placement(placement))
        }
        Event::Spawned(spawn) => (child(spawn), format!("started as {}", spawn.child)),
        Event::Tool { facts, permission, .. } => {
            let outcome = match (permission, &facts.write) {
                (Permission::Allowed, None) => "allowed".to_owned(),
                (Permission::Allowed, Some(write)) => format!("allowed to write in {}", line(&write.folder)),
                (Permission::Ask, _) => paint(WARNING, "put to a person"),
                (Permission::Refused(refusal), _) => paint(BAD, format_args!("refused: {refusal}")),
            };
            (line(facts.tool.as_deref().unwrap_or("unknown tool")), outcome)
        }
        Event::Analysis { analyzer, .. } => {
            ("analysis".to_owned(), format!("sent to the analyzer of policy {}", line(analyzer)))
        }
        _ => return None,
    })
}

fn placement(placement: &Placement) -> String {
    match placement {
        Placement::Placed(substrate) => format!("placed on {}", paint(BOLD, line(substrate))),
        Placement::Brief(substrate) => format!("sent to {} for a brief", paint(BOLD, line(substrate))),
        Placement::Redact => "to be redacted, and placed as what is left".to_owned(),
        Placement::Queue(awaited) => paint(WARNING, format_args!("queued for {}", list(awaited))),
        Placement::Hold(Obstacle::NonePermitted) => {
            paint(WARNING, "held: no permitted substrate can take it")
        }
        Placement::Hold(Obstacle::AllDown) => paint(WARNING, "held: every permitted substrate is down"),
        Placement::Hold(Obstacle::Sealed) => {
            paint(WARNING, "held: sealed material is never redacted or briefed")
        }
    }
}

pub fn failure(failure: Failure) -> String {
    let why = match failure {
        Failure::Unreachable => "it could not be reached",
        Failure::Timeout => "it took too long",
        Failure::Overloaded => "it is overloaded",
        Failure::Rejected => "it rejected the request",
        Failure::ContextOverflow => "the request does not fit its context",
        Failure::InvalidResponse => "its response could not be understood",
        Failure::ToolError => "the tool reported an error",
        Failure::Abandoned => "the caller hung up",
    };
    paint(BAD, format_args!("failed: {why}"))
}
