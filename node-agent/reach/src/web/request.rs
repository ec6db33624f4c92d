//! One request to a URL that a model gave, and the redirects after it.

use aedile_policies::{DenyRules, Material, without_dots};
use aedile_substrates::http::Outbound;
use percent_encoding::percent_decode_str;
use reqwest::{
    Method, Response,
    header::{HeaderMap, LOCATION},
};
use url::{Position, Url};

use super::failed;

const MAX_URL_BYTES: usize = 8192;
const MAX_REDIRECTS: usize = 10;

/// The policy under which a call was cleared, and the way out.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub outbound: &'a Outbound,
    pub material: &'a Material,
    pub deny: &'a DenyRules,
}

pub(super) struct Request {
    pub tool: &'static str,
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

pub(super) fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .map_err(|error| format!("url is not a whole URL, such as https://HOST/PATH: {error}."))?;
    usable(url)
}

fn usable(mut url: Url) -> Result<Url, String> {
    url.set_fragment(None);
    if !matches!(url.scheme(), "http" | "https") {
        Err("url starts with https:// or http://.".into())
    } else if !url.username().is_empty() || url.password().is_some() {
        Err("url cannot hold a user name or a password.".into())
    } else if url.as_str().len() > MAX_URL_BYTES {
        Err(format!("url has at most {MAX_URL_BYTES} bytes."))
    } else {
        Ok(url)
    }
}

/// The spellings of a URL that deny rules are matched against. Servers take these for the same page, so
/// a rule on one covers the other scheme, any port, escapes and doubled slashes.
pub fn subjects(url: &Url) -> Vec<String> {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let decoded = percent_decode_str(url.path()).decode_utf8_lossy();
    let names = without_dots(decoded.split(['/', '\\']));
    let slash = if decoded.ends_with('/') && !names.is_empty() { "/" } else { "" };
    let plain = format!("/{}{slash}", names.join("/"));
    let query = percent_decode_str(&url[Position::AfterPath..]).decode_utf8_lossy();

    let mut subjects = vec![url.to_string()];
    for scheme in ["https", "http"] {
        for port in [&url[Position::AfterHost..Position::AfterPort], ""] {
            let rests = [&url[Position::BeforePath..], &format!("{plain}{query}"), &plain];
            subjects.extend(rests.map(|rest| format!("{scheme}://{host}{port}{rest}")));
        }
    }
    subjects.sort_unstable();
    subjects.dedup();
    subjects
}

/// The ids of the host rules that cover `url`.
pub fn host_rules(material: &Material, url: &Url) -> Vec<String> {
    let rules = material.host_rules(url.host_str().unwrap_or_default());
    rules.into_iter().map(|(id, _)| id.to_owned()).collect()
}

impl Route<'_> {
    /// Returns the last response, which is a redirect if the gate must see the next request first.
    pub(super) async fn send(&self, mut request: Request) -> Result<Response, String> {
        let rules = self.material.host_rules(request.url.host_str().unwrap_or_default());
        let private = !rules.is_empty() && rules.iter().all(|(_, rule)| rule.private);
        for _ in 0..=MAX_REDIRECTS {
            let client = self.outbound.chosen(&request.url, private).await;
            let client = client.map_err(|failure| format!("The request was not sent: {}.", failure.text))?;
            let mut builder =
                client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
            if let Some(body) = request.body.take() {
                builder = builder.body(body);
            }
            let response = builder.send().await.map_err(failed)?;
            let Some(next) = redirect(&response)
                .and_then(|next| usable(next).ok())
                .filter(|next| self.may_follow(&request, next))
            else {
                return Ok(response);
            };
            if next.origin() != request.url.origin() {
                request.headers.clear();
            }
            request.url = next;
        }
        Err(format!("The page redirects more than {MAX_REDIRECTS} times."))
    }

    /// Whether the gate would decide on the next request as it did on this one. A change is never sent
    /// twice, and what went encrypted is not sent again in the clear.
    fn may_follow(&self, request: &Request, next: &Url) -> bool {
        request.method.is_safe()
            && (next.scheme() == "https" || request.url.scheme() == "http")
            && host_rules(self.material, next) == host_rules(self.material, &request.url)
            && self.deny.denying(request.tool, &subjects(next)).is_none()
    }
}

fn redirect(response: &Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(&String::from_utf8_lossy(location.as_bytes())).ok()
}

/// What to tell the model of a redirect that was not followed.
pub(super) fn unfollowed(response: &Response) -> Option<String> {
    Some(format!(
        "[This redirects to {} and was not followed. To go there, call the tool with that URL.]",
        redirect(response)?
    ))
}
