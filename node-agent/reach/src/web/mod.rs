//! `http_fetch`, `web_read` and `web_search`.

mod fetch;
mod html;
mod read;
mod request;
mod search;

use std::time::Duration;

use aedile_substrates::http::{causes, read_start};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
pub use fetch::Fetch;
use mime::Mime;
pub use read::Read;
use request::Request;
pub use request::{Route, host_rules, subjects};
use reqwest::{
    Method, Response,
    header::{CONTENT_TYPE, HeaderMap},
};
pub use search::Query;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Answer;

const DEFAULT_SECONDS: u64 = 30;

/// Models write null for a parameter that they leave out.
fn arguments<T: DeserializeOwned>(given: &Value) -> Result<T, String> {
    let mut given = given.as_object().cloned().unwrap_or_default();
    given.retain(|_, value| !value.is_null());
    T::deserialize(given).map_err(|error| format!("The arguments do not fit the tool: {error}"))
}

async fn within(seconds: u64, work: impl Future<Output = Result<Answer, String>>) -> Answer {
    let done = tokio::time::timeout(Duration::from_secs(seconds), work).await;
    done.unwrap_or_else(|_| Err(format!("There was no whole answer within {seconds} s.")))
        .unwrap_or_else(Answer::error)
}

fn failed(error: reqwest::Error) -> String {
    format!("The request failed: {}.", causes(&error.without_url()))
}

/// The start of a response's body.
struct Body {
    kind: Option<Mime>,
    bytes: Vec<u8>,
    cut: bool,
}

impl Body {
    async fn read(response: Response, max: usize) -> Result<Self, String> {
        let kind = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
        let (bytes, cut) = read_start(response, max).await.map_err(failed)?;
        Ok(Self { kind, bytes, cut })
    }

    /// The error says what the body is instead.
    fn text(&self) -> Result<String, String> {
        let stated = self.kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET));
        let encoding =
            stated.and_then(|label| Encoding::for_label(label.as_str().as_bytes())).unwrap_or_else(|| {
                let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
                detector.feed(&self.bytes, !self.cut);
                detector.guess(None, Utf8Detection::Allow)
            });
        let (text, ..) = encoding.decode(&self.bytes);
        let kind = self.kind.as_ref().map_or("of no stated type", Mime::essence_str);
        if text.contains('\0') || kind == "application/pdf" {
            return Err(format!("[The body is not text ({kind}), and is left out.]"));
        }
        Ok(text.into_owned())
    }

    fn notice(&self) -> String {
        if self.cut {
            format!("\n[Only the first {} MiB of the body was read.]", self.bytes.len() >> 20)
        } else {
            String::new()
        }
    }
}

/// The whole of a file on a listed host, if it has at most `max` bytes. The URL must not be material.
pub async fn download(route: Route<'_>, url: &str, max: usize) -> Result<Vec<u8>, String> {
    let url = request::parse_url(url)?;
    if host_rules(route.material, &url).is_empty() {
        return Err("No Policy lists the host.".into());
    }
    let request =
        Request { tool: Fetch::NAME, method: Method::GET, url, headers: HeaderMap::new(), body: None };
    let response = route.send(request).await?;
    if !response.status().is_success() {
        return Err(format!("The server answered {}.", response.status()));
    }
    let too_large = || format!("The file is over {} MiB.", max >> 20);
    if response.content_length().is_some_and(|length| length > max as u64) {
        return Err(too_large());
    }
    let Body { bytes, cut, .. } = Body::read(response, max).await?;
    if cut { Err(too_large()) } else { Ok(bytes) }
}
