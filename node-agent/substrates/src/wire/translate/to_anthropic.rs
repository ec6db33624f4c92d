//! A chat completion, as a request for a message.

use aedile_gate::call::Body;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Object, no_counterpart, parts};
use crate::wire::{anthropic::DEFAULT_MAX_TOKENS, ids::CallIds, items, text};

/// What is spelt differently, and then what only tunes or labels a call and cannot be said at all.
const NOT_COPIED: &[&str] = &[
    "max_completion_tokens",
    "n",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "tool_choice",
    "tools",
    "user",
    "frequency_penalty",
    "logit_bias",
    "logprobs",
    "metadata",
    "modalities",
    "prediction",
    "presence_penalty",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "reasoning_effort",
    "safety_identifier",
    "seed",
    "service_tier",
    "store",
    "stream_options",
    "top_logprobs",
    "verbosity",
];
const ANY_OBJECT: &str = "Answer with one JSON object and nothing else.";

#[derive(Deserialize)]
struct Tool<'a> {
    #[serde(borrow)]
    function: Function<'a>,
}

#[derive(Deserialize)]
struct Function<'a> {
    name: String,
    description: Option<String>,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    strict: Option<bool>,
}

#[derive(Default, Deserialize)]
struct ResponseFormat<'a> {
    r#type: String,
    #[serde(borrow)]
    json_schema: Option<Schema<'a>>,
}

#[derive(Deserialize)]
struct Schema<'a> {
    #[serde(borrow)]
    schema: &'a RawValue,
}

pub(super) fn request(body: &Body) -> Result<Object<'_>, String> {
    let is_set = |name: &&str| body.raw(name).is_some_and(|value| value.get() != "false");
    if let Some(name) = ["audio", "functions", "logprobs", "moderation"].into_iter().find(is_set) {
        return Err(no_counterpart(format_args!("`{name}`")));
    }
    let (mut system, messages) = conversation(&body.get::<Vec<Value>>("messages")?.unwrap_or_default())?;
    let limit = body.get("max_completion_tokens")?.or(body.get("max_tokens")?).unwrap_or(DEFAULT_MAX_TOKENS);
    let stops = body.get("stop")?.map(|stop: Value| if stop.is_string() { json!([stop]) } else { stop });
    let mut request = Object::of(body, NOT_COPIED)
        .with("messages", messages)
        .with("max_tokens", limit)
        .with_any("stop_sequences", stops)
        .with_any("temperature", body.get("temperature")?.map(|temperature: f64| temperature.min(1.0)))
        .with_any("metadata", body.get("user")?.map(|user: String| json!({"user_id": user})));
    request.0.retain(|_, value| value.get() != "null");

    if let Some(tools) = body.get::<Vec<Tool>>("tools")?.filter(|tools| !tools.is_empty()) {
        request.set("tools", tools.into_iter().map(tool).collect::<Vec<_>>());
        request.set("tool_choice", tool_choice(body)?);
    }
    let format: ResponseFormat = body.get("response_format")?.unwrap_or_default();
    if let Some(Schema { schema }) = format.json_schema {
        let format = Object::default().with("type", "json_schema").with("schema", schema);
        request.set("output_config", Object::default().with("format", format));
    } else if format.r#type == "json_object" {
        system.push(json!({"type": "text", "text": ANY_OBJECT}));
    }
    Ok(request.with_any("system", Some(system).filter(|system| !system.is_empty())))
}

fn tool(Tool { function }: Tool<'_>) -> Object<'_> {
    let tool = Object::default().with("name", function.name).with_any("description", function.description);
    let tool =
        tool.with("input_schema", json!({"type": "object"})).with_any("input_schema", function.parameters);
    tool.with_any("strict", function.strict.filter(|strict| *strict))
}

fn tool_choice(body: &Body) -> Result<Value, String> {
    let chosen: Value = body.get("tool_choice")?.unwrap_or_else(|| "auto".into());
    let mut choice = match (text(&chosen), &chosen["function"]["name"]) {
        ("none", _) => return Ok(json!({"type": "none"})),
        ("auto", _) => json!({"type": "auto"}),
        ("required", _) => json!({"type": "any"}),
        (_, name @ Value::String(_)) => json!({"type": "tool", "name": name}),
        _ => return Err(no_counterpart("this `tool_choice`")),
    };
    if body.get("parallel_tool_calls")? == Some(false) {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Ok(choice)
}

/// The system prompt and the turns. Roles must alternate, so the results of one turn's calls share a message.
fn conversation(messages: &[Value]) -> Result<(Vec<Value>, Vec<Value>), String> {
    let mut ids =
        CallIds::new(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
    let (mut system, mut turns) = (Vec::new(), Vec::<(&str, Vec<Value>)>::new());
    for message in messages {
        let mut said = blocks(&message["content"])?;
        let role = match text(&message["role"]) {
            "system" | "developer" => {
                system.extend(said);
                continue;
            }
            "user" => "user",
            "tool" => {
                let id = ids.for_result(text(&message["tool_call_id"]));
                said = vec![json!({"type": "tool_result", "tool_use_id": id, "content": said})];
                "user"
            }
            "assistant" => {
                for call in items(&message["tool_calls"]) {
                    let (id, function) = (ids.for_call(text(&call["id"])), &call["function"]);
                    said.push(json!({"type": "tool_use", "id": id, "name": function["name"], "input": input(function)?}));
                }
                "assistant"
            }
            other => return Err(no_counterpart(format_args!("the role {other:?}"))),
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(said),
            _ if said.is_empty() => {}
            _ => turns.push((role, said)),
        }
    }
    Ok((system, turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect()))
}

fn input(function: &Value) -> Result<Value, String> {
    match text(&function["arguments"]).trim() {
        "" => Ok(json!({})),
        arguments => serde_json::from_str(arguments)
            .map(Value::Object)
            .map_err(|_| "the `arguments` of a tool call are not a JSON object".to_owned()),
    }
}

fn blocks(content: &Value) -> Result<Vec<Value>, String> {
    let block = |part: &Value| match text(&part["type"]) {
        // A blank text block is refused.
        kind @ ("text" | "refusal") => {
            (!text(&part[kind]).trim().is_empty()).then(|| Ok(json!({"type": "text", "text": part[kind]})))
        }
        "image_url" => Some(inline("image", &part["image_url"]["url"])),
        "file" => Some(inline("document", &part["file"]["file_data"])),
        other => Some(Err(no_counterpart(format_args!("content of type {other:?}")))),
    };
    parts(content).iter().filter_map(block).collect()
}

fn inline(kind: &str, url: &Value) -> Result<Value, String> {
    let encoded = text(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let (media_type, data) = encoded.ok_or_else(|| format!("the {kind} must be a data: URL in base64"))?;
    Ok(json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}))
}
