//! An entry in one line.

use std::fmt;

use aedile_crds::{Class, Phase, StepState, StepStatus, Target};
use aedile_ledger::{
    Event,
    entry::{Answer, Failure, Origin, Served, Spawn, Stop},
};
use aedile_policies::{Form, Label, Obstacle, Permission, Placement};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{causes, count, keyword, list, model_call};

/// It reads as `subject`, then `outcome`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Phrase {
    pub subject: String,
    pub outcome: String,
    pub tone: Tone,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn of(phase: Phase) -> Self {
        match phase {
            Phase::Pending | Phase::Running | Phase::Cancelled => Self::Plain,
            Phase::Queued | Phase::Waiting | Phase::Held => Self::Warning,
            Phase::Succeeded => Self::Good,
            Phase::Failed => Self::Bad,
        }
    }

    fn say(self, subject: impl Into<String>, outcome: impl Into<String>) -> Phrase {
        Phrase { subject: subject.into(), outcome: outcome.into(), tone: self }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.subject, if self.outcome.is_empty() { "" } else { " " }, self.outcome)
    }
}

/// Takes a run's entries in order.
#[derive(Default)]
pub struct Teller {
    /// The highest class so far.
    class: Option<Class>,
    is_workflow: bool,
}

impl Teller {
    /// Also says whether a person who waits for the answer cares: about decisions, failures and a rising class.
    pub fn tell(&mut self, event: &Event) -> (Phrase, bool) {
        let class = event.label().map(Label::class);
        let rose = self.class.is_some() && class > self.class;
        self.class = self.class.max(class);
        let plain = |subject: &str, outcome: String| Tone::Plain.say(subject, outcome);
        match event {
            Event::Submitted { agent, by, origin, .. } => {
                self.is_workflow = matches!(Target::parse(agent), Target::Workflow(_));
                let from = match origin.as_deref() {
                    Some(Origin { parent: Some(step), .. }) => format!(", from {step}"),
                    Some(Origin { continues: Some(run), .. }) => format!(", continuing {run}"),
                    _ => String::new(),
                };
                (plain("submitted", format!("to {agent} by {by}{from}")), false)
            }
            Event::Result { failure: Some(why), .. } | Event::Served(Served { failure: Some(why), .. }) => {
                (failure(*why), true)
            }
            Event::Result { label, .. } if rose => {
                (plain("class raised", format!("by {}", causes(label).join("; "))), true)
            }
            Event::Result { usage: Some(usage), .. } | Event::Served(Served { usage: Some(usage), .. }) => {
                (plain("result", format!("({} tokens in, {} out)", usage.input, usage.output)), false)
            }
            Event::Stopped(stop) => (stopped(stop), false),
            Event::Resumed { by } => (plain("resumed", format!("by {by}")), true),
            Event::Answered { by, answer } => (answered(by, *answer), true),
            Event::Joined { child, .. } => (plain("took in", format!("the outcome of {child}")), false),
            Event::Abandoned { child } => (plain("gave up", format!("on {child}")), true),
            Event::Progress { step, .. } => (progress(step), true),
            event => match decision(event) {
                // A workflow may start thousands of runs, and its steps say how they fare.
                Some(phrase) => (phrase, !self.is_workflow),
                None => (plain(event.kind(), String::new()), false),
            },
        }
    }
}

fn stopped(Stop { phase, reason, by, .. }: &Stop) -> Phrase {
    match reason {
        Some(reason) => Tone::of(*phase).say(format!("{phase}:"), reason.message()),
        None => {
            Tone::of(*phase).say(phase.name(), by.as_ref().map(|by| format!("by {by}")).unwrap_or_default())
        }
    }
}

fn answered(by: &str, answer: Answer) -> Phrase {
    let did = match answer {
        Answer::Done => "says it was done",
        Answer::Redo => "says to do it again",
        Answer::Approve => "approved",
        Answer::Always => "approved, and gave a standing consent",
        Answer::Refuse => "refused",
        Answer::Text => "answered",
        Answer::Expired => return Tone::Warning.say("nobody", "answered by the deadline"),
    };
    Tone::Plain.say(by, did)
}

fn progress(StepStatus { name, state, items, succeeded, failed }: &StepStatus) -> Phrase {
    let tally =
        (*items > 0).then(|| format!(" ({}, {succeeded} succeeded, {failed} failed)", count(*items, "item")));
    let tone = if *state == StepState::Failed { Tone::Bad } else { Tone::Plain };
    tone.say(format!("step {name}"), keyword(state) + &tally.unwrap_or_default())
}

/// What a decision was about, and how it came out.
pub fn decision(event: &Event) -> Option<Phrase> {
    Some(match event {
        Event::Call(call) if !matches!(call.placement, Placement::Placed(_)) => {
            Tone::Warning.say("gateway call", "refused: no permitted substrate could take it")
        }
        event if let Some((facts, placement)) = model_call(event) => {
            let call = if matches!(event, Event::Call(_)) { "gateway call" } else { "model call" };
            let subject = match facts.form {
                Form::Whole => call.to_owned(),
                Form::Redacted => format!("redacted {call}"),
                Form::Brief => format!("{call} on a brief"),
            };
            placed(subject, placement)
        }
        Event::Spawned(spawn) => {
            let Spawn { key, target, child, .. } = &**spawn;
            let subject = target.as_ref().map_or_else(|| key.clone(), |target| format!("{key} ({target})"));
            Tone::Plain.say(subject, format!("started as {child}"))
        }
        Event::Tool { facts, permission, .. } => {
            let tool = facts.tool.as_deref().unwrap_or("unknown tool");
            match (permission, &facts.write) {
                (Permission::Allowed, None) => Tone::Plain.say(tool, "allowed"),
                (Permission::Allowed, Some(write)) => {
                    Tone::Plain.say(tool, format!("allowed to write in {}", write.folder))
                }
                (Permission::Ask, _) => Tone::Warning.say(tool, "put to a person"),
                (Permission::Refused(refusal), _) => Tone::Bad.say(tool, format!("refused: {refusal}")),
            }
        }
        Event::Analysis { analyzer, .. } => {
            Tone::Plain.say("analysis", format!("sent to the analyzer of policy {analyzer}"))
        }
        _ => return None,
    })
}

fn placed(subject: String, placement: &Placement) -> Phrase {
    let outcome = match placement {
        Placement::Placed(substrate) => format!("placed on {substrate}"),
        Placement::Brief(substrate) => format!("sent to {substrate} for a brief"),
        Placement::Redact => "to be redacted, and placed as what is left".into(),
        Placement::Queue(awaited) => format!("queued for {}", list(awaited)),
        Placement::Hold(Obstacle::NonePermitted) => "held: no permitted substrate can take it".into(),
        Placement::Hold(Obstacle::AllDown) => "held: every permitted substrate is down".into(),
        Placement::Hold(Obstacle::Sealed) => "held: sealed material is never redacted or briefed".into(),
    };
    let stops = matches!(placement, Placement::Queue(_) | Placement::Hold(_));
    if stops { Tone::Warning } else { Tone::Plain }.say(subject, outcome)
}

pub fn failure(failure: Failure) -> Phrase {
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
    Tone::Bad.say("failed:", why)
}
