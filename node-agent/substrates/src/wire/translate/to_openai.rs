//! A request for a message, as a chat completion.

use aedile_gate::call::Body;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Object, no_counterpart, parts};
use crate::wire::{ids::CallIds, openai::MAX_ID_BYTES, text};

/// What is spelt differently, and then what only tunes or labels a call and cannot be said at all.
const NOT_COPIED: &[&str] = &[
    "metadata",
    "output_config",
    "stop_sequences",
    "system",
    "tool_choice",
    "tools",
    "cache_control",
    "context_management",
    "diagnostics",
    "inference_geo",
    "service_tier",
    "speed",
    "thinking",
];

#[derive(Deserialize)]
struct Tool<'a> {
    name: String,
    description: Option<String>,
    #[serde(borrow)]
    input_schema: &'a RawValue,
    strict: Option<bool>,
}

#[derive(Deserialize)]
struct OutputConfig<'a> {
    #[serde(borrow)]
    format: Option<Schema<'a>>,
}

#[derive(Deserialize)]
struct Schema<'a> {
    #[serde(borrow)]
    schema: &'a RawValue,
}

pub(super) fn request(body: &Body) -> Result<Object<'_>, String> {
    let turns: Vec<Value> = body.get("messages")?.unwrap_or_default();
    let (mut messages, mut ids) = (Vec::new(), CallIds::new(|id| id.len() <= MAX_ID_BYTES));
    if let Some(system) = body.get::<Value>("system")? {
        messages.push(json!({"role": "system", "content": content(converted(&system)?)}));
    }
    for turn in &turns {
        append(&mut messages, turn, &mut ids)?;
    }
    let user =
        body.get::<Value>("metadata")?.and_then(|metadata| Some(metadata["user_id"].as_str()?.to_owned()));
    let mut request = Object::of(body, NOT_COPIED)
        .with("messages", messages)
        .with_any("stop", body.raw("stop_sequences"))
        .with_any("user", user);

    if let Some(tools) = body.get::<Vec<Tool>>("tools")?.filter(|tools| !tools.is_empty()) {
        let choice: Value = body.get("tool_choice")?.unwrap_or_default();
        request = request
            .with("tools", tools.into_iter().map(tool).collect::<Vec<_>>())
            .with_any("tool_choice", tool_choice(&choice))
            .with_any("parallel_tool_calls", (choice["disable_parallel_tool_use"] == true).then_some(false));
    }
    if let Some(OutputConfig { format: Some(Schema { schema }) }) = body.get("output_config")? {
        let named = Object::default().with("name", "answer").with("schema", schema);
        request
            .set("response_format", Object::default().with("type", "json_schema").with("json_schema", named));
    }
    Ok(request)
}

fn tool(Tool { name, description, input_schema, strict }: Tool<'_>) -> Object<'_> {
    let function = Object::default().with("name", name).with_any("description", description);
    let function = function.with("parameters", input_schema).with_any("strict", strict);
    Object::default().with("type", "function").with("function", function)
}

fn tool_choice(choice: &Value) -> Option<Value> {
    Some(match choice["type"].as_str()? {
        "any" => "required".into(),
        "tool" => json!({"type": "function", "function": {"name": choice["name"]}}),
        same => same.into(),
    })
}

/// Each result of a tool is a message of its own, ahead of the rest of the turn.
fn append<'a>(messages: &mut Vec<Value>, turn: &'a Value, ids: &mut CallIds<'a>) -> Result<(), String> {
    let Value::Array(blocks) = &turn["content"] else {
        messages.push(json!({"role": turn["role"], "content": turn["content"]}));
        return Ok(());
    };
    let (mut said, mut calls) = (Vec::new(), Vec::new());
    for block in blocks {
        match text(&block["type"]) {
            "thinking" | "redacted_thinking" => {}
            "tool_use" => {
                let function = json!({"name": block["name"], "arguments": block["input"].to_string()});
                calls.push(
                    json!({"id": ids.for_call(text(&block["id"])), "type": "function", "function": function}),
                );
            }
            "tool_result" => {
                // A tool's message holds only text.
                let (texts, media): (Vec<_>, Vec<_>) =
                    converted(&block["content"])?.into_iter().partition(is_text);
                let id = ids.for_result(text(&block["tool_use_id"]));
                messages.push(json!({"role": "tool", "tool_call_id": id, "content": content(texts)}));
                said.extend(media);
            }
            _ => said.push(part(block)?),
        }
    }
    if !calls.is_empty() {
        messages.push(json!({"role": turn["role"], "content": content(said), "tool_calls": calls}));
    } else if !said.is_empty() {
        messages.push(json!({"role": turn["role"], "content": content(said)}));
    }
    Ok(())
}

fn converted(blocks: &Value) -> Result<Vec<Value>, String> {
    parts(blocks).iter().map(part).collect()
}

fn part(block: &Value) -> Result<Value, String> {
    let source = &block["source"];
    let url = || format!("data:{};base64,{}", text(&source["media_type"]), text(&source["data"]));
    Ok(match (text(&block["type"]), text(&source["type"])) {
        ("text", _) => json!({"type": "text", "text": block["text"]}),
        ("document", "text") => json!({"type": "text", "text": source["data"]}),
        ("document", "base64") => {
            json!({"type": "file", "file": {"filename": "document.pdf", "file_data": url()}})
        }
        ("image", "base64") => json!({"type": "image_url", "image_url": {"url": url()}}),
        (other, _) => return Err(no_counterpart(format_args!("this content of type {other:?}"))),
    })
}

fn is_text(part: &Value) -> bool {
    part["type"] == "text"
}

/// Every server takes a string, and not every one a list.
fn content(parts: Vec<Value>) -> Value {
    if parts.iter().all(is_text) {
        parts.iter().map(|part| text(&part["text"])).collect::<Vec<_>>().join("\n\n").into()
    } else {
        parts.into()
    }
}
