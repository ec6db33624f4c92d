//! Writes an answer in the format that the app called in, with its placeholders restored.

mod anthropic;
mod openai;

use std::{collections::BTreeMap, convert::Infallible, fmt::Display, sync::Arc};

use aedile_engine::Completion;
use aedile_gate::call::{Api, Tab};
use aedile_ledger::{RunId, entry::Failure};
use aedile_policies::redact::{Mapping, Restorer};
use aedile_substrates::{Passed, Piece, Stream};
use axum::{
    body::Body,
    http::{
        HeaderName, HeaderValue,
        header::{CACHE_CONTROL, CONTENT_TYPE, IntoHeaderName},
    },
    response::Response,
};
use futures::stream;
use serde_json::Value;

use crate::{Refusal, Served, request::Asked};

pub(crate) const STEP: HeaderName = HeaderName::from_static("x-aedile-step");
pub(crate) const CLASS: HeaderName = HeaderName::from_static("x-aedile-class");
const SUBSTRATE: HeaderName = HeaderName::from_static("x-aedile-substrate");
const SALT: HeaderName = HeaderName::from_static("x-aedile-salt");

/// One vendor's way of writing one answer.
trait Writer: Send {
    fn whole(&self, completion: &Completion) -> Value;
    fn begin(&self, events: &mut Events);
    fn text(&mut self, text: &str, events: &mut Events);
    /// All of `completion` but its text.
    fn end(&self, completion: &Completion, events: &mut Events);
}

/// Server-sent events, as they go on the wire.
#[derive(Default)]
struct Events(String);

impl Events {
    fn push(&mut self, name: Option<&str>, data: &str) {
        self.0.extend(name.into_iter().flat_map(|name| ["event: ", name, "\n"]));
        self.0.extend(data.split('\n').flat_map(|line| ["data: ", line, "\n"]));
        self.0.push('\n');
    }
}

fn writer(asked: &Asked, id: RunId, model: &str) -> Box<dyn Writer> {
    match asked.api {
        Api::Messages => Box::new(anthropic::Message::new(id, model)),
        _ => Box::new(openai::Chat::new(id, model, asked.stream_usage)),
    }
}

pub(crate) fn served(
    Served { step, substrate, class, answer, mut tab, mapping }: Served,
    asked: &Asked,
) -> Response {
    let mut response = match answer {
        Passed::Json(json, usage) => {
            tab.answered(usage);
            of_json(json.into())
        }
        Passed::Whole(mut completion) => {
            tab.answered(completion.usage);
            if let Some(mapping) = mapping {
                completion.text = for_text(&mapping, asked).restore(&completion.text);
                restore_calls(&mapping, &mut completion);
            }
            whole(asked, step.run, &substrate, &completion)
        }
        Passed::Stream(stream) => {
            let (writer, mapping) = (writer(asked, step.run, &substrate), mapping.unwrap_or_default());
            let restorer = for_text(&mapping, asked).restorer();
            let live = Live { api: asked.api, stream, tab, writer, mapping, restorer, pieces: 0 };
            let events = stream::unfold(live, async |mut live| {
                Some((Ok::<_, Infallible>(live.next().await?.0), live))
            });
            of_events(Body::from_stream(events))
        }
    };
    set_header(&mut response, STEP, step);
    set_header(&mut response, SUBSTRATE, substrate);
    set_header(&mut response, CLASS, class.name());
    set_header(&mut response, SALT, asked.salt);
    response
}

/// An answer that is all there, as one object or as a stream.
pub(crate) fn whole(asked: &Asked, id: RunId, model: &str, completion: &Completion) -> Response {
    let (mut writer, mut events) = (writer(asked, id, model), Events::default());
    if !asked.stream {
        return of_json(writer.whole(completion).to_string().into());
    }
    writer.begin(&mut events);
    writer.text(&completion.text, &mut events);
    writer.end(completion, &mut events);
    of_events(events.0.into())
}

/// An answer that is still coming.
struct Live {
    api: Api,
    stream: Box<Stream>,
    tab: Box<Tab>,
    writer: Box<dyn Writer>,
    mapping: Mapping,
    restorer: Restorer,
    pieces: u64,
}

impl Live {
    async fn next(&mut self) -> Option<Events> {
        let (piece, mut events) = (self.stream.next().await?, Events::default());
        self.pieces += 1;
        let is_first = self.pieces == 1 && matches!(piece, Ok(Piece::Text(_) | Piece::End(_)));
        if is_first {
            self.writer.begin(&mut events);
        }
        match piece {
            Ok(Piece::Event(name, data)) => events.push(name.as_deref(), &data),
            Ok(Piece::Text(text)) => self.writer.text(&self.restorer.push(&text), &mut events),
            Ok(Piece::End(mut completion)) => {
                // A very short text is held back to the end, as it might have opened a thought.
                let unsent = self.restorer.push(if is_first { &completion.text } else { "" })
                    + &self.restorer.finish();
                self.writer.text(&unsent, &mut events);
                restore_calls(&self.mapping, &mut completion);
                self.writer.end(&completion, &mut events);
            }
            Err(failure) => {
                self.tab.failed(Failure::InvalidResponse);
                events.push(
                    (self.api == Api::Messages).then_some("error"),
                    &Refusal::from(failure).json().to_string(),
                );
            }
        }
        Some(events)
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.stream.spent().into_iter().for_each(|usage| self.tab.answered(usage));
        self.tab.streamed(self.pieces);
    }
}

fn restore_calls(mapping: &Mapping, completion: &mut Completion) {
    completion.tool_calls.iter_mut().for_each(|call| mapping.restore_json(&mut call.arguments));
}

/// In an answer that is JSON, a placeholder stands inside a string, so its value is escaped.
fn for_text(mapping: &Mapping, asked: &Asked) -> Mapping {
    if !asked.json {
        return mapping.clone();
    }
    let values: Arc<BTreeMap<Arc<str>, Arc<str>>> = mapping.clone().into();
    let escaped = values.iter().map(|(placeholder, value)| {
        let quoted = Value::from(&**value).to_string();
        (placeholder.clone(), Arc::from(&quoted[1..quoted.len() - 1]))
    });
    Arc::new(escaped.collect::<BTreeMap<_, _>>()).into()
}

fn of_json(body: Body) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

fn of_events(body: Body) -> Response {
    let mut response = Response::new(body);
    set_header(&mut response, CONTENT_TYPE, "text/event-stream");
    set_header(&mut response, CACHE_CONTROL, "no-cache");
    // nginx would otherwise hold the pieces back.
    set_header(&mut response, "x-accel-buffering", "no");
    response
}

pub(crate) fn set_header(response: &mut Response, name: impl IntoHeaderName, value: impl Display) {
    if let Ok(value) = HeaderValue::try_from(value.to_string()) {
        response.headers_mut().insert(name, value);
    }
}
