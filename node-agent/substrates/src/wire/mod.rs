//! The vendors' formats: a request into JSON, and a stream of events into a completion. No I/O.

mod anthropic;
mod calls;
mod ids;
mod openai;
mod schema;
mod thought;
pub mod translate;

use aedile_engine::{Completion, ModelRequest, Usage};
use calls::Calls;
use serde::Serialize;
use serde_json::Value;
use thought::Thought;
use url::Url;

use crate::{Failure, FailureKind, Reason, http};

pub(crate) const MAX_REPLY_MIB: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    OpenAi,
    Anthropic,
}

impl Format {
    pub fn chat_url(self, base: &Url) -> Url {
        self.url(base, self.chat_path())
    }

    pub fn models_url(self, base: &Url) -> Url {
        self.url(base, "/models")
    }

    fn chat_path(self) -> &'static str {
        match self {
            Self::OpenAi => "/chat/completions",
            Self::Anthropic => "/messages",
        }
    }

    /// OpenAI's base URLs include the version, whatever it is called; Anthropic's usually do not.
    fn url(self, base: &Url, leaf: &str) -> Url {
        let root = base.path().trim_end_matches('/').trim_end_matches(self.chat_path());
        let versioned = match self {
            Self::OpenAi => !root.is_empty(),
            Self::Anthropic => root.ends_with("/v1"),
        };
        let mut url = base.clone();
        url.set_path(&format!("{root}{}{leaf}", if versioned { "" } else { "/v1" }));
        url
    }

    pub fn encode(self, request: &ModelRequest, model: &str, base: &Url) -> String {
        match self {
            Self::OpenAi => openai::encode(request, model, base),
            Self::Anthropic => anthropic::encode(request, model),
        }
    }
}

/// A request's body. Every step sends the whole transcript, so its messages are written from where they are.
fn encode_body(settings: &Value, messages: &[impl Serialize]) -> String {
    #[derive(Serialize)]
    struct Body<'a, Message> {
        #[serde(flatten)]
        settings: &'a Value,
        messages: &'a [Message],
    }
    // Only a key that is no string could fail.
    serde_json::to_string(&Body { settings, messages }).unwrap_or_default()
}

/// Why the model stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Finished,
    TokenLimit,
    Filtered,
}

/// A reply as it arrives.
pub(crate) struct Reply {
    format: Format,
    text: String,
    thought: Thought,
    calls: Calls,
    usage: Option<Usage>,
    stop: Option<Stop>,
    begun: bool,
    /// The format's last event has arrived.
    ended: bool,
}

impl Reply {
    pub fn new(format: Format) -> Self {
        let (text, thought, calls) = Default::default();
        Self { format, text, thought, calls, usage: None, stop: None, begun: false, ended: false }
    }

    /// Takes one event's name and data, and returns the text that it adds.
    pub fn accept(&mut self, event: Option<&str>, data: &str) -> Result<&str, Failure> {
        match (event, data.trim()) {
            (Some("ping"), _) | (_, "" | "null") => {}
            (_, "[DONE]") => self.ended = true,
            (event, data) => self.accept_json(event, data)?,
        }
        if self.text.len() + self.calls.bytes() > MAX_REPLY_MIB << 20 {
            return Err(Failure::invalid(format!("the reply is over {MAX_REPLY_MIB} MiB; limit its tokens")));
        }
        Ok(self.thought.news(&self.text))
    }

    /// The same for the body from a server that was asked to stream and did not.
    pub fn accept_whole(&mut self, body: &str) -> Result<&str, Failure> {
        self.ended = true;
        self.accept(None, body)
    }

    fn accept_json(&mut self, event: Option<&str>, data: &str) -> Result<(), Failure> {
        self.begun = true;
        let json: Value = match serde_json::from_str(data) {
            Ok(json) => json,
            Err(_) if event == Some("error") => data.into(),
            Err(error) => return Err(Failure::invalid(format!("an event is not JSON: {error}"))),
        };
        if !json["error"].is_null() {
            return Err(http::reported(&json["error"]));
        }
        if event == Some("error") || json["object"] == "error" {
            return Err(http::reported(&json));
        }
        match self.format {
            Format::OpenAi => openai::decode(&json, self),
            Format::Anthropic => anthropic::decode(json["type"].as_str().or(event), &json, self),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.begun
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// After OpenAI's finish reason only the token counts are to come, and many servers send no more.
    pub fn is_whole(&self) -> bool {
        self.ended || (self.format == Format::OpenAi && self.stop.is_some())
    }

    pub fn finish(self) -> Result<Completion, Failure> {
        if !self.begun {
            return Err(Failure::invalid("the response holds no reply from a model; check the base URL"));
        }
        if !self.is_whole() {
            return Err(Failure::because(Reason::Unreachable, "the stream ended before the reply did"));
        }
        let has_calls = !self.calls.is_empty();
        match self.stop {
            None if self.text.is_empty() && !has_calls => Err(Failure::invalid("the reply is empty")),
            Some(Stop::Filtered) => {
                Err(Failure::new(FailureKind::Rejected, "the provider's content filter stopped the reply"))
            }
            // Even arguments that parse are suspect: some servers close the braces themselves.
            Some(Stop::TokenLimit) if has_calls => Err(Failure::invalid(
                "a tool call was truncated at the token limit; raise maxTokens or the context window",
            )),
            stop => Ok(Completion {
                text: self.thought.answer(self.text),
                tool_calls: self.calls.finish()?,
                truncated: stop == Some(Stop::TokenLimit),
                usage: self.usage,
            }),
        }
    }
}

/// The items of what should be an array; servers send null or nothing for an empty one.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The same for a string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
