//! OpenAI's chat completions, as the many servers that imitate it really speak it.

use std::borrow::Cow;

use aedile_engine::{Expect, Message, ModelRequest, ToolSpec, Usage, alias};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::{Reply, Stop, calls::Piece, encode_body, ids::CallIds, items, schema, text};
use crate::Failure;

pub(super) const MAX_ID_BYTES: usize = 40;

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Said<'a> {
    System {
        content: String,
    },
    User {
        content: Cow<'a, str>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: Cow<'a, str>,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: String,
}

pub(super) fn encode(request: &ModelRequest, model: &str, base: &Url) -> String {
    let mut ids = CallIds::new(|id| id.len() <= MAX_ID_BYTES);
    let system = Some(request.system_prompt()).filter(|system| !system.is_empty());
    let mut messages = Vec::from_iter(system.map(|content| Said::System { content }));
    request.messages.iter().for_each(|message| append(&mut messages, encode_message(message, &mut ids)));

    let mut body = json!({"model": model, "stream": true, "stream_options": {"include_usage": true}});
    // `tool_choice: required` leaves a model free to write prose first, and a schema does not.
    let form = match &request.expect {
        Expect::Json(schema) => Some(schema.clone()),
        Expect::Call(name) => request.tools.iter().find(|tool| tool.name == *name).map(|tool| {
            let content = format!("Call {} again. Write only its arguments, as JSON.", alias(name));
            append(&mut messages, Said::User { content: content.into() });
            schema::parameters(tool)
        }),
        Expect::Anything => None,
    };
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(encode_tool).collect();
        if form.is_some() {
            body["tool_choice"] = "none".into();
        }
    }
    if let Some(schema) = form.filter(|_| request.constrained) {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
    }
    if let Some(temperature) = request.temperature {
        body["temperature"] = temperature.into();
    }
    if let Some(limit) = request.max_tokens {
        body[limit_field(base)] = limit.into();
    }
    encode_body(&body, &messages)
}

/// Many chat templates refuse two of the user's messages in a row.
fn append<'a>(messages: &mut Vec<Said<'a>>, message: Said<'a>) {
    match (messages.last_mut(), message) {
        (Some(Said::User { content: last }), Said::User { content }) => {
            last.to_mut().extend(["\n\n", &content])
        }
        (_, message) => messages.push(message),
    }
}

/// OpenAI's reasoning models refuse the older name, and other servers ignore or refuse the newer.
pub(super) fn limit_field(base: &Url) -> &'static str {
    let openai_hosts = [".openai.com", ".openai.azure.com", ".cognitiveservices.azure.com"];
    let is_openai =
        base.domain().is_some_and(|host| openai_hosts.iter().any(|suffix| host.ends_with(suffix)));
    if is_openai { "max_completion_tokens" } else { "max_tokens" }
}

fn encode_message<'a>(message: &'a Message, ids: &mut CallIds<'a>) -> Said<'a> {
    match message {
        Message::User(text) => Said::User { content: text.into() },
        Message::Assistant { text, tool_calls } => {
            let calls = tool_calls.iter().map(|call| Call {
                id: ids.for_call(&call.id),
                function: Function { name: alias(&call.name), arguments: call.arguments.to_string() },
            });
            Said::Assistant { content: text, tool_calls: calls.collect() }
        }
        Message::Tool { call_id, result } => {
            Said::Tool { tool_call_id: ids.for_result(call_id), content: &result.text }
        }
    }
}

fn encode_tool(tool: &ToolSpec) -> Value {
    let function = json!({"name": alias(&tool.name), "description": tool.description, "parameters": schema::parameters(tool)});
    json!({"type": "function", "function": function})
}

pub(super) fn decode(chunk: &Value, reply: &mut Reply) -> Result<(), Failure> {
    let usage = &chunk["usage"];
    if let (Some(input), Some(output)) =
        (usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64())
    {
        reply.usage = Some(Usage { input, output });
    }

    let choice = &chunk["choices"][0];
    // A server that does not stream sends one `message`.
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    reply.text.push_str(text(&delta["content"]));
    reply.text.extend(items(&delta["content"]).iter().map(|part| text(&part["text"])));
    reply.text.push_str(text(&delta["refusal"]));
    for call in items(&delta["tool_calls"]) {
        let function = &call["function"];
        let arguments = &function["arguments"];
        let inline = (!arguments.is_string() && !arguments.is_null()).then(|| arguments.to_string());
        reply.calls.add(Piece {
            index: call["index"].as_u64(),
            id: text(&call["id"]),
            name: text(&function["name"]),
            arguments: inline.as_deref().unwrap_or(text(arguments)),
        })?;
    }

    let stop = match text(&choice["finish_reason"]) {
        "" => return Ok(()),
        "length" | "model_length" => Stop::TokenLimit,
        "content_filter" => Stop::Filtered,
        "error" | "abort" => return Err(crate::http::reported(&"the server gave up the reply".into())),
        _ => Stop::Finished,
    };
    // A later "stop" must not hide that the reply was cut.
    reply.stop = reply.stop.filter(|earlier| *earlier != Stop::Finished).or(Some(stop));
    Ok(())
}
