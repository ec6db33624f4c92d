//! From the bytes of a call to the request that the gate judges.

use std::sync::Arc;

use aedile_crds::Class;
use aedile_gate::call::{Api, Body, Request};
use aedile_ledger::{Error, entry::Salt};
use aedile_ledger_http::App;
use axum::{
    body::Bytes,
    http::{HeaderMap, StatusCode, header::CONTENT_LENGTH},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{AUTO, Refusal, answer::CLASS, survey::survey};

const MAX_MIB: usize = 32;

/// What the answer depends on.
pub(crate) struct Asked {
    pub api: Api,
    pub model: String,
    pub stream: bool,
    pub stream_usage: bool,
    /// The answer's text is to be JSON.
    pub json: bool,
    pub salt: Salt,
}

pub(crate) async fn read(headers: &HeaderMap, body: axum::body::Body) -> Result<Bytes, Refusal> {
    let (limit, declared) =
        (MAX_MIB << 20, headers.get(CONTENT_LENGTH).and_then(|size| size.to_str().ok()?.parse().ok()));
    if let Some(size) = declared.filter(|size| *size > limit) {
        return Err(Error::TooLarge { what: "the request".into(), size, limit }.into());
    }
    axum::body::to_bytes(body, limit).await.map_err(|_| {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format_args!("the request is over {MAX_MIB} MiB, or was cut off"),
        )
    })
}

pub(crate) fn parse(
    api: Api,
    app: &App,
    headers: &HeaderMap,
    json: Bytes,
) -> Result<(Request, Asked), Refusal> {
    let mut body = Body::parse(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json))
        .map_err(|error| Refusal::invalid(format_args!("the request is not a JSON object: {error}")))?;
    let model = field(&body, "model")?.unwrap_or_else(|| AUTO.to_owned());
    body.remove("model");
    let found = survey(api, &body)?;

    let limit: Option<u64> = field(&body, "max_completion_tokens")?.max(field(&body, "max_tokens")?);
    let output_limit = limit.unwrap_or(0).saturating_mul(field(&body, "n")?.unwrap_or(1));
    let asked = Asked {
        api,
        model,
        stream: field(&body, "stream")?.unwrap_or(false),
        stream_usage: field(&body, "stream_options")?
            .is_some_and(|options: Value| options["include_usage"] == true),
        json: field(&body, "response_format")?.is_some_and(|format: Value| format["type"] != "text")
            || field(&body, "output_config")?.is_some_and(|config: Value| config["format"].is_object()),
        salt: Salt::generate(),
    };
    let request = Request {
        api,
        by: app.name.clone(),
        org: app.home.org.clone(),
        namespace: app.namespace.clone(),
        body: Arc::new(body),
        digest: asked.salt.digest(&json),
        class: class(headers)?,
        unreadable: found.unreadable,
        needs_tools: found.needs_tools,
        text_bytes: found.text_bytes,
        output_limit,
    };
    Ok((request, asked))
}

pub(crate) fn field<'a, T: Deserialize<'a>>(body: &'a Body, name: &str) -> Result<Option<T>, Refusal> {
    body.get(name).map_err(Refusal::invalid)
}

/// A proxy may add its own class to the app's, so the highest counts.
pub(crate) fn class(headers: &HeaderMap) -> Result<Option<Class>, Refusal> {
    let mut names =
        headers.get_all(CLASS).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    names.try_fold(None, |highest: Option<Class>, name| {
        let known = Class::ALL
            .into_iter()
            .find(|class| name.trim_ascii().eq_ignore_ascii_case(class.name().as_bytes()));
        let unknown =
            || Refusal::invalid(format_args!("{CLASS} must be public, internal, confidential or restricted"));
        Ok(highest.max(Some(known.ok_or_else(unknown)?)))
    })
}
