//! Asking a person, and what their answer does to a run.

use std::{sync::Arc, time::Duration};

use aedile_engine::Message;
use aedile_ledger::{
    Payload, Reason,
    entry::{Answer, Asked},
};
use aedile_policies::Label;

use crate::{
    Ending, Gate, Halt, Perimeter,
    material::{Origin, Piece},
    payload::{Note, Returned},
    state::{Kind, State, Unreadable, parse},
};

/// A call that was put to a person.
pub(crate) struct Approval {
    /// What they were shown. The ledger takes their approval only with these very bytes.
    pub shown: Payload,
    pub label: Label,
    pub given: bool,
}

/// The question that is a run's whole task.
pub(crate) struct Question {
    pub choices: Vec<String>,
    pub patience: Option<Duration>,
}

impl Gate {
    /// How a run stops whose task is a question.
    pub fn ask(&mut self, perimeter: &Arc<Perimeter>) -> Halt {
        self.classify(perimeter);
        let Some(Question { choices, patience }) = &self.state.question else { return Unreadable.into() };
        let text = self.state.conversation.context.task().to_owned();
        let patience = patience.unwrap_or_else(|| perimeter.policy.rules.tools.ask_timeout());
        Halt::End(Ending::asking(
            Reason::Question,
            Asked { text, choices: choices.clone(), arguments: None },
            patience,
        ))
    }
}

impl State {
    /// Takes in an `answered` entry. What it answers is the call, the question or the plan that is at hand.
    pub fn answered(
        &mut self,
        seq: Option<u32>,
        answer: Answer,
        payload: Option<&Payload>,
    ) -> Result<(), Unreadable> {
        let open = self
            .open
            .pop_front()
            .filter(|open| matches!(open.kind, Kind::Tool { .. }))
            .map(|open| open.label);
        self.open.clear();
        match answer {
            Answer::Redo => {}
            Answer::Done => {
                let done = Returned::said("A person confirmed that this was done.", false);
                self.tool_returned(seq, done, open.ok_or(Unreadable)?.fixed())?;
            }
            Answer::Approve | Answer::Always => match &mut self.approval {
                Some(approval) => approval.given = true,
                None => self.plan_approved = true,
            },
            Answer::Text => {
                let Note { text, .. } = parse(payload)?;
                if let Some(label) = open {
                    self.tool_returned(seq, Returned::said(text, false), label.fixed())?;
                    self.material.pieces.last_mut().ok_or(Unreadable)?.origin = Origin::Typed;
                } else {
                    self.material.pieces.push(Piece::new(
                        Message::User(text),
                        Origin::Typed,
                        Label::default(),
                    ));
                    self.answer = seq;
                }
            }
            Answer::Refuse | Answer::Expired => {
                let reason = if answer == Answer::Refuse { Reason::Refused } else { Reason::Unanswered };
                match self.approval.take().map(|approval| approval.label).or(open) {
                    Some(label) => {
                        let refused = Returned::said(format!("Refused: {}.", reason.message()), true);
                        self.tool_returned(seq, refused, label.fixed())?;
                    }
                    None => self.declined = Some(reason),
                }
            }
        }
        Ok(())
    }
}
