//! `aedile serve`, as apps call it.

mod agents;
mod callers;
mod formats;
mod perimeter;

use std::{fs, time::Duration};

use aedile_stub::Stub;
use reqwest::{RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::desk::{Desk, Ended, object};

const CHAT: &str = "/v1/chat/completions";
const MESSAGES: &str = "/v1/messages";
const EMBEDDINGS: &str = "/v1/embeddings";
const IBAN: &str = "DE89370400440532013000";

pub struct Served {
    pub url: String,
    pub token: String,
    process: Child,
    client: reqwest::Client,
}

#[derive(Debug)]
pub struct Answer {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Desk {
    pub async fn serve(&self) -> Served {
        self.write_manifests();
        let mut process = self.start("serve -f all.yaml --listen 127.0.0.1:0 --json");
        let line = BufReader::new(process.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
        let Some(line) = line else { panic!("{:?}", Ended::of(process).await) };
        let url = serde_json::from_str::<Value>(&line).unwrap()["url"].as_str().unwrap().to_owned();
        let token = fs::read_to_string(self.path("state/token")).unwrap();
        Served {
            url,
            token,
            process,
            client: reqwest::Client::builder()
                .no_proxy()
                .tls_certs_only([])
                .pool_max_idle_per_host(0)
                .build()
                .unwrap(),
        }
    }

    /// An IBAN is confidential, and so stays inside.
    async fn guarded() -> Self {
        let mut desk = Self::new().await;
        desk.policy["classification"]["rules"] =
            json!([{"class": "confidential", "detectors": ["iban", "payment-card"]}]);
        desk
    }

    /// Adds a substrate that public text may go to, if it is asked for. `more` adds to its spec.
    async fn add_substrate(&mut self, name: &str, format: &str, more: Value) -> Stub {
        let stub = Stub::start().await;
        let mut spec = json!({"jurisdiction": "eu", "maxClass": "public", format: {"baseUrl": stub.url(), "model": name}});
        spec.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.more.push(object("Substrate", name, spec));
        self.policy["placement"][0]["allow"].as_array_mut().unwrap().push(name.into());
        stub
    }
}

impl Served {
    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.post_as(&self.token, path, body)
    }

    fn post_as(&self, token: &str, path: &str, body: &Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).bearer_auth(token).json(body)
    }

    async fn call(&self, path: &str, body: &Value) -> Answer {
        Answer::to(self.post(path, body)).await
    }

    /// It must stop in good order, which also commits the last results.
    pub async fn stop(self) -> Ended {
        let pid = rustix::process::Pid::from_raw(self.process.id().unwrap().cast_signed()).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        Ended::of(self.process).await.exited(0)
    }
}

impl Answer {
    async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    #[track_caller]
    fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    fn header(&self, name: &str) -> &str {
        self.headers.get(name).unwrap_or_else(|| panic!("no {name} in {self:?}")).to_str().unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    fn events(&self) -> Vec<Value> {
        self.text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
    }

    /// The answer's text, in either format, streamed or not.
    fn said(&self) -> String {
        self.joined(&[
            "/choices/0/message/content",
            "/choices/0/delta/content",
            "/content/0/text",
            "/delta/text",
        ])
    }

    /// Likewise the arguments of its one tool call.
    fn arguments(&self) -> Value {
        let whole = serde_json::from_str::<Value>(&self.text).ok();
        whole.and_then(|whole| whole["content"].as_array()?.last()?.get("input").cloned()).unwrap_or_else(
            || {
                let places = [
                    "/choices/0/message/tool_calls/0/function/arguments",
                    "/choices/0/delta/tool_calls/0/function/arguments",
                    "/delta/partial_json",
                ];
                serde_json::from_str(&self.joined(&places)).unwrap()
            },
        )
    }

    fn joined(&self, places: &[&str]) -> String {
        let objects = serde_json::from_str(&self.text).map_or_else(|_| self.events(), |whole| vec![whole]);
        objects
            .iter()
            .flat_map(|object| places.iter().filter_map(|place| object.pointer(place)?.as_str()))
            .collect()
    }
}

/// A request in both formats. `more` adds to it.
fn asking(text: &str, more: Value) -> Value {
    let mut body =
        json!({"model": "auto", "max_tokens": 50, "messages": [{"role": "user", "content": text}]});
    body.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    body
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.unwrap();
}
