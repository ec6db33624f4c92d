//! What a request holds besides text: what cannot be read, and what would make a substrate call out.

use aedile_gate::call::{Api, Body, Text};
use axum::http::StatusCode;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::{Refusal, request::field};

/// It bounds the memory that translating takes.
const MAX_VALUES: usize = 400_000;

/// Fields with which a provider, or a proxy in front of one, searches, fetches or calls another model.
const CALLS_OUT: &[&str] = &[
    "api_base",
    "container",
    "data_sources",
    "ec_transfer_params",
    "enable_search",
    "extra_body",
    "fallbacks",
    "kv_transfer_params",
    "mcp_servers",
    "models",
    "plugins",
    "provider",
    "route",
    "search_parameters",
    "web_search_options",
];
/// The kinds of tool that the app itself runs. Any other is the provider's.
const OWN_TOOLS: &[&str] = &["function", "custom", "bash_", "computer_", "memory_", "text_editor_"];
/// The kinds of content that are text, or have a `source` that may be.
const READABLE: &[&str] = &[
    "text",
    "refusal",
    "tool_use",
    "tool_result",
    "thinking",
    "redacted_thinking",
    "search_result",
    "document",
    "content",
];
/// Fields whose keys are the app's own, and mean nothing to a server.
const FREE_FIELDS: &[&str] = &[
    "functions",
    "guided_json",
    "json_schema",
    "metadata",
    "output_config",
    "output_format",
    "response_format",
    "stop",
    "stop_sequences",
    "structured_outputs",
    "tools",
];
/// The same, within a message.
const FREE_PARTS: &[&str] = &["annotations", "citations", "input", "tool_calls"];
/// Keys whose value is prose, even if it is nothing but an address.
const PROSE: &[&str] = &[
    "arguments",
    "content",
    "context",
    "input",
    "reasoning",
    "reasoning_content",
    "refusal",
    "source",
    "system",
    "text",
    "thinking",
    "title",
    "user",
];

#[derive(Default)]
pub(crate) struct Survey {
    pub unreadable: bool,
    pub needs_tools: bool,
    pub text_bytes: usize,
}

enum Kind {
    Text,
    /// It is, or announces, an image, a sound or a file.
    Unreadable,
    CallsOut,
}

pub(crate) fn survey(api: Api, body: &Body) -> Result<Survey, Refusal> {
    let (mut survey, mut refused) = (Survey::default(), None);
    let values = body.texts(|text| match kind(text) {
        Kind::Text => survey.text_bytes += text.bytes(),
        Kind::Unreadable => survey.unreadable = true,
        Kind::CallsOut => drop(refused.get_or_insert_with(|| text.path.join("."))),
    });
    if values > MAX_VALUES {
        let message = format!("the request has over {MAX_VALUES} values");
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message));
    }
    let tools: Vec<Tool> = field(body, "tools")?.unwrap_or_default();
    let is_hosted = |tool: &Tool| tool.function.or(tool.custom).or(tool.name).is_none();
    let mut named =
        body.fields().filter(|(_, value)| !matches!(value.get(), "null" | "false")).map(|(name, _)| name);
    let named =
        named.find(|name| CALLS_OUT.contains(name)).or(tools.iter().any(is_hosted).then_some("tools"));
    if let Some(path) = named.or(refused.as_deref()) {
        let message = format!(
            "`{path}` would make the substrate contact another host; send media inline, and run tools in the app"
        );
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "calls_out", message));
    }
    survey.needs_tools = !tools.is_empty() || body.raw("functions").is_some();

    let name = if api == Api::Embeddings { "input" } else { "messages" };
    let content = body.raw(name).map_or("", RawValue::get);
    let first = content.strip_prefix('[').and_then(|items| items.trim_start().chars().next());
    match (api, first) {
        (Api::Embeddings, _) if content.starts_with('"') => {}
        (Api::Embeddings, Some(first)) if first != ']' => {
            let items: Vec<&RawValue> = field(body, name)?.unwrap_or_default();
            // Token numbers are text that no detector can read.
            survey.unreadable |= items.iter().any(|item| !item.get().starts_with('"'));
        }
        (_, Some('{')) => {}
        _ => return Err(Refusal::invalid(format_args!("`{name}` must be a list that is not empty"))),
    }
    Ok(survey)
}

#[derive(Deserialize)]
struct Tool {
    function: Option<IgnoredAny>,
    custom: Option<IgnoredAny>,
    name: Option<IgnoredAny>,
}

