//! The direct loop: ask the model, run the tools it calls, and ask again until it calls none.

use std::{collections::VecDeque, fmt};

use crate::{Completion, Message, ModelRequest, ToolCall, ToolResult};

#[derive(Clone, Debug, PartialEq)]
pub struct Conversation {
    request: ModelRequest,
    unanswered: VecDeque<ToolCall>,
}

#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    Infer(&'a ModelRequest),
    Call(&'a ToolCall),
    Answer(&'a str),
}

/// An outcome arrived for a step that the conversation was not waiting on.
#[derive(Debug, PartialEq, Eq)]
pub struct OutOfTurn;

impl fmt::Display for OutOfTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a result does not belong to the step before it")
    }
}

impl std::error::Error for OutOfTurn {}

impl Conversation {
    /// `opening` holds the mission, the model's settings and the caller's message.
    pub fn new(opening: ModelRequest) -> Self {
        Self { request: opening, unanswered: VecDeque::new() }
    }

    pub fn next(&self) -> Next<'_> {
        match (self.unanswered.front(), self.request.messages.last()) {
            (Some(call), _) => Next::Call(call),
            (None, Some(Message::Assistant { text, .. })) => Next::Answer(text),
            (None, _) => Next::Infer(&self.request),
        }
    }

    /// All that has been said so far.
    pub fn transcript(&self) -> &ModelRequest {
        &self.request
    }

    pub fn model_replied(&mut self, completion: Completion) -> Result<(), OutOfTurn> {
        let Next::Infer(_) = self.next() else { return Err(OutOfTurn) };
        let Completion { text, tool_calls, .. } = completion;
        self.unanswered.extend(tool_calls.iter().cloned());
        self.request.messages.push(Message::Assistant { text, tool_calls });
        Ok(())
    }

    pub fn tool_returned(&mut self, result: ToolResult) -> Result<(), OutOfTurn> {
        let call = self.unanswered.pop_front().ok_or(OutOfTurn)?;
        self.request.messages.push(Message::Tool { call_id: call.id, result });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn asked() -> Conversation {
        Conversation::new(ModelRequest { messages: vec![Message::User("Fee?".into())], ..Default::default() })
    }

    fn call(id: &str) -> ToolCall {
        ToolCall { id: id.into(), name: "file_read".into(), arguments: json!({}) }
    }

    fn result(text: &str) -> ToolResult {
        ToolResult { text: text.into(), is_error: false }
    }

    #[test]
    fn every_call_is_answered_in_order_before_the_model_is_asked_again() {
        let mut conversation = asked();
        let calls = Completion { tool_calls: vec![call("a"), call("b")], ..Default::default() };
        conversation.model_replied(calls).unwrap();
        assert_eq!(conversation.next(), Next::Call(&call("a")));
        conversation.tool_returned(result("first")).unwrap();
        assert_eq!(conversation.next(), Next::Call(&call("b")));
        conversation.tool_returned(result("second")).unwrap();

        let Next::Infer(request) = conversation.next() else { panic!("the model should be next") };
        assert_eq!(request.messages[2], Message::Tool { call_id: "a".into(), result: result("first") });
        assert_eq!(request.messages[3], Message::Tool { call_id: "b".into(), result: result("second") });

        conversation.model_replied(Completion { text: "4,200".into(), ..Default::default() }).unwrap();
        assert_eq!(conversation.next(), Next::Answer("4,200"));
    }

    #[test]
    fn an_outcome_out_of_turn_changes_nothing() {
        let mut conversation = asked();
        assert_eq!(conversation.tool_returned(result("stray")), Err(OutOfTurn));
        assert_eq!(conversation, asked());

        conversation.model_replied(Completion { tool_calls: vec![call("a")], ..Default::default() }).unwrap();
        let before = conversation.clone();
        assert_eq!(conversation.model_replied(Completion::default()), Err(OutOfTurn));
        assert_eq!(conversation, before);
    }
}
