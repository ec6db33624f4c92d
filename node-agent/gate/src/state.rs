//! A run's state, which is nothing but its journal folded.
//!
//! Entries pass through [`State::apply`] alike whether they were just written or read back after a
//! crash, so a resumed run cannot differ from one that never stopped.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use aedile_crds::AgentSpec;
use aedile_engine::{Completion, Conversation, Message, Spent};
use aedile_ledger::{
    Digest, Entry, Event, Payload, Reason, Record,
    entry::{Failure, Usage},
};
use aedile_policies::{Form, Label, Permission, Placement, Rules, ToolFacts, redact::Mapping};
use serde::de::DeserializeOwned;

use crate::{
    Ended,
    answers::{Approval, Question},
    children::Children,
    material::{Material, Origin, Piece},
    payload::{Analysed, Cleared, Note, Reply, Returned, Sending, Timed},
};

#[derive(Debug, thiserror::Error)]
#[error("the journal is damaged or incomplete")]
pub(crate) struct Unreadable;

pub(crate) struct State {
    pub name: String,
    pub agent: Arc<AgentSpec>,
    pub conversation: Conversation,
    pub material: Material,
    /// What the run was submitted at. The ledger starts no child below it.
    pub floor: Label,
    pub mapping: Mapping,
    pub spent: Spent,
    /// The steps that were cleared and have no result yet. Their results come in this order.
    pub open: VecDeque<Open>,
    /// A brief that was written and has not been placed, with the policy it was written under.
    pub brief: Option<(Piece, Digest)>,
    pub children: Children,
    pub calls_answered: usize,
    pub approval: Option<Approval>,
    pub plan_approved: bool,
    pub question: Option<Question>,
    /// Why the run cannot go on, if it needed a person's word and did not get it.
    pub declined: Option<Reason>,
    /// The `seq` of the entry whose payload is the answer, if the run ends now.
    pub answer: Option<u32>,
    /// The `seq` of the failure that the present step last met.
    pub last_failure: Option<u32>,
}

pub(crate) struct Open {
    pub seq: u32,
    pub kind: Kind,
    pub label: Label,
    /// It is a tool call that a person approved.
    pub approved: bool,
    /// What a model call is taken to have used until its result says.
    reserved: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Inference(Form),
    Briefing(Digest),
    Compaction,
    Tool { writes: bool },
    Analysis,
}

impl State {
    pub fn new(
        name: String,
        agent: Arc<AgentSpec>,
        conversation: Conversation,
        material: Material,
        question: Option<Question>,
    ) -> Self {
        Self {
            name,
            agent,
            conversation,
            floor: material.recorded.fixed(),
            material,
            question,
            mapping: Mapping::default(),
            spent: Spent::default(),
            open: VecDeque::new(),
            brief: None,
            children: Children::default(),
            calls_answered: 0,
            approval: None,
            plan_approved: false,
            declined: None,
            answer: None,
            last_failure: None,
        }
    }

    pub fn fold(journal: &[Record]) -> Result<Self, Unreadable> {
        let (first, rest) = journal.split_first().ok_or(Unreadable)?;
        let mut state = Self::submitted(&first.entry().map_err(|_| Unreadable)?, first.payload())?;
        for record in rest {
            state.apply(&record.entry().map_err(|_| Unreadable)?, record.payload())?;
        }
        Ok(state)
    }

