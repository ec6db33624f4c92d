//! Passes an app's request to a server, and hands on what comes back.
//!
//! An answer in the app's own format is handed on as it is. One in the other format, or with placeholders
//! to restore, is read as a run's would be, for the gateway to write anew.

use std::collections::VecDeque;

use aedile_engine::{Completion, Usage};
use aedile_gate::call::{Api, Forward};
use bytes::Bytes;
use futures::{StreamExt, stream::BoxStream};
use serde_json::Value;
use sse_stream::Sse;
use url::Url;

use super::{LINGER, Server, receive};
use crate::{
    Failure, FailureKind, Reason, Secret, Slot, http,
    llama::Booking,
    wire::{
        MAX_REPLY_MIB, Reply,
        translate::{is_streamed, usage_of},
    },
};

/// 2,048 vectors of 3,072 numbers, as text.
const MAX_EMBEDDINGS_MIB: usize = 160;

pub enum Passed {
    /// As the server sent it.
    Json(Bytes, Option<Usage>),
    Whole(Completion),
    /// Only for an app that asked for a stream. Its first event has come.
    Stream(Box<Stream>),
}

pub enum Piece {
    /// As the server sent it: the event's name and data.
    Event(Option<String>, String),
    Text(String),
    /// The last piece of a stream of `Text`.
    End(Completion),
}

/// Dropping it cancels the call.
pub struct Stream {
    events: BoxStream<'static, Result<Sse, Failure>>,
    /// Absent once the stream is over.
    reply: Option<Reply>,
    verbatim: bool,
    /// The app did not ask for the chunk with the usage, and may not cope with it.
    hides_usage: bool,
    ready: VecDeque<Piece>,
    /// Set once the answer is whole.
    spent: Option<Option<Usage>>,
    url: Url,
    key: Option<Secret>,
    pub(crate) slot: Option<Slot>,
    pub(crate) booking: Option<Booking>,
}

impl Server {
    pub(crate) async fn pass(&self, forward: &Forward) -> Result<Passed, Failure> {
        let (key, embeddings) =
            (self.key()?, (forward.api == Api::Embeddings).then(|| self.embeddings_url()));
        let url = embeddings.as_ref().unwrap_or(&self.chat_url);
        self.exchange(forward, url, key.as_ref()).await.map_err(|failure| failure.at(url, key.as_ref()))
    }

    async fn exchange(&self, forward: &Forward, url: &Url, key: Option<&Secret>) -> Result<Passed, Failure> {
        let Forward { api, body, redacted, .. } = forward;
        let embeddings = *api == Api::Embeddings;
        let verbatim = self.format.speaks(*api) && (embeddings || !redacted);
        if !verbatim && body.raw("n").is_some_and(|choices| choices.get() != "1") {
            let why = "`n` must be 1 for a request that is redacted, or translated for this substrate";
            return Err(Failure::new(FailureKind::Rejected, why));
        }
        let response =
            self.post(url, self.format.translate(*api, body, &self.model, url)?.into(), key).await?;
        if !response.status().is_success() {
            return Err(http::refusal(response).await);
        }
        let (wants_stream, is_json) = (is_streamed(body), http::is_json(&response));
        if embeddings || (verbatim && is_json && !wants_stream) {
            let json =
                http::read(response, if embeddings { MAX_EMBEDDINGS_MIB } else { MAX_REPLY_MIB }).await?;
            let usage = usage_of(&json)?;
            return Ok(Passed::Json(json.into(), usage));
        }
        let mut reply = Reply::new(self.format);
        if is_json || !wants_stream {
            receive(response, &mut reply, &mut |_| {}).await?;
            return reply.finish().map(Passed::Whole);
        }
        let options: Value = body.get("stream_options").ok().flatten().unwrap_or_default();
        let mut stream = Box::new(Stream {
            events: http::events(response).boxed(),
            reply: Some(reply),
            verbatim,
            hides_usage: *api == Api::ChatCompletions && options["include_usage"] != true,
            ready: VecDeque::new(),
            spent: None,
            url: url.clone(),
            key: key.cloned(),
            slot: None,
            booking: None,
        });
        // Until something is handed on, a failure can still pass the request to the next substrate.
        while stream.ready.is_empty() && stream.reply.is_some() {
            stream.read().await?;
        }
        Ok(Passed::Stream(stream))
    }

    fn embeddings_url(&self) -> Url {
        let mut url = self.chat_url.clone();
        url.set_path(&format!("{}/embeddings", self.chat_url.path().trim_end_matches("/chat/completions")));
        url
    }
}

impl Stream {
    /// Nothing comes after a failure.
    pub async fn next(&mut self) -> Option<Result<Piece, Failure>> {
        while self.ready.is_empty() && self.reply.is_some() {
            if let Err(failure) = self.read().await {
                self.reply = None;
                self.slot.take().inspect(|slot| slot.failed(&failure));
                return Some(Err(failure.at(&self.url, self.key.as_ref())));
            }
        }
        if self.ready.is_empty() && self.slot.take().is_some() {
            let _ = tokio::time::timeout(LINGER, self.events.next()).await;
        }
        self.ready.pop_front().map(Ok)
    }

    /// Once the answer is whole: what it used, if the server said.
    pub fn spent(&self) -> Option<Option<Usage>> {
        self.spent
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let Some(reply) = &mut self.reply else { return Ok(()) };
        let (name, data) = match self.events.next().await {
            Some(Ok(event)) => (event.event, event.data.unwrap_or_default()),
            Some(Err(failure)) if !reply.is_whole() => return Err(failure),
            Some(Err(_)) | None => return self.end(),
        };
        let before = reply.usage();
        let text = reply.accept(name.as_deref(), &data)?;
        if !self.verbatim {
            self.ready.extend((!text.is_empty()).then(|| Piece::Text(text.to_owned())));
        } else if reply.has_begun()
            && !data.is_empty()
            && !(self.hides_usage && reply.usage() != before && has_no_choice(&data))
        {
            self.ready.push_back(Piece::Event(name, data));
        }
        if reply.has_ended() { self.end() } else { Ok(()) }
    }

    fn end(&mut self) -> Result<(), Failure> {
        let Some(reply) = self.reply.take() else { return Ok(()) };
        let usage = reply.usage();
        if !self.verbatim || !reply.has_begun() {
            self.ready.push_back(Piece::End(reply.finish()?));
        } else if !reply.is_whole() {
            return Err(Failure::because(Reason::Unreachable, "the stream ended before the reply did"));
        }
        self.spent = Some(usage);
        Ok(())
    }
}

fn has_no_choice(chunk: &str) -> bool {
    serde_json::from_str::<Value>(chunk).is_ok_and(|chunk| chunk["choices"][0].is_null())
}
