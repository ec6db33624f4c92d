//! What serving a browser takes: the console's page, and a guard against the pages of other sites.

use aedile_console::{PAGE, headers};
use aedile_ledger::Error;
use axum::{
    extract::Request,
    http::{
        HeaderValue, StatusCode,
        header::{CACHE_CONTROL, HOST, ORIGIN, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::Reply;

/// The page holds no data. A stranger gets it as the body of a refusal, and it asks them to sign in.
pub(super) fn page(signed_in: bool) -> Response {
    let page = (headers(), PAGE.as_str());
    match signed_in {
        true => page.into_response(),
        false => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], page).into_response(),
    }
}

/// A proxy that signs people in turns a cookie into their token, and any site can make a browser send that cookie.
/// So no other site may change anything, and no cache on the way may keep an answer.
pub(super) async fn guard(request: Request, next: Next) -> Reply<Response> {
    if !request.method().is_safe() && is_from_another_site(&request) {
        return Err(Error::Forbidden("a page of another site may not change anything here".into()).into());
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// Browsers send `Sec-Fetch-Site` to HTTPS and loopback, and `Origin` everywhere. Other clients send neither.
fn is_from_another_site(request: &Request) -> bool {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    match (header("sec-fetch-site"), header(ORIGIN.as_str())) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => {
            let host = header(HOST.as_str()).or(request.uri().authority().map(|it| it.as_str()));
            origin.split_once("://").is_none_or(|(_, from)| Some(from) != host)
        }
        (None, None) => false,
    }
}
