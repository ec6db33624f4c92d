//! Anthropic's messages.

use aedile_engine::{Expect, Message, ModelRequest, ToolSpec, alias};
use serde_json::{Value, json};

use super::{Reply, Stop, calls::Piece, ids::CallIds, items, schema, text};
use crate::Failure;

/// The format requires a limit, and every model accepts this one.
pub(super) const DEFAULT_MAX_TOKENS: u32 = 4096;

pub(super) fn encode(request: &ModelRequest, model: &str) -> Value {
    let mut ids =
        CallIds::new(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
    // Roles must alternate, so the results of one turn's calls share a message.
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in &request.messages {
        let (role, blocks) = encode_message(message, &mut ids);
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }

    let max_tokens = request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": model, "stream": true, "max_tokens": max_tokens});
    body["messages"] = turns.iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect();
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
    body
}

fn encode_tool(tool: &ToolSpec) -> Value {
    json!({"name": alias(&tool.name), "description": tool.description, "input_schema": schema::parameters(tool)})
}

fn encode_message<'a>(message: &'a Message, ids: &mut CallIds<'a>) -> (&'static str, Vec<Value>) {
    // A blank text block is refused.
    let said =
        |text: &str| (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text})).into_iter();
    match message {
        Message::User(text) => ("user", said(text).collect()),
        Message::Assistant { text, tool_calls } => {
            let calls = tool_calls.iter().map(|call| {
                json!({"type": "tool_use", "id": ids.for_call(&call.id), "name": alias(&call.name), "input": call.arguments})
            });
            ("assistant", said(text).chain(calls).collect())
        }
        Message::Tool { call_id, result } => {
            let id = ids.for_result(call_id);
            let mut block = json!({"type": "tool_result", "tool_use_id": id, "content": result.text});
            if result.is_error {
                block["is_error"] = true.into();
            }
            ("user", vec![block])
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
