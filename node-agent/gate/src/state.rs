//! A run's state, which is nothing but its journal folded.
//!
//! Entries pass through [`State::apply`] alike whether they were just written or read back after a
//! crash, so a resumed run cannot differ from one that never stopped.

use std::time::Duration;

use aedile_crds::AgentSpec;
use aedile_engine::{Completion, Conversation, Message, ModelRequest, Spent, ToolResult, ToolSpec};
use aedile_ledger::{
    Digest, Entry, Event, Payload, Record,
    entry::{Answer, Failure, Submitted},
};
use aedile_policies::{Form, Label, Permission, Placement, names_tool, redact::Mapping};
use serde::de::DeserializeOwned;

use crate::{
    material::{Material, Origin, Piece},
    payload::{Analysed, Redaction, Reply, Returned, Timed},
};

#[derive(Debug, thiserror::Error)]
#[error("the journal is damaged or incomplete")]
pub(crate) struct Unreadable;

pub(crate) struct State {
    pub agent: AgentSpec,
    pub conversation: Conversation,
    pub material: Material,
    pub mapping: Mapping,
    pub spent: Spent,
    /// The step that was cleared and has no result yet.
    pub open: Option<Open>,
    /// A brief that was written and has not been placed, with the policy it was written under.
    pub brief: Option<(Piece, Digest)>,
    /// The `seq` of the model's last reply.
    pub last_reply: Option<u32>,
    /// The `seq` of the failure that the present step last met.
    pub last_failure: Option<u32>,
}

#[derive(Clone)]
pub(crate) struct Open {
    pub kind: Kind,
    pub label: Label,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Inference(Form),
    Briefing(Digest),
    Tool { writes: bool },
    Analysis,
}

impl State {
    /// `tools` are all that exist; the agent gets those that it names.
    pub fn fold(journal: &[Record], tools: &[ToolSpec]) -> Result<Self, Unreadable> {
        let (first, rest) = journal.split_first().ok_or(Unreadable)?;
        let mut state = Self::submitted(&first.entry().map_err(|_| Unreadable)?, first.payload(), tools)?;
        for record in rest {
            state.apply(&record.entry().map_err(|_| Unreadable)?, record.payload())?;
        }
        Ok(state)
    }

    /// The state after a run's first entry.
    pub fn submitted(
        entry: &Entry,
        payload: Option<&Payload>,
        tools: &[ToolSpec],
    ) -> Result<Self, Unreadable> {
        let Event::Submitted { class, .. } = entry.event else { return Err(Unreadable) };
        let Submitted { text, agent } = parse(payload)?;
        let asked = class.map_or_else(Label::default, |class| Label::from_source("run", class));
        let typed = |text: &String| Piece::new(Message::User(text.clone()), Origin::Typed, asked.clone());
        let material =
            Material { pieces: vec![typed(&agent.mission), typed(&text)], recorded: asked.clone() };
        let conversation = Conversation::new(ModelRequest {
            system: agent.mission.clone(),
            messages: vec![Message::User(text)],
            tools: tools.iter().filter(|tool| names_tool(&agent.tools, &tool.name)).cloned().collect(),
            temperature: agent.model.temperature,
            max_tokens: agent.model.max_tokens,
        });
        Ok(Self {
            agent,
            conversation,
            material,
            mapping: Mapping::default(),
            spent: Spent::default(),
            open: None,
            brief: None,
            last_reply: None,
            last_failure: None,
        })
    }