    pub fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        if let Some(label) = entry.event.label() {
            self.material.recorded.join(label);
        }
        match &entry.event {
            Event::Inference { policy, facts, placement, .. } => {
                let Sending { mapping, compacts } = parse_or_default(payload)?;
                self.brief = None;
                if let Some(mapping) = mapping {
                    self.mapping.extend(mapping);
                }
                let kind = match placement {
                    Placement::Brief(_) => Kind::Briefing(*policy),
                    Placement::Placed(_) if compacts => Kind::Compaction,
                    Placement::Placed(_) => Kind::Inference(facts.form),
                    _ => return Ok(()),
                };
                self.begin(entry, 0, kind, facts.tokens);
                self.spent.steps += 1;
            }
            Event::Tool { label, facts, permission, .. } => {
                self.decided(entry, label, facts, *permission, payload)?
            }
            Event::Analysis { .. } => self.begin(entry, 0, Kind::Analysis, 0),
            Event::Result { label, failure, usage } => {
                self.last_failure = failure.filter(|failure| *failure != Failure::ToolError).and(entry.seq);
                self.spent.wall_clock += Duration::from_millis(parse::<Timed<()>>(payload)?.milliseconds);
                let kind = self.settle(*failure, *usage)?;
                self.finish(entry.seq, kind, label.clone(), failure.is_some(), payload)?;
            }
            Event::Spawned(spawn) => self.children.spawned(spawn),
            Event::Joined { child, label } => {
                let ended = Ended::read(label, payload)?;
                let key = self.children.joined(*child, ended.clone())?;
                self.step_ended(&key, &ended)?;
            }
            Event::Abandoned { child } => self.children.abandoned(*child),
            Event::Answered { answer, .. } => self.answered(entry.seq, *answer, payload)?,
            Event::Stopped(stop) => {
                (self.brief, self.last_failure) = (None, None);
                if stop.class > self.material.recorded.class() {
                    self.material.recorded.add_source("earlier", stop.class, false);
                }
                // Calls that waited for children begin again, and are given the outcomes so far.
                if stop.reason == Some(Reason::Children) && !self.awaits_approved_child() {
                    self.spent.tool_calls -= self.running() as u32;
                    self.open.clear();
                }
            }
            Event::Resumed { .. } => {}
            _ => return Err(Unreadable),
        }
        Ok(())
    }

    /// The conversation's material, and then the brief that waits to be placed.
    pub fn pieces(&mut self) -> impl Iterator<Item = &mut Piece> {
        self.material.pieces.iter_mut().chain(self.brief.iter_mut().map(|(piece, _)| piece))
    }

    /// Opens a step, after the first `after` that are open. The others were cut short.
    fn begin(&mut self, entry: &Entry, after: usize, kind: Kind, reserved: u64) {
        let (seq, label) = (entry.seq.unwrap_or_default(), entry.event.label().cloned().unwrap_or_default());
        let approved = matches!(&entry.event, Event::Tool { facts, .. } if facts.approved);
        self.open.truncate(after);
        self.open.push_back(Open { seq, kind, label, approved, reserved });
        self.spent.tokens += reserved;
    }

    fn decided(
        &mut self,
        entry: &Entry,
        label: &Label,
        facts: &ToolFacts,
        permission: Permission,
        payload: Option<&Payload>,
    ) -> Result<(), Unreadable> {
        self.approval = None;
        if permission == Permission::Allowed {
            let Cleared { after, reads } = parse_or_default(payload)?;
            // Under no rules, every call to a server counts as a change.
            self.begin(entry, after, Kind::Tool { writes: !reads && facts.has_effect(&Rules::default()) }, 0);
        } else {
            self.open.clear();
            // The first release refused a call that it would have had to ask about.
            let Ok(refusal) = parse(payload) else {
                let shown = payload.filter(|_| permission == Permission::Ask).ok_or(Unreadable)?.clone();
                self.approval = Some(Approval { shown, label: label.clone(), given: false });
                return Ok(());
            };
            self.tool_returned(entry.seq, refusal, label.fixed())?;
        }
        self.spent.tool_calls += 1;
        Ok(())
    }

    /// Closes the first open step, and counts what it used in place of what was reserved.
    fn settle(&mut self, failure: Option<Failure>, usage: Option<Usage>) -> Result<Kind, Unreadable> {
        let Open { kind, reserved, .. } = self.open.pop_front().ok_or(Unreadable)?;
        let is_model_call = !matches!(kind, Kind::Tool { .. } | Kind::Analysis);
        // If no reply came, the step is given back.
        let unanswered = is_model_call && failure.is_some_and(|failure| failure != Failure::InvalidResponse);
        let used = usage
            .map_or(if unanswered { 0 } else { reserved }, |usage| usage.input.saturating_add(usage.output));
        self.spent.steps -= u32::from(unanswered);
        self.spent.tokens = (self.spent.tokens - reserved).saturating_add(used);
        Ok(kind)
    }

    fn finish(
        &mut self,
        seq: Option<u32>,
        kind: Kind,
        label: Label,
        failed: bool,
        payload: Option<&Payload>,
    ) -> Result<(), Unreadable> {
        match kind {
            Kind::Tool { .. } => self.tool_returned(seq, parse(payload)?, label)?,
            _ if failed && parse::<Note>(payload)?.shrinks => self.shrink(),
            _ if failed => {}
            Kind::Analysis => {
                let analysed: Analysed = parse(payload)?;
                self.pieces().nth(analysed.piece).ok_or(Unreadable)?.analyses.push(analysed);
            }
            Kind::Briefing(policy) => {
                let summary = Message::User(parse::<Reply>(payload)?.completion.text);
                self.brief = Some((Piece::new(summary, Origin::ReducedReply, Label::default()), policy));
            }
            Kind::Compaction => self.compact(&parse::<Reply>(payload)?.completion.text, label),
            Kind::Inference(form) => self.model_replied(seq, parse(payload)?, form, label)?,
        }
        Ok(())
    }

    fn model_replied(
        &mut self,
        seq: Option<u32>,
        reply: Reply,
        form: Form,
        label: Label,
    ) -> Result<(), Unreadable> {
        let Reply { completion, written, found } = reply;
        let origin = if form == Form::Whole { Origin::Reply } else { Origin::ReducedReply };
        let mut piece = Piece::new(said(written.as_ref().unwrap_or(&completion)), origin, label);
        (piece.restored, piece.found) = (written.map(|_| said(&completion)), found);
        self.material.pieces.push(piece);
        if self.conversation.is_answering() {
            self.answer = seq;
        }
        self.conversation.model_replied(completion).map_err(|_| Unreadable)?;
        self.mirror(&Label::default());
        Ok(())
    }

    pub fn tool_returned(
        &mut self,
        seq: Option<u32>,
        returned: Returned,
        label: Label,
    ) -> Result<(), Unreadable> {
        let Returned { result, sources, found } = returned;
        if self.conversation.is_answering() {
            self.answer = seq;
        }
        self.conversation.tool_returned(result).map_err(|_| Unreadable)?;
        let message = self.conversation.context.request().messages.last().ok_or(Unreadable)?;
        self.material
            .pieces
            .push(Piece { found, ..Piece::new(message.clone(), Origin::Tool { sources }, label) });
        self.calls_answered += 1;
        Ok(())
    }

    /// Makes a piece of each message that the engine has added.
    pub fn mirror(&mut self, label: &Label) {
        let added = self.conversation.context.request().messages.iter().skip(self.material.pieces.len() - 1);
        self.material
            .pieces
            .extend(added.map(|message| Piece::new(message.clone(), Origin::Engine, label.clone())));
    }
}

pub(crate) fn said(completion: &Completion) -> Message {
    Message::Assistant { text: completion.text.clone(), tool_calls: completion.tool_calls.clone() }
}

pub(crate) fn parse<T: DeserializeOwned>(payload: Option<&Payload>) -> Result<T, Unreadable> {
    payload.ok_or(Unreadable)?.parse().map_err(|_| Unreadable)
}

pub(crate) fn parse_or_default<T: DeserializeOwned + Default>(
    payload: Option<&Payload>,
) -> Result<T, Unreadable> {
    if payload.is_some() { parse(payload) } else { Ok(T::default()) }
}
