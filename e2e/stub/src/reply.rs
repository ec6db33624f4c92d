//! What the stub is told to answer.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::watch;

/// An answer and the manner of its delivery.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) content: Content,
    pub(crate) delay: Duration,
    pub(crate) latch: Option<Latch>,
    pub(crate) ending: Ending,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    /// Streamed in the format that the request used.
    Turn {
        text: String,
        calls: Vec<(String, Value)>,
    },
    Chunks(Vec<Bytes>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ending {
    Whole,
    Dropped,
    Stalled,
    Repeating(Bytes),
}

impl Reply {
    /// Streams `text`, a word at a time.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new(Content::Turn { text: text.into(), calls: Vec::new() }).event_stream()
    }

    /// Calls one tool.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::say("").and_call(tool, arguments)
    }

    /// Adds a tool call to a `say` or a `call`.
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        let Content::Turn { calls, .. } = &mut self.content else {
            panic!("and_call follows say or call");
        };
        calls.push((tool.to_owned(), arguments));
        self
    }

    /// Sends exactly these bytes as an event stream.
    pub fn sse(bytes: impl Into<Bytes>) -> Self {
        Self::new(Content::Chunks(vec![bytes.into()])).event_stream()
    }

    /// Answers 200 with this JSON.
    pub fn json(value: &Value) -> Self {
        Self::status(200).header("content-type", "application/json").body(value.to_string())
    }

    /// Answers with this status and an error object.
    pub fn status(status: u16) -> Self {
        let error = json!({"error": {"message": format!("scripted status {status}")}});
        Self { status, ..Self::new(Content::Chunks(vec![error.to_string().into()])) }
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::say("").held_by(&Latch::default())
    }

    pub fn body(self, bytes: impl Into<Bytes>) -> Self {
        Self { content: Content::Chunks(vec![bytes.into()]), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Waits before it sends anything.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sends nothing until the latch is released.
    pub fn held_by(self, latch: &Latch) -> Self {
        Self { latch: Some(latch.clone()), ..self }
    }

    /// Breaks the connection instead of finishing: after the text and calls, or after the given bytes.
    pub fn then_drop(self) -> Self {
        Self { ending: Ending::Dropped, ..self }
    }

    /// Like `then_drop`, but leaves the connection open and silent.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stalled, ..self }
    }

    /// Like `then_drop`, but goes on sending these bytes for as long as they are read.
    pub fn then_repeat(self, bytes: impl Into<Bytes>) -> Self {
        Self { ending: Ending::Repeating(bytes.into()), ..self }
    }

    fn new(content: Content) -> Self {
        let (headers, delay) = (Vec::new(), Duration::ZERO);
        Self { status: 200, headers, content, delay, latch: None, ending: Ending::Whole }
    }

    fn event_stream(self) -> Self {
        self.header("content-type", "text/event-stream")
    }
}

/// Holds replies back until the test lets them go. Once released it stays open.
#[derive(Clone, Debug, Default)]
pub struct Latch(watch::Sender<bool>);

impl Latch {
    pub fn release(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn released(&self) {
        self.0.subscribe().wait_for(|open| *open).await.expect("self is a sender");
    }
}