fn kind(text: &Text) -> Kind {
    let (key, [field, within @ ..]) = (text.key(), text.path) else { return Kind::Text };
    let parent = text.path.iter().rev().nth(1).map_or("", AsRef::as_ref);
    if field == "tools" && within == ["type"] {
        let kind = text.read();
        return if OWN_TOOLS.iter().any(|own| kind.starts_with(own)) { Kind::Text } else { Kind::CallsOut };
    }
    if PROSE.contains(&key)
        || FREE_FIELDS.contains(&&**field)
        || within.iter().any(|key| FREE_PARTS.contains(&&**key))
    {
        return Kind::Text;
    }
    let value = text.read();
    match (parent, key) {
        _ if value.starts_with("data:") && !value.contains(' ') => Kind::Unreadable,
        _ if is_address(&value) || key.ends_with("url") => Kind::CallsOut,
        ("content" | "source" | "system", "type") if !READABLE.contains(&&*value) => Kind::Unreadable,
        // A text document's, which is prose, or an image's, which says nothing of its tokens.
        ("source", "data") if value.contains(' ') => Kind::Text,
        ("content", "data") => Kind::Text,
        (_, "data" | "file_data" | "file_id" | "image_embeds" | "prompt_embeds") => Kind::Unreadable,
        _ => Kind::Text,
    }
}

fn is_address(text: &str) -> bool {
    let scheme = text.trim_start().split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| {
        scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn judged(api: Api, json: &str) -> &'static str {
        match survey(api, &Body::parse(json.as_bytes()).unwrap()) {
            Ok(survey) if survey.unreadable => "unreadable",
            Ok(_) => "text",
            Err(refusal) => refusal.code,
        }
    }

    #[test]
    fn a_part_of_a_message_is_text_or_unreadable_or_refused() {
        let (far, png) = ("https://media.example/a.png", "data:image/png;base64,AAAA");
        for (part, expected) in [
            (json!({"type": "text", "text": far}), "text"),
            (
                json!({"type": "tool_use", "id": "a", "name": "get", "input": {"url": far, "content": {"type": "x"}}}),
                "text",
            ),
            (json!({"type": "tool_result", "tool_use_id": "a", "content": far}), "text"),
            (
                json!({"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "A note"}}),
                "text",
            ),
            (json!({"type": "image_url", "image_url": {"url": png}}), "unreadable"),
            (json!({"image_url": png}), "unreadable"),
            (json!({"input_audio": {"data": "AAAA", "format": "wav"}}), "unreadable"),
            (json!({"type": "file", "file": {"file_id": "file-1"}}), "unreadable"),
            (json!({"type": "document", "source": {"type": "base64", "data": "AA AA"}}), "unreadable"),
            (
                json!({"type": "tool_result", "content": [{"type": "image", "source": {"data": "AAAA"}}]}),
                "unreadable",
            ),
            (json!({"type": "hologram"}), "unreadable"),
            (json!({"type": "image_url", "image_url": {"url": far}}), "calls_out"),
            (json!({"type": "video_url", "video_url": "media.example/a.mp4"}), "calls_out"),
            (json!({"type": "input_audio", "input_audio": {"data": far}}), "calls_out"),
            (
                json!({"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": far}}]}),
                "calls_out",
            ),
        ] {
            let body = json!({"messages": [{"role": "user", "content": [part]}]});
            assert_eq!(judged(Api::Messages, &body.to_string()), expected, "{part}");
        }
        let twice = format!(
            r#"{{"messages": [{{"content": [{{"image_url": {{"\u0075rl": "{far}", "url": "{png}"}}}}]}}]}}"#
        );
        assert_eq!(judged(Api::ChatCompletions, &twice), "calls_out");
    }

    #[test]
    fn only_the_apps_own_tools_and_harmless_fields_pass() {
        let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"url": {"type": "string"}}});
        for (name, value, expected) in [
            (
                "tools",
                json!([{"type": "function", "function": {"name": "get", "parameters": schema}}]),
                "text",
            ),
            (
                "tools",
                json!([{"name": "get", "input_schema": schema}, {"type": "bash_20250124", "name": "bash"}]),
                "text",
            ),
            ("top_k", json!(4), "text"),
            ("web_search_options", Value::Null, "text"),
            ("web_search_options", json!({}), "calls_out"),
            ("mcp_servers", json!([{"name": "a"}]), "calls_out"),
            ("tools", json!([{"type": "web_search_20250305", "name": "web_search"}]), "calls_out"),
            ("tools", json!([{"google_search": {}}]), "calls_out"),
            ("callback", json!("https://hooks.example/done"), "calls_out"),
            ("messages", json!([]), "invalid_request"),
            ("messages", json!("Hello"), "invalid_request"),
            ("logit_bias", vec![0; MAX_VALUES].into(), "too_large"),
        ] {
            let mut body = json!({"messages": [{"role": "user", "content": "Hello"}]});
            body[name] = value;
            assert_eq!(judged(Api::ChatCompletions, &body.to_string()), expected, "{name}");
        }
    }

    #[test]
    fn token_numbers_cannot_be_read() {
        for (input, expected) in [
            (r#""a""#, "text"),
            (r#"["a", "b"]"#, "text"),
            (r#"["a", [1]]"#, "unreadable"),
            ("[1]", "unreadable"),
            ("[ ]", "invalid_request"),
        ] {
            assert_eq!(judged(Api::Embeddings, &format!(r#"{{"input": {input}}}"#)), expected, "{input}");
        }
    }
}
