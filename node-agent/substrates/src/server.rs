//! One model server at one address.

pub mod pass;
#[cfg(any(test, fuzzing))]
pub mod replay;

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use aedile_crds::{Endpoint, SecretKeyRef};
use aedile_engine::{Completion, ModelRequest};
use bytes::Bytes;
use futures::StreamExt;
use reqwest::{
    Method, RequestBuilder, Response,
    header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, SERVER},
};
use url::Url;

use crate::{
    Failure, Reason, Secret, Secrets, http,
    llama::{LACKS_TOOLS_HEADER, RELAY_EMBEDDINGS_PATH, RELAY_HEALTH_PATH},
    wire::{Format, MAX_REPLY_MIB, Reply},
};

/// How long to wait for the end of the body after the last event, so that the connection can be used again.
const LINGER: Duration = Duration::from_millis(50);

pub(crate) type OnText<'a> = &'a mut (dyn FnMut(&str) + Send);

pub(crate) struct Answer {
    pub completion: Completion,
    /// The time to the first event.
    pub latency: Duration,
}

pub(crate) struct Server {
    client: http::Client,
    format: Format,
    model: String,
    chat_url: Url,
    probe_url: Url,
    headers: HeaderMap,
    credentials: Credentials,
    /// llama-server offers to keep a connection and then closes it after a stream, which would fail a call
    /// that had just been sent down it.
    is_llama: AtomicBool,
    /// The model's chat template would drop a request's tools without a word.
    pub lacks_tools: AtomicBool,
}

enum Credentials {
    Referenced { secrets: Secrets, key: Option<SecretKeyRef>, ca: Option<SecretKeyRef> },
    Fixed(Option<Secret>),
}

impl Server {
    pub fn remote(
        format: Format,
        endpoint: &Endpoint,
        secrets: Secrets,
        client: http::Client,
    ) -> Result<Self, Failure> {
        let mut base = http::parse_url(&endpoint.base_url)?;
        for (name, value) in &endpoint.query {
            base.query_pairs_mut().append_pair(name, value);
        }
        let mut headers = HeaderMap::new();
        if format == Format::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        for (name, value) in &endpoint.headers {
            let (Ok(legal), Ok(value)) = (name.parse::<HeaderName>(), value.parse()) else {
                return Err(Failure::because(Reason::Misconfigured, format!("header {name} is not valid")));
            };
            headers.insert(legal, value);
        }
        let (key, ca) = (endpoint.api_key_secret_ref.clone(), endpoint.ca_secret_ref.clone());
        Ok(Self {
            client,
            format,
            model: endpoint.model.clone(),
            chat_url: format.chat_url(&base),
            probe_url: format.models_url(&base),
            headers,
            credentials: Credentials::Referenced { secrets, key, ca },
            is_llama: AtomicBool::new(false),
            lacks_tools: AtomicBool::new(false),
        })
    }

    /// A llama-server that aedile runs, or the relay in front of one.
    pub fn managed(mut base: Url, name: &str, key: Option<Secret>, client: http::Client) -> Self {
        let chat_url = Format::OpenAi.chat_url(&base);
        base.set_path(RELAY_HEALTH_PATH);
        Self {
            client,
            format: Format::OpenAi,
            model: name.to_owned(),
            chat_url,
            probe_url: base,
            headers: HeaderMap::new(),
            credentials: Credentials::Fixed(key),
            is_llama: AtomicBool::new(false),
            lacks_tools: AtomicBool::new(false),
        }
    }

    pub async fn complete(&self, request: &ModelRequest, on_text: OnText<'_>) -> Result<Answer, Failure> {
        let body = self.format.encode(request, &self.model, &self.chat_url);
        let key = self.key()?;
        let exchange = async {
            let sent = Instant::now();
            let response = self.post(&self.chat_url, body.into(), key.as_ref()).await?;
            if !response.status().is_success() {
                return Err(http::refusal(response).await);
            }
            let mut reply = Reply::new(self.format);
            let begun = receive(response, &mut reply, on_text).await?;
            Ok(Answer { completion: reply.finish()?, latency: begun - sent })
        };
        exchange.await.map_err(|failure| failure.at(&self.chat_url, key.as_ref()))
    }

    /// Sends a body that is already encoded, and returns whatever comes back.
    pub async fn forward(&self, embeddings: bool, body: Bytes) -> Result<Response, Failure> {
        let url = if embeddings { &self.at(RELAY_EMBEDDINGS_PATH) } else { &self.chat_url };
        self.post(url, body, self.key()?.as_ref()).await
    }

