//! Sorts what can go wrong into failures.

use std::{
    error::Error,
    io, iter,
    time::{Duration, SystemTime},
};

use reqwest::{Response, header::HeaderMap};
use serde_json::Value;

use crate::{Failure, FailureKind, Reason};

const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_ERROR_MIB: usize = 1;

/// No status code means overflow; each server has its own words for it.
const OVERFLOW_PHRASES: [&str; 9] = [
    "context_length_exceeded",
    "context size",
    "context length",
    "context window",
    "context limit",
    "contextwindowexceeded",
    "maximum model length",
    "prompt is too long",
    "input is too long",
];

/// The request or its response did not get through.
pub(crate) fn transport(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let reason = reason_for(&error);
    Failure::because(reason, format!("{reason} ({})", causes(&error)))
}

pub fn reason_for(error: &reqwest::Error) -> Reason {
    if chain(error).any(is_certificate_problem) {
        Reason::Certificate
    } else if error.is_timeout() && !error.is_connect() {
        Reason::Timeout
    } else {
        Reason::Unreachable
    }
}

fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // Its `source` would skip the error that it wraps.
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

fn is_certificate_problem(error: &(dyn Error + 'static)) -> bool {
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
}

pub fn causes(error: &reqwest::Error) -> String {
    let mut causes: Vec<String> = chain(error).map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}

/// The server answered with something other than success.
pub async fn refusal(response: Response) -> Failure {
    let status = response.status();
    if status.is_redirection() {
        let location = response.headers().get("location").and_then(|value| value.to_str().ok());
        let location = location.unwrap_or("nowhere");
        return Failure::because(
            Reason::Redirected,
            format!("{status} to {location}, which is not followed"),
        );
    }
    let retry_after = retry_after(response.headers(), SystemTime::now());
    let body = super::read(response, MAX_ERROR_MIB).await.unwrap_or_default();
    let said = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => describe(json.get("error").unwrap_or(&json)),
        Err(_) => String::from_utf8_lossy(&body).trim().to_owned(),
    };
    Failure { retry_after, ..classify(status.as_u16().into(), format!("{status}: {said}")) }
}

/// An error object arrived after a 200.
pub(crate) fn reported(error: &Value) -> Failure {
    let by_type = match error["type"].as_str() {
        Some("invalid_request_error") => 400,
        Some("authentication_error") => 401,
        Some("rate_limit_error" | "overloaded_error") => 429,
        _ => 500,
    };
    classify(
        error["code"].as_u64().filter(|code| (400..600).contains(code)).unwrap_or(by_type),
        describe(error),
    )
}

fn describe(error: &Value) -> String {
    match (error.as_str().or(error["message"].as_str()), error["code"].as_str()) {
        (Some(message), Some(code)) => format!("{message} ({code})"),
        (Some(message), None) => message.to_owned(),
        (None, _) => error.to_string(),
    }
}

fn classify(status: u64, text: String) -> Failure {
    let words = text.to_lowercase();
    let overflow = status == 413 || OVERFLOW_PHRASES.iter().any(|phrase| words.contains(phrase));
    match status {
        401 => Failure::because(Reason::Unauthorized, text),
        429 | 529 => Failure::because(Reason::Overloaded, text),
        _ if overflow => Failure::new(FailureKind::ContextOverflow, text),
        408 | 504 => Failure::because(Reason::Timeout, text),
        503 if words.contains("loading") => Failure::because(Reason::Loading, text),
        409 | 500.. => Failure::because(Reason::ServerError, text),
        _ => Failure::new(FailureKind::Rejected, text),
    }
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number = |name| header(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let seconds = number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(|| {
        let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
        Some(date.duration_since(now).unwrap_or_default().as_secs_f64())
    })?;
    Some(Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_every_form_and_capped() {
        let now = httpdate::parse_http_date("Sat, 02 Jan 2027 12:00:00 GMT").unwrap();
        let read = |pairs: &[(&str, &str)]| {
            let headers = pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            retry_after(&headers.collect(), now).map(|wait| wait.as_millis())
        };
        for (value, millis) in [
            ("2", Some(2000)),
            ("0.5", Some(500)),
            ("86400", Some(60_000)),
            ("1e999", Some(60_000)),
            ("Sat, 02 Jan 2027 12:00:07 GMT", Some(7000)),
            ("Sat, 02 Jan 2027 11:00:00 GMT", Some(0)),
            ("-1", None),
            ("NaN", None),
            ("soon", None),
        ] {
            assert_eq!(read(&[("retry-after", value)]), millis, "{value}");
        }
        assert_eq!(read(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250));
    }
}
