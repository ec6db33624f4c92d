//! The ledger's facts in plain words, so that every command says a thing the same way.

use aedile_crds::{Class, Phase};
use aedile_ledger::{Event, api::RunView, entry::Failure};
use aedile_policies::{Form, Label, Obstacle, Permission, Placement};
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

/// What a decision was about, and how it came out.
pub fn decision(event: &Event) -> Option<(String, String)> {
    Some(match event {
        Event::Inference { facts, placement, .. } => {
            let subject = match facts.form {
                Form::Whole => "model call",
                Form::Redacted => "redacted model call",
                Form::Brief => "model call on a brief",
            };
            (subject.to_owned(), self::placement(placement))
        }
        Event::Tool { facts, permission, .. } => {
            let outcome = match (permission, &facts.write) {
                (Permission::Allowed, None) => "allowed".to_owned(),
                (Permission::Allowed, Some(write)) => format!("allowed to write in {}", line(&write.folder)),
                (Permission::Ask, _) => {
                    paint(BAD, "refused: it needs a consent that the agent does not have")
                }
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
