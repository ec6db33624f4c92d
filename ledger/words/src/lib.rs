//! What the ledger recorded, in plain words, so that the command line and the console say it the same way.
//!
//! [`Teller`] turns each entry into a [`Phrase`], [`Grounds`] say why a decision came out as it did, and [`Said`]
//! is the material beside an entry. [`Flows`] and [`graph`] sum entries up. Names and material are left as they
//! are, so whoever shows these words escapes them.

mod candidates;
mod flows;
pub mod graph;
mod grounds;
mod phrase;
mod said;

use aedile_ledger::Event;
use aedile_policies::{Label, Placement, PlacementFacts};

pub use self::{
    candidates::Candidate,
    flows::{Flow, Flows, reached},
    grounds::Grounds,
    phrase::{Phrase, Teller, Tone, decision, failure},
    said::Said,
};

/// `1 run`, `2 runs`.
pub fn count(number: impl Into<u64>, noun: &str) -> String {
    match (number.into(), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ies"),
        (number, None) => format!("{number} {noun}s"),
    }
}

pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// Everything that gives a label its class.
pub fn causes(label: &Label) -> Vec<String> {
    label.raised_by().map(cause).collect()
}

/// A cause is `folder:NAME`, `POLICY#RULE:WHAT`, `POLICY#analyzer`, or a word of the gate's own.
fn cause(id: &str) -> String {
    let (source, what) = id.split_once(':').unwrap_or((id, ""));
    match (source, source.split_once('#'), what) {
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
    }
}

/// The facts and the outcome of a run's model call, or of the gateway's.
pub fn model_call(event: &Event) -> Option<(&PlacementFacts, &Placement)> {
    match event {
        Event::Inference { facts, placement, .. } => Some((facts, placement)),
        Event::Call(call) => Some((&call.facts, &call.placement)),
        _ => None,
    }
}

/// A choice as it is written in a manifest.
fn keyword(choice: &impl std::fmt::Debug) -> String {
    format!("{choice:?}").to_lowercase()
}
