//! The labels that a recorded run's steps would have had under another policy. It clears nothing.

use aedile_crds::AgentSpec;
use aedile_engine::{ToolCall, ToolSpec};
use aedile_ledger::{Entry, Event, Payload};
use aedile_policies::{Form, Label, agent_has, redact::Mapping};

use crate::{
    Perimeter,
    material::{Origin, described, findings},
    state::State,
};

/// Follows one journal. Unlike a [`Gate`](crate::Gate) it forgets the recorded labels, so a class can fall.
pub struct Review<'a> {
    perimeter: &'a Perimeter,
    tools: &'a [ToolSpec],
    /// Absent from the first missing payload on.
    state: Option<State>,
    /// What was recorded for the latest tool call.
    called_with: Label,
}

impl<'a> Review<'a> {
    /// `tools` are all that exist.
    pub fn new(perimeter: &'a Perimeter, tools: &'a [ToolSpec]) -> Self {
        Self { perimeter, tools, state: None, called_with: Label::default() }
    }

    /// Takes in the run's next entry, from `submitted` on.
    pub fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) {
        self.state = match &entry.event {
            Event::Submitted { .. } => State::submitted(entry, payload).ok(),
            _ => self.state.take().and_then(|mut state| state.apply(entry, payload).ok().map(|()| state)),
        };
        if let Event::Tool { label, .. } = &entry.event {
            self.called_with = label.clone();
        }
        let Some(State { material, brief, .. }) = &mut self.state else { return };
        brief.iter_mut().for_each(|(summary, _)| summary.scan(self.perimeter));
        for index in 0..material.pieces.len() {
            if material.pieces[index].scan.is_some() {
                continue;
            }
            let called_now = material.call_before(index).fixed();
            let piece = &mut material.pieces[index];
            match piece.origin {
                Origin::Typed | Origin::ReducedReply | Origin::Engine | Origin::Summary { .. } => {}
                Origin::Reply => piece.entered = Label::default(),
                Origin::Tool { .. } => {
                    let in_text = findings(&self.perimeter.classifier, &piece.message);
                    piece.entered = not_shown(&piece.entered, &self.called_with, &in_text);
                    piece.entered.join(&called_now);
                }
            }
            piece.scan(self.perimeter);
        }
    }

    /// The label of the decision that comes next, if the payloads so far were there.
    pub fn label(&self, decision: &Event) -> Option<Label> {
        let (State { material, conversation, brief, .. }, classifier) =
            (self.state.as_ref()?, &self.perimeter.classifier);
        let form = match decision {
            Event::Inference { facts, .. } => Some(facts.form),
            Event::Tool { .. } => None,
            _ => return None,
        };
        let mut label = if form.is_some() {
            material.label_through(material.pieces.len())
        } else {
            material.next_call(self.state.as_ref()?.running())
        };
        label.join(&self.analysed(decision.label()?));
        match form {
            None | Some(Form::Whole) => {}
            Some(Form::Redacted) => {
                if let Some((_, left)) =
                    material.redacted(conversation.context.request(), classifier, &mut Mapping::default())
                {
                    label = label.without_findings();
                    label.join(&left);
                }
            }
            Some(Form::Brief) => {
                let (_, rule) = self.perimeter.policy.rules.rule_for(label.class())?;
                label = Label::from_source("brief", rule.brief_class?);
                label.join(brief.as_ref()?.0.label());
            }
        }
        label.join(&described(classifier, &self.offered()?).0);
        Some(label)
    }

    /// The agent's tools that this policy allows.
    pub fn offered(&self) -> Option<Vec<ToolSpec>> {
        let (agent, rules) = (self.agent()?, &self.perimeter.policy.rules);
        let tools =
            self.tools.iter().filter(|tool| agent_has(agent, &tool.name) && rules.tools.allows(&tool.name));
        Some(tools.cloned().collect())
    }

    /// The agent as it was when the run was submitted.
    pub fn agent(&self) -> Option<&AgentSpec> {
        Some(&self.state.as_ref()?.agent)
    }

    /// The call that the next `tool` entry decides.
    pub fn call(&self) -> Option<&ToolCall> {
        let state = self.state.as_ref()?;
        state.call(state.running()).or(state.call(0))
    }

    /// No analyzer is asked again: what one found stands, if its policy still has one.
    fn analysed(&self, recorded: &Label) -> Label {
        let mut label = Label::default();
        for (cause, class) in &recorded.causes {
            let policy = cause.split_once("#analyzer").map(|(policy, _)| policy);
            if let Some(analyzer) =
                policy.and_then(|policy| self.perimeter.policy.material.analyzers.get(policy))
            {
                let add = if *class <= recorded.provenance { Label::add_source } else { Label::add_finding };
                add(&mut label, cause, analyzer.class, false);
            }
        }
        label
    }
}

/// The part of a tool result's label that came from what the tool read and did not show. No payload
/// holds that, so it stands as it was recorded.
fn not_shown(recorded: &Label, called_with: &Label, in_text: &Label) -> Label {
    let (derivable, found): (Vec<_>, Vec<_>) = recorded.causes.iter().partition(|(cause, _)| {
        cause.starts_with("folder:") || cause.ends_with(":path") || called_with.causes.contains_key(*cause)
    });
    let explained = derivable.iter().map(|(_, class)| *class).max();
    let mut label = Label::default();
    for (cause, class) in found {
        let unexplained = Some(class) > explained || !in_text.causes.contains_key(cause);
        if *class <= recorded.provenance && unexplained {
            label.add_source(cause, *class, recorded.sealed);
        }
    }
    label
}