    /// One of a managed server's own pages, or `None` if it has no such page.
    pub async fn page(&self, path: &str) -> Result<Option<Vec<u8>>, Failure> {
        let response = self.send(self.request(Method::GET, &self.at(path), self.key()?.as_ref())?).await?;
        match response.status().as_u16() {
            200 => http::read(response, MAX_REPLY_MIB).await.map(Some),
            404 => Ok(None),
            _ => Err(http::refusal(response).await),
        }
    }

    fn at(&self, path: &str) -> Url {
        let mut url = self.probe_url.clone();
        url.set_path(path);
        url
    }

    /// Asks with a GET, which costs no tokens.
    pub async fn probe(&self) -> Result<(), Failure> {
        let key = self.key()?;
        let exchange = async {
            let request = self.request(Method::GET, &self.probe_url, key.as_ref())?;
            let request = request.timeout(self.client.network().probe_timeout);
            let response = self.send(request).await?;
            if let Some(lacks) = response.headers().get(LACKS_TOOLS_HEADER) {
                self.lacks_tools.store(lacks == "true", Relaxed);
            }
            match response.status().as_u16() {
                300..=399 | 401 | 500 | 502.. => Err(http::refusal(response).await),
                // The server is there, though it may list no models, or not for this key.
                _ => Ok(()),
            }
        };
        exchange.await.map_err(|failure| failure.at(&self.probe_url, key.as_ref()))
    }

    async fn post(&self, url: &Url, body: Bytes, key: Option<&Secret>) -> Result<Response, Failure> {
        let mut request = self.request(Method::POST, url, key)?;
        if self.is_llama.load(Relaxed) {
            request = request.header(CONNECTION, "close");
        }
        self.send(request.header(CONTENT_TYPE, "application/json").body(body)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(http::transport)?;
        self.is_llama.store(response.headers().get(SERVER).is_some_and(|name| name == "llama.cpp"), Relaxed);
        Ok(response)
    }

    fn request(&self, method: Method, url: &Url, key: Option<&Secret>) -> Result<RequestBuilder, Failure> {
        let mut headers = self.headers.clone();
        if let Some(key) = key {
            let (name, value) = match self.format {
                Format::OpenAi => (AUTHORIZATION, format!("Bearer {}", key.expose())),
                Format::Anthropic => (HeaderName::from_static("x-api-key"), key.expose().to_owned()),
            };
            let mut value =
                HeaderValue::try_from(value).map_err(|_| unusable("the API key is not one line of text"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let private_ca = match &self.credentials {
            Credentials::Referenced { secrets, ca: Some(ca), .. } => Some(look_up(secrets, ca)?),
            _ => None,
        };
        Ok(self.client.for_url(url, private_ca)?.request(method, url.clone()).headers(headers))
    }

    fn key(&self) -> Result<Option<Secret>, Failure> {
        match &self.credentials {
            Credentials::Fixed(key) => Ok(key.clone()),
            Credentials::Referenced { secrets, key, .. } => {
                key.as_ref().map(|key| look_up(secrets, key)).transpose()
            }
        }
    }
}

fn look_up(secrets: &Secrets, reference: &SecretKeyRef) -> Result<Secret, Failure> {
    secrets.credential(reference).map_err(unusable)
}

fn unusable(text: impl Into<String>) -> Failure {
    Failure::because(Reason::SecretUnusable, text)
}

/// Feeds the response to `reply`, and returns when it began.
async fn receive(response: Response, reply: &mut Reply, on_text: OnText<'_>) -> Result<Instant, Failure> {
    let mut pass_on = |text: &str| {
        if !text.is_empty() {
            on_text(text);
        }
    };
    if http::is_json(&response) {
        let body = http::read(response, MAX_REPLY_MIB).await?;
        pass_on(reply.accept_whole(&String::from_utf8_lossy(&body))?);
        return Ok(Instant::now());
    }

    let mut events = pin!(http::events(response));
    let mut begun = None;
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => pass_on(reply.accept(event.event.as_deref(), &event.data.unwrap_or_default())?),
            Err(_) if reply.is_whole() => break,
            Err(failure) => return Err(failure),
        }
        if reply.has_begun() {
            begun.get_or_insert_with(Instant::now);
        }
        if reply.has_ended() {
            let _ = tokio::time::timeout(LINGER, events.next()).await;
            break;
        }
    }
    Ok(begun.unwrap_or_else(Instant::now))
}
