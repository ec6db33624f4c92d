//! An app's request, in the format of the server that it goes to.
//!
//! Fields are copied as they were written, and only those that the other format spells differently are
//! read. A schema is never parsed, because the order of its properties is the order that a model writes in.

mod to_anthropic;
mod to_openai;

use std::{borrow::Cow, collections::BTreeMap};

use aedile_engine::Usage;
use aedile_gate::call::{Api, Body};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use url::Url;

use super::{Format, Reply, openai::limit_field};
use crate::{Failure, FailureKind, http};

/// A JSON object that is being put together from parts of another.
#[derive(Default, Serialize)]
struct Object<'a>(BTreeMap<&'a str, Cow<'a, RawValue>>);

impl<'a> Object<'a> {
    /// All of `body` but the fields named in `without`.
    fn of(body: &'a Body, without: &[&str]) -> Self {
        Self(
            body.fields()
                .filter(|(name, _)| !without.contains(name))
                .map(|(name, value)| (name, Cow::Borrowed(value)))
                .collect(),
        )
    }

    fn set(&mut self, name: &'a str, value: impl Serialize) {
        let value = serde_json::value::to_raw_value(&value).expect("these maps have strings for keys");
        self.0.insert(name, Cow::Owned(value));
    }

    fn with(mut self, name: &'a str, value: impl Serialize) -> Self {
        self.set(name, value);
        self
    }

    fn with_any(self, name: &'a str, value: Option<impl Serialize>) -> Self {
        if let Some(value) = value { self.with(name, value) } else { self }
    }
}

impl Format {
    pub fn speaks(self, api: Api) -> bool {
        (self == Self::Anthropic) == (api == Api::Messages)
    }

    pub fn translate(self, api: Api, body: &Body, model: &str, base: &Url) -> Result<Vec<u8>, Failure> {
        let request = match (api, self) {
            (Api::Messages, Self::Anthropic) | (Api::Embeddings, Self::OpenAi) => Ok(Object::of(body, &[])),
            (Api::ChatCompletions, Self::OpenAi) => counted(Object::of(body, &[]), body, base),
            (Api::Messages, Self::OpenAi) => {
                to_openai::request(body).and_then(|request| counted(request, body, base))
            }
            (Api::ChatCompletions, Self::Anthropic) => to_anthropic::request(body),
            (Api::Embeddings, Self::Anthropic) => Err("this API has no embeddings".to_owned()),
        };
        let request = request.map_err(|why| Failure::new(FailureKind::Rejected, why))?.with("model", model);
        let mut json = Vec::with_capacity(
            request.0.iter().map(|(name, value)| name.len() + value.get().len() + 4).sum::<usize>() + 2,
        );
        serde_json::to_writer(&mut json, &request).expect("these maps have strings for keys");
        Ok(json)
    }
}

/// Makes sure that the server keeps to the limit on tokens, and says how many it used.
fn counted<'a>(mut request: Object<'a>, body: &Body, base: &Url) -> Result<Object<'a>, String> {
    let limits = ["max_completion_tokens", "max_tokens"].map(|name| request.0.remove(name));
    if let Some(limit) = limits.into_iter().flatten().find(|limit| limit.get() != "null") {
        request.0.insert(limit_field(base), limit);
    }
    if is_streamed(body) {
        let mut options: Map<String, Value> = body.get("stream_options")?.unwrap_or_default();
        options.insert("include_usage".to_owned(), true.into());
        request.set("stream_options", options);
    }
    Ok(request)
}

pub fn is_streamed(body: &Body) -> bool {
    body.raw("stream").is_some_and(|stream| stream.get() == "true")
}

/// What a whole answer says that it used, without reading the rest of it into memory.
pub fn usage_of(answer: &[u8]) -> Result<Option<Usage>, Failure> {
    #[derive(Deserialize)]
    struct Answer {
        usage: Option<Counts>,
        error: Option<Value>,
    }
    #[derive(Deserialize)]
    struct Counts {
        prompt_tokens: Option<u64>,
        completion_tokens: Option<u64>,
        input_tokens: Option<u64>,
        cache_creation_input_tokens: Option<u64>,
        cache_read_input_tokens: Option<u64>,
        output_tokens: Option<u64>,
    }
    let Answer { usage, error } = serde_json::from_slice(answer)
        .map_err(|error| Failure::invalid(format!("the answer cannot be read: {error}")))?;
    if let Some(error) = error {
        return Err(http::reported(&error));
    }
    Ok(usage.and_then(|counts| {
        let parts = [counts.input_tokens, counts.cache_creation_input_tokens, counts.cache_read_input_tokens];
        let input = counts.prompt_tokens.or(parts.into_iter().flatten().reduce(u64::saturating_add))?;
        Some(Usage { input, output: counts.completion_tokens.or(counts.output_tokens).unwrap_or(0) })
    }))
}

impl Reply {
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }
}

/// A message's content as a list of parts. Both formats allow a bare string for one part of text.
fn parts(content: &Value) -> Cow<'_, [Value]> {
    match content {
        Value::String(text) => vec![serde_json::json!({"type": "text", "text": text})].into(),
        other => super::items(other).into(),
    }
}

fn no_counterpart(what: impl std::fmt::Display) -> String {
    format!("{what} has no counterpart in the API of this substrate")
}
