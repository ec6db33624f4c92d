//! An answer as a chat completion.

use aedile_engine::Completion;
use aedile_ledger::RunId;
use serde_json::{Value, json};

use super::{Events, Writer};

pub(super) struct Chat {
    id: String,
    model: String,
    created: i64,
    streams_usage: bool,
}

impl Chat {
    pub fn new(id: RunId, model: &str, streams_usage: bool) -> Self {
        Self {
            id: format!("chatcmpl-{id}"),
            model: model.to_owned(),
            created: jiff::Timestamp::now().as_second(),
            streams_usage,
        }
    }

    fn object(&self, kind: &str, choices: Value) -> Value {
        json!({"id": self.id, "object": kind, "created": self.created, "model": self.model, "choices": choices})
    }

    fn delta(&self, delta: Value, finish_reason: Option<&str>, events: &mut Events) {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        events.push(None, &self.object("chat.completion.chunk", choices).to_string());
    }
}

impl Writer for Chat {
    fn whole(&self, completion: &Completion) -> Value {
        let mut message = json!({"role": "assistant", "content": completion.text});
        if !completion.tool_calls.is_empty() {
            message["content"] = Some(completion.text.as_str()).filter(|text| !text.is_empty()).into();
            message["tool_calls"] = calls(completion).collect();
        }
        let choices = json!([{"index": 0, "message": message, "finish_reason": finish_reason(completion)}]);
        let mut answer = self.object("chat.completion", choices);
        answer["usage"] = usage(completion);
        answer
    }

    fn begin(&self, events: &mut Events) {
        self.delta(json!({"role": "assistant", "content": ""}), None, events);
    }

    fn text(&mut self, text: &str, events: &mut Events) {
        if !text.is_empty() {
            self.delta(json!({"content": text}), None, events);
        }
    }

    fn end(&self, completion: &Completion, events: &mut Events) {
        for (index, mut call) in calls(completion).enumerate() {
            call["index"] = index.into();
            self.delta(json!({"tool_calls": [call]}), None, events);
        }
        self.delta(json!({}), Some(finish_reason(completion)), events);
        if self.streams_usage {
            let mut chunk = self.object("chat.completion.chunk", json!([]));
            chunk["usage"] = usage(completion);
            events.push(None, &chunk.to_string());
        }
        events.push(None, "[DONE]");
    }
}

fn calls(completion: &Completion) -> impl Iterator<Item = Value> {
    completion.tool_calls.iter().map(|call| {
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments.to_string()}})
    })
}

fn finish_reason(completion: &Completion) -> &'static str {
    match completion {
        Completion { truncated: true, .. } => "length",
        Completion { tool_calls, .. } if !tool_calls.is_empty() => "tool_calls",
        _ => "stop",
    }
}

fn usage(completion: &Completion) -> Value {
    completion.usage.map_or(Value::Null, |usage| {
        let total = usage.input.saturating_add(usage.output);
        json!({"prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": total})
    })
}
