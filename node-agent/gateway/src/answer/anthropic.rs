//! An answer as a message.

use aedile_engine::{Completion, ToolCall};
use aedile_ledger::RunId;
use serde_json::{Value, json};

use super::{Events, Writer};

pub(super) struct Message {
    id: String,
    model: String,
    /// The first block is open, and is text.
    has_text: bool,
}

impl Message {
    pub fn new(id: RunId, model: &str) -> Self {
        Self { id: format!("msg_{id}"), model: model.to_owned(), has_text: false }
    }
}

impl Writer for Message {
    fn whole(&self, completion: &Completion) -> Value {
        let text = (!completion.text.is_empty()).then(|| json!({"type": "text", "text": completion.text}));
        let calls = completion.tool_calls.iter().map(|call| tool_use(call, &call.arguments));
        json!({
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": text.into_iter().chain(calls).collect::<Value>(),
            "stop_reason": stop_reason(completion),
            "stop_sequence": null,
            "usage": usage(completion),
        })
    }

    fn begin(&self, events: &mut Events) {
        let mut message = self.whole(&Completion::default());
        message["stop_reason"] = Value::Null;
        event("message_start", json!({"message": message}), events);
    }

    fn text(&mut self, text: &str, events: &mut Events) {
        if text.is_empty() {
            return;
        }
        if !std::mem::replace(&mut self.has_text, true) {
            event(
                "content_block_start",
                json!({"index": 0, "content_block": {"type": "text", "text": ""}}),
                events,
            );
        }
        event(
            "content_block_delta",
            json!({"index": 0, "delta": {"type": "text_delta", "text": text}}),
            events,
        );
    }

    fn end(&self, completion: &Completion, events: &mut Events) {
        if self.has_text {
            event("content_block_stop", json!({"index": 0}), events);
        }
        for (index, call) in (usize::from(self.has_text)..).zip(&completion.tool_calls) {
            let delta = json!({"type": "input_json_delta", "partial_json": call.arguments.to_string()});
            event(
                "content_block_start",
                json!({"index": index, "content_block": tool_use(call, &json!({}))}),
                events,
            );
            event("content_block_delta", json!({"index": index, "delta": delta}), events);
            event("content_block_stop", json!({"index": index}), events);
        }
        let delta = json!({"stop_reason": stop_reason(completion), "stop_sequence": null});
        event("message_delta", json!({"delta": delta, "usage": usage(completion)}), events);
        event("message_stop", json!({}), events);
    }
}

fn event(kind: &str, mut data: Value, events: &mut Events) {
    data["type"] = kind.into();
    events.push(Some(kind), &data.to_string());
}

fn tool_use(call: &ToolCall, input: &Value) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input})
}

fn stop_reason(completion: &Completion) -> &'static str {
    match completion {
        Completion { truncated: true, .. } => "max_tokens",
        Completion { tool_calls, .. } if !tool_calls.is_empty() => "tool_use",
        _ => "end_turn",
    }
}

/// The format requires counts, so those that the server did not give are 0.
fn usage(completion: &Completion) -> Value {
    let usage = completion.usage.unwrap_or_default();
    json!({"input_tokens": usage.input, "output_tokens": usage.output})
}