    pub fn apply(&mut self, entry: &Entry, payload: Option<&Payload>) -> Result<(), Unreadable> {
        if let Some(label) = entry.event.label() {
            self.material.recorded.join(label);
        }
        match &entry.event {
            Event::Inference { policy, label, facts, placement } => {
                self.brief = None;
                if payload.is_some() {
                    self.mapping = parse::<Redaction>(payload)?.mapping;
                }
                if placement.destination().is_some() {
                    let briefs = matches!(placement, Placement::Brief(_));
                    self.begin(
                        if briefs { Kind::Briefing(*policy) } else { Kind::Inference(facts.form) },
                        label,
                    );
                    self.spent.steps += 1;
                }
            }
            Event::Tool { label, facts, permission, .. } => {
                self.spent.tool_calls += 1;
                match permission {
                    Permission::Allowed => self.begin(Kind::Tool { writes: facts.write.is_some() }, label),
                    _ => self.tool_returned(parse(payload)?, label.fixed())?,
                }
            }
            Event::Analysis { label, .. } => self.begin(Kind::Analysis, label),
            Event::Result { label, failure, .. } => {
                self.last_failure = failure.filter(|failure| *failure != Failure::ToolError).and(entry.seq);
                self.spent.wall_clock += Duration::from_millis(parse::<Timed<()>>(payload)?.milliseconds);
                self.finish(entry.seq, label.clone(), *failure, payload)?;
            }
            Event::Answered { answer, .. } => {
                let open = self.open.take().ok_or(Unreadable)?;
                if *answer == Answer::Done {
                    let result =
                        ToolResult { text: "A person confirmed that this was done.".into(), is_error: false };
                    self.tool_returned(Returned { result, sources: Vec::new() }, open.label.fixed())?;
                }
            }
            Event::Stopped(stop) => {
                (self.brief, self.last_failure) = (None, None);
                if stop.class > self.material.recorded.class() {
                    self.material.recorded.add_source("earlier", stop.class, false);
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

    fn begin(&mut self, kind: Kind, label: &Label) {
        self.open = Some(Open { kind, label: label.clone() });
    }

    fn finish(
        &mut self,
        seq: Option<u32>,
        label: Label,
        failure: Option<Failure>,
        payload: Option<&Payload>,
    ) -> Result<(), Unreadable> {
        match (self.open.take().ok_or(Unreadable)?.kind, failure) {
            (Kind::Tool { .. }, _) => self.tool_returned(parse(payload)?, label)?,
            (Kind::Analysis, None) => {
                let analysed: Analysed = parse(payload)?;
                self.pieces().nth(analysed.piece).ok_or(Unreadable)?.analyses.push(analysed);
            }
            (Kind::Analysis, Some(_)) | (_, Some(Failure::InvalidResponse)) => {}
            // No reply came, so the step that was reserved for it is given back.
            (_, Some(_)) => self.spent.steps -= 1,
            (Kind::Briefing(policy), None) => {
                let summary = Message::User(parse::<Reply>(payload)?.completion.text);
                self.brief = Some((Piece::new(summary, Origin::ReducedReply, Label::default()), policy));
            }
            (Kind::Inference(form), None) => {
                self.last_reply = seq;
                self.model_replied(parse(payload)?, form, label)?;
            }
        }
        Ok(())
    }

    fn model_replied(
        &mut self,
        Reply { completion, written }: Reply,
        form: Form,
        label: Label,
    ) -> Result<(), Unreadable> {
        let origin = if form == Form::Whole { Origin::Reply } else { Origin::ReducedReply };
        let mut piece = Piece::new(said(written.as_ref().unwrap_or(&completion)), origin, label);
        piece.restored = written.map(|_| said(&completion));
        self.material.pieces.push(piece);
        self.conversation.model_replied(completion).map_err(|_| Unreadable)
    }

    fn tool_returned(
        &mut self,
        Returned { result, sources }: Returned,
        label: Label,
    ) -> Result<(), Unreadable> {
        self.conversation.tool_returned(result).map_err(|_| Unreadable)?;
        let message = self.conversation.transcript().messages.last().ok_or(Unreadable)?;
        self.material.pieces.push(Piece::new(message.clone(), Origin::Tool { sources }, label));
        Ok(())
    }
}

pub(crate) fn said(completion: &Completion) -> Message {
    Message::Assistant { text: completion.text.clone(), tool_calls: completion.tool_calls.clone() }
}

fn parse<T: DeserializeOwned>(payload: Option<&Payload>) -> Result<T, Unreadable> {
    payload.ok_or(Unreadable)?.parse().map_err(|_| Unreadable)
}
