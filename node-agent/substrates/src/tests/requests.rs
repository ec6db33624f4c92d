//! What is sent.

use aedile_engine::{ToolCall, ToolResult, ToolSpec};

use super::*;
use crate::wire::Format;

fn called(text: &str, ids: &[&str]) -> Message {
    let call = |id: &&str| ToolCall { id: id.to_string(), name: "read".into(), arguments: json!({"n": 1}) };
    Message::Assistant { text: text.into(), tool_calls: ids.iter().map(call).collect() }
}

fn returned(id: &str, is_error: bool) -> Message {
    Message::Tool { call_id: id.into(), result: ToolResult { text: "out".into(), is_error } }
}

fn encode(format: Format, request: &ModelRequest) -> Value {
    serde_json::from_str(&format.encode(request, "large", &"https://llm.example.com".parse().unwrap()))
        .unwrap()
}

fn conversation() -> ModelRequest {
    let user = |text: &str| Message::User(text.into());
    ModelRequest {
        system: "Be brief.".into(),
        messages: vec![
            user("Fee?"),
            called("\n", &["a", "b"]),
            returned("a", false),
            returned("b", true),
            user("So?"),
        ],
        tools: vec![ToolSpec {
            name: "read".into(),
            description: "Reads.".into(),
            parameters: json!({"type": "object", "properties": {}}),
        }],
        temperature: Some(0.0),
        max_tokens: Some(64),
        ..ModelRequest::default()
    }
}

#[test]
fn an_openai_conversation() {
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "read", "arguments": r#"{"n":1}"#}});
    let function =
        json!({"name": "read", "description": "Reads.", "parameters": {"type": "object", "properties": {}}});
    let expected = json!({
        "model": "large", "stream": true, "stream_options": {"include_usage": true},
        "temperature": 0.0, "max_tokens": 64,
        "tools": [{"type": "function", "function": function}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Fee?"},
            {"role": "assistant", "content": "\n", "tool_calls": [call("a"), call("b")]},
            {"role": "tool", "tool_call_id": "a", "content": "out"},
            {"role": "tool", "tool_call_id": "b", "content": "out"},
            {"role": "user", "content": "So?"},
        ],
    });
    assert_eq!(encode(Format::OpenAi, &conversation()), expected);
}

#[test]
fn an_anthropic_conversation() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "read", "input": {"n": 1}});
    let expected = json!({
        "model": "large", "stream": true, "temperature": 0.0, "max_tokens": 64, "system": "Be brief.",
        "tools": [{"name": "read", "description": "Reads.", "input_schema": {"type": "object", "properties": {}}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Fee?"}]},
            {"role": "assistant", "content": [call("a"), call("b")]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "out"},
                {"type": "tool_result", "tool_use_id": "b", "content": "out", "is_error": true},
                {"type": "text", "text": "So?"},
            ]},
        ],
    });
    assert_eq!(encode(Format::Anthropic, &conversation()), expected);
}

#[test]
fn what_is_unset_is_left_out() {
    let keys = |format| {
        let body: BTreeMap<String, Value> = serde_json::from_value(encode(format, &hello())).unwrap();
        body.into_keys().collect::<Vec<_>>()
    };
    assert_eq!(keys(Format::OpenAi), ["messages", "model", "stream", "stream_options"]);
    assert_eq!(keys(Format::Anthropic), ["max_tokens", "messages", "model", "stream"]);
}

#[test]
fn openai_itself_gets_the_newer_name_for_the_limit() {
    let body = Format::OpenAi.encode(&conversation(), "o3", &"https://api.openai.com/v1".parse().unwrap());
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!((&body["max_completion_tokens"], &body["max_tokens"]), (&json!(64), &Value::Null));
}

#[test]
fn ids_from_another_server_are_made_legal_and_unique() {
    let long = "x".repeat(41);
    let ids = ["call00001", "call00001", "functions.read:0", &long];
    let messages = ids.iter().flat_map(|id| [called("", &[id]), returned(id, false)]).collect();
    let request = ModelRequest { messages, ..ModelRequest::default() };
    for (format, call, result, expected) in [
        (Format::OpenAi, "/tool_calls/0/id", "/tool_call_id", [ids[0], "call00002", ids[2], "call00003"]),
        (
            Format::Anthropic,
            "/content/0/id",
            "/content/0/tool_use_id",
            [ids[0], "call00002", "call00003", &long],
        ),
    ] {
        let body = encode(format, &request);
        for (turn, id) in expected.into_iter().enumerate() {
            assert_eq!(body["messages"][2 * turn].pointer(call).unwrap(), id);
            assert_eq!(body["messages"][2 * turn + 1].pointer(result).unwrap(), id);
        }
    }
}
