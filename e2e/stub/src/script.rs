//! Records a request, picks its reply and delivers it.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::watch;

use crate::{
    Reply, Request,
    reply::{Content, Ending},
    wire,
};

/// Only there so that a broken test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(120);

type Answer = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

pub(crate) struct Script {
    replies: Mutex<Replies>,
    pub record: watch::Sender<Record>,
}

pub(crate) struct Replies {
    pub queue: VecDeque<Reply>,
    pub calls: Answer,
    pub gets: Answer,
    pub others: Answer,
    pub entities: Vec<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub requests: Vec<Request>,
    pub open: usize,
}

impl Record {
    pub fn calls(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| request.method != Method::GET)
    }
}

impl Script {
    pub fn new() -> Self {
        let models = json!({"object": "list", "data": [{"id": "stub", "object": "model"}]});
        let replies = Replies {
            queue: VecDeque::new(),
            calls: Arc::new(|_| Reply::say("ok")),
            gets: Arc::new(move |_| Reply::json(&models)),
            others: Arc::new(|_| Reply::status(404)),
            entities: Vec::new(),
        };
        Self { replies: Mutex::new(replies), record: watch::Sender::default() }
    }

    pub fn router(script: &Arc<Self>) -> Router {
        Router::new().fallback(handle).layer(DefaultBodyLimit::disable()).with_state(script.clone())
    }

    pub fn replies(&self) -> MutexGuard<'_, Replies> {
        self.replies.lock().expect("no closure runs under the lock")
    }

    pub async fn wait(&self, done: impl FnMut(&Record) -> bool) {
        let mut record = self.record.subscribe();
        let reached = tokio::time::timeout(PATIENCE, record.wait_for(done)).await.is_ok();
        assert!(reached, "the stub waited in vain");
    }

    fn reply_to(&self, request: &Request) -> Reply {
        let mut replies = self.replies();
        let answer = if request.method == Method::GET {
            replies.gets.clone()
        } else if let Some(reply) = replies.queue.pop_front() {
            return reply;
        } else if request.path.ends_with("/analyze") {
            return Reply::json(&wire::presidio(request, &replies.entities));
        } else if request.path.ends_with("/chat/completions") || request.path.ends_with("/messages") {
            replies.calls.clone()
        } else {
            replies.others.clone()
        };
        drop(replies);
        answer(request)
    }
}

/// Counts a request as open until its response is sent or abandoned.
struct Open(Arc<Script>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.record.send_modify(|record| record.open -= 1);
    }
}

async fn handle(
    State(script): State<Arc<Script>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let query = uri.query().unwrap_or_default().to_owned();
    let request = Request { method, path: uri.path().to_owned(), query, headers, body };
    let reply = script.reply_to(&request);
    let mut number = 0;
    script.record.send_modify(|record| {
        record.requests.push(request.clone());
        record.open += 1;
        number = record.requests.len();
    });
    let open = Open(script);

    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    if let Some(latch) = &reply.latch {
        latch.released().await;
    }
    let chunks = match reply.content {
        Content::Chunks(chunks) => chunks,
        Content::Turn { text, calls } => {
            let turn = wire::Turn { number, text: &text, calls: &calls, ends: reply.ending == Ending::Whole };
            if request.path.ends_with("/messages") { turn.anthropic(&request) } else { turn.openai(&request) }
        }
    };
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(deliver(chunks, reply.ending, open)).expect("the scripted status and headers are valid")
}

fn deliver(chunks: Vec<Bytes>, ending: Ending, open: Open) -> Body {
    let end = stream::unfold((ending, open), |(ending, open)| async move {
        let more = match &ending {
            Ending::Whole => return None,
            Ending::Stalled => std::future::pending().await,
            Ending::Repeating(bytes) => Ok(bytes.clone()),
            Ending::Dropped => {
                // Lets the server flush what came before.
                tokio::task::yield_now().await;
                Err(io::Error::other("scripted drop"))
            }
        };
        Some((more, (ending, open)))
    });
    Body::from_stream(stream::iter(chunks).map(Ok).chain(end.fuse()))
}
