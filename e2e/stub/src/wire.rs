//! The stub's side of each format, written independently of the client's.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::Request;

pub(crate) struct Turn<'a> {
    /// Keeps call ids distinct across requests.
    pub number: usize,
    pub text: &'a str,
    pub calls: &'a [(String, Value)],
    /// False leaves out the closing events.
    pub ends: bool,
}

impl Turn<'_> {
    pub fn openai(&self, request: &Request) -> Vec<Bytes> {
        let delta = |delta: Value| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
        let mut events = vec![delta(json!({"role": "assistant", "content": null}))];
        events.extend(self.words().map(|word| delta(json!({"content": word}))));
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let function = json!({"name": name, "arguments": ""});
            let start =
                json!({"index": index, "id": self.id(index), "type": "function", "function": function});
            let rest = halves(arguments).map(|half| json!({"index": index, "function": {"arguments": half}}));
            events.extend([start].into_iter().chain(rest).map(|call| delta(json!({"tool_calls": [call]}))));
        }
        if self.ends {
            let reason = if self.calls.is_empty() { "stop" } else { "tool_calls" };
            let usage = json!({"prompt_tokens": tokens(request), "completion_tokens": self.tokens()});
            events.push(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}));
            events.push(json!({"choices": [], "usage": usage}));
        }
        // OpenAI's own client skips a chunk without this.
        events.iter_mut().for_each(|event| event["object"] = "chat.completion.chunk".into());
        let events = events.iter().map(|event| format!("data: {event}\n\n").into());
        events.chain(self.ends.then(|| "data: [DONE]\n\n".into())).collect()
    }

    pub fn anthropic(&self, request: &Request) -> Vec<Bytes> {
        let mut blocks: Vec<(Value, Vec<Value>)> = Vec::new();
        if !self.text.is_empty() {
            let deltas = self.words().map(|word| json!({"type": "text_delta", "text": word}));
            blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let start = json!({"type": "tool_use", "id": self.id(index), "name": name, "input": {}});
            let deltas =
                halves(arguments).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
            blocks.push((start, deltas.into()));
        }

        let usage = json!({"input_tokens": tokens(request), "output_tokens": 1});
        let message = json!({"role": "assistant", "content": [], "usage": usage});
        let mut events = vec![("message_start", json!({"message": message})), ("ping", json!({}))];
        for (index, (start, deltas)) in blocks.into_iter().enumerate() {
            events.push(("content_block_start", json!({"index": index, "content_block": start})));
            events.extend(
                deltas.iter().map(|delta| ("content_block_delta", json!({"index": index, "delta": delta}))),
            );
            events.push(("content_block_stop", json!({"index": index})));
        }
        if self.ends {
            let reason = if self.calls.is_empty() { "end_turn" } else { "tool_use" };
            let usage = json!({"output_tokens": self.tokens()});
            events.push(("message_delta", json!({"delta": {"stop_reason": reason}, "usage": usage})));
            events.push(("message_stop", json!({})));
        }
        let frame = |(kind, mut event): (&str, Value)| {
            event["type"] = kind.into();
            format!("event: {kind}\ndata: {event}\n\n").into()
        };
        events.into_iter().map(frame).collect()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    fn id(&self, index: usize) -> String {
        format!("call_{}_{index}", self.number)
    }

    fn tokens(&self) -> usize {
        self.words().count() + self.calls.len()
    }
}

fn tokens(request: &Request) -> usize {
    request.body.len().div_ceil(4)
}

fn halves(arguments: &Value) -> [String; 2] {
    let mut first = arguments.to_string();
    let second = first.split_off(first.floor_char_boundary(first.len() / 2));
    [first, second]
}

/// Presidio counts in code points.
pub(crate) fn presidio(request: &Request, entities: &[(String, String)]) -> Value {
    let body = request.json();
    let text = body["text"].as_str().unwrap_or_default();
    let mut results = Vec::new();
    for (needle, entity) in entities {
        for (at, _) in text.match_indices(needle) {
            let start = text[..at].chars().count();
            let end = start + needle.chars().count();
            results.push(json!({"entity_type": entity, "start": start, "end": end, "score": 0.85}));
        }
    }
    results.into()
}
