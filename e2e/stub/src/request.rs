//! What the stub received.

use axum::http::{HeaderMap, Method};
use bytes::Bytes;
use serde_json::Value;

/// One request. The accessors read both formats alike.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub path: String,
    /// Without the `?`; empty if there is none.
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    /// The parsed body, or null.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether `text` is in the path, a header or the body, as it is or JSON-escaped.
    pub fn contains(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        let body = String::from_utf8_lossy(&self.body);
        body.contains(text)
            || body.contains(escaped)
            || self.path.contains(text)
            || self.query.contains(text)
            || self.headers.values().any(|value| String::from_utf8_lossy(value.as_bytes()).contains(text))
    }

    /// The system prompt, or an empty string.
    pub fn system(&self) -> String {
        let body = self.json();
        let message = list(&body["messages"]).find(|message| message["role"] == "system");
        text_of(message.map_or(&body["system"], |message| &message["content"]))
    }

    /// The last thing the user said, tool results aside.
    pub fn user_text(&self) -> String {
        list(&self.json()["messages"])
            .filter(|message| message["role"] == "user")
            .map(|message| text_of(&message["content"]))
            .rfind(|text| !text.is_empty())
            .unwrap_or_default()
    }

    /// The text of every tool result in the conversation, oldest first.
    pub fn tool_results(&self) -> Vec<String> {
        let mut results = Vec::new();
        for message in list(&self.json()["messages"]) {
            if message["role"] == "tool" {
                results.push(text_of(&message["content"]));
            }
            let blocks = list(&message["content"]).filter(|block| block["type"] == "tool_result");
            results.extend(blocks.map(|block| text_of(&block["content"])));
        }
        results
    }

    /// The names of the tools on offer.
    pub fn tool_names(&self) -> Vec<String> {
        list(&self.json()["tools"])
            .filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str())
            .map(str::to_owned)
            .collect()
    }
}

fn list(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn text_of(content: &Value) -> String {
    match content.as_str() {
        Some(text) => text.to_owned(),
        None => list(content).filter_map(|block| block["text"].as_str()).collect(),
    }
}
