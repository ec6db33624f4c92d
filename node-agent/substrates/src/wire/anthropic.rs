//! Anthropic's messages.

use std::borrow::Cow;

use aedile_engine::{Expect, Message, ModelRequest, ToolSpec, alias};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Reply, Stop, calls::Piece, encode_body, ids::CallIds, items, schema, text};
use crate::Failure;

/// The format requires a limit, and every model accepts this one.
pub(super) const DEFAULT_MAX_TOKENS: u32 = 4096;

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
}

pub(super) fn encode(request: &ModelRequest, model: &str) -> String {
    let mut ids =
        CallIds::new(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
    // Roles must alternate, so the results of one turn's calls share a message.
    let mut turns: Vec<Turn> = Vec::new();
    for message in &request.messages {
        let (role, content) = encode_message(message, &mut ids);
        match turns.last_mut() {
            Some(last) if last.role == role => last.content.extend(content),
            _ if content.is_empty() => {}
            _ => turns.push(Turn { role, content }),
        }
    }

    let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": model, "stream": true, "max_tokens": max_tokens});
    let system = request.system_prompt();
    if !system.is_empty() {
        body["system"] = system.into();
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(encode_tool).collect();
        match &request.expect {
            Expect::Json(_) => body["tool_choice"] = json!({"type": "none"}),
            Expect::Call(name) => body["tool_choice"] = json!({"type": "tool", "name": alias(name)}),
            Expect::Anything => {}
        }
    }
    if let (Expect::Json(schema), true) = (&request.expect, request.constrained)
        && schema::is_strict(schema)
    {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    if let Some(temperature) = request.temperature {
        body["temperature"] = temperature.into();
    }
    encode_body(&body, &turns)
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({"name": alias(&tool.name), "description": tool.description, "input_schema": schema::parameters(tool)})
}

fn encode_message<'a>(message: &'a Message, ids: &mut CallIds<'a>) -> (&'static str, Vec<Block<'a>>) {
    // A blank text block is refused.
    let said = |text: &'a str| (!text.trim().is_empty()).then_some(Block::Text { text }).into_iter();
    match message {
        Message::User(text) => ("user", said(text).collect()),
        Message::Assistant { text, tool_calls } => {
            let calls = tool_calls.iter().map(|call| Block::ToolUse {
                id: ids.for_call(&call.id),
                name: alias(&call.name),
                input: &call.arguments,
            });
            ("assistant", said(text).chain(calls).collect())
        }
        Message::Tool { call_id, result } => {
            let (tool_use_id, is_error) = (ids.for_result(call_id), result.is_error);
            ("user", vec![Block::ToolResult { tool_use_id, content: &result.text, is_error }])
        }
    }
}

pub(super) fn decode(kind: Option<&str>, event: &Value, reply: &mut Reply) -> Result<(), Failure> {
    let index = event["index"].as_u64();
    match kind.unwrap_or_default() {
        "message_start" => count(&event["message"]["usage"], reply),
        "content_block_start" => start_block(index, &event["content_block"], reply)?,
        "content_block_delta" => match &event["delta"] {
            delta if delta["type"] == "input_json_delta" => {
                reply.calls.add(Piece {
                    index,
                    arguments: text(&delta["partial_json"]),
                    ..Piece::default()
                })?;
            }
            delta => reply.text.push_str(text(&delta["text"])),
        },
        "message_delta" => {
            count(&event["usage"], reply);
            reply.stop = stop(&event["delta"]).or(reply.stop);
        }
        "message_stop" => reply.ended = true,
        // A server that does not stream sends the whole message.
        "message" => {
            for (index, block) in (0..).zip(items(&event["content"])) {
                start_block(Some(index), block, reply)?;
            }
            count(&event["usage"], reply);
            reply.stop = stop(event);
        }
        _ => {}
    }
    Ok(())
}

fn start_block(index: Option<u64>, block: &Value, reply: &mut Reply) -> Result<(), Failure> {
    if block["type"] != "tool_use" {
        reply.text.push_str(text(&block["text"]));
        return Ok(());
    }
    let input = &block["input"];
    let arguments = if input.is_null() { String::new() } else { input.to_string() };
    reply.calls.add(Piece {
        index,
        id: text(&block["id"]),
        name: text(&block["name"]),
        arguments: &arguments,
    })
}

fn stop(message: &Value) -> Option<Stop> {
    Some(match message["stop_reason"].as_str()? {
        "max_tokens" | "model_context_window_exceeded" => Stop::TokenLimit,
        "refusal" => Stop::Filtered,
        _ => Stop::Finished,
    })
}

/// Counts are running totals, and cached input is counted apart from the rest.
fn count(usage: &Value, reply: &mut Reply) {
    if usage.is_object() {
        let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        let input = inputs.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add);
        let total = reply.usage.get_or_insert_default();
        total.input = total.input.max(input);
        total.output = total.output.max(usage["output_tokens"].as_u64().unwrap_or_default());
    }
}
