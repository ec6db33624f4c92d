//! Every way of saying no, in one shape that the clients of both vendors read.

use std::time::Duration;

use aedile_crds::Class;
use aedile_gate::call::NotRecorded;
use aedile_ledger::{Error, StepId, api::Cause};
use aedile_policies::Verdict;
use aedile_substrates::{Failure, FailureKind, Reason};
use axum::{
    Json,
    http::{
        StatusCode,
        header::{CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use crate::answer::{STEP, set_header};

const SOON: Duration = Duration::from_secs(1);
/// Clients wait no longer than this, and would come back at once instead.
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// It has no `Debug`, because a substrate's words may quote the request.
pub struct Refusal {
    status: StatusCode,
    /// A fixed word, safe for a metric.
    pub code: &'static str,
    pub(crate) message: String,
    /// Absent if asking again is of no use.
    retry_after: Option<Duration>,
    step: Option<StepId>,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        let passing = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        Self { status, code, message: message.to_string(), retry_after: passing.then_some(SOON), step: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn unavailable(message: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, "not_permitted", message)
    }

    pub fn overloaded(message: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", message)
    }

    pub fn no_such_model(name: &str) -> Self {
        let name = &name[..name.floor_char_boundary(253)];
        let message =
            format!("there is no model {name:?} for this caller; GET /v1/models lists those that there are");
        Self::new(StatusCode::NOT_FOUND, "model_not_found", message)
    }

    /// No substrate took the request, and these were their verdicts.
    pub fn unplaced(class: Class, verdicts: &[Verdict]) -> Self {
        let class = class.name();
        if verdicts.iter().any(|verdict| verdict.is_temporary()) {
            Self::unavailable(format_args!(
                "the request is {class}, and every substrate permitted for it is unavailable"
            ))
        } else if verdicts.contains(&Verdict::ContextTooSmall) {
            let message =
                "the request and its token limit exceed the context window of every permitted substrate";
            Self::new(StatusCode::BAD_REQUEST, "context_length_exceeded", message)
        } else if verdicts.contains(&Verdict::NoTools) {
            Self::forbidden(format_args!(
                "the request is {class}, and no substrate permitted for it can call tools"
            ))
        } else {
            Self::forbidden(format_args!(
                "the request is {class}, and no substrate that could take it is permitted for that class"
            ))
        }
    }

    /// The entry that `aedile why` explains this from.
    #[must_use]
    pub fn at(self, step: StepId) -> Self {
        Self { step: Some(step), ..self }
    }

    pub(crate) fn json(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "code": self.code, "message": self.message}})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.json())).into_response();
        if let Some(wait) = self.retry_after {
            set_header(&mut response, RETRY_AFTER, wait.as_millis().div_ceil(1000).max(1));
        }
        if self.retry_after.is_none_or(|wait| wait > LONGEST_RETRY) {
            set_header(&mut response, "x-should-retry", false);
        }
        if self.status == StatusCode::UNAUTHORIZED {
            set_header(&mut response, WWW_AUTHENTICATE, "Bearer");
        }
        // The body was not read, so the connection cannot carry another request.
        if matches!(self.code, "invalid_api_key" | "too_large" | "unknown_endpoint") {
            set_header(&mut response, CONNECTION, "close");
        }
        self.step.into_iter().for_each(|step| set_header(&mut response, STEP, step));
        response
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Unauthenticated(_) => Self::new(StatusCode::UNAUTHORIZED, "invalid_api_key", error),
            Error::Forbidden(_) | Error::UnknownNamespace { .. } => Self::forbidden(error),
            Error::Invalid(_) | Error::KeyReused(_) => Self::invalid(error),
            Error::TooLarge { .. } => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error),
            Error::UnknownRun(_) => Self::new(StatusCode::NOT_FOUND, "unknown_run", error),
            // Its own words would name the agents that are not exposed.
            Error::UnknownAgent { agent, .. } => Self::no_such_model(&agent),
            Error::Backlog { .. } => Self::overloaded(error),
            _ => Self::unavailable(error),
        }
    }
}

impl From<NotRecorded> for Refusal {
    fn from(error: NotRecorded) -> Self {
        match error {
            NotRecorded::Refused(cause @ Cause::OverQuota { until, .. }) => {
                let wait = until.saturating_sub(jiff::Timestamp::now().as_millisecond());
                let retry_after = Some(Duration::from_millis(wait.try_into().unwrap_or(0)));
                Self { retry_after, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "over_quota", cause) }
            }
            NotRecorded::Refused(cause @ Cause::BeyondQuota(_)) => {
                Self { retry_after: None, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "over_quota", cause) }
            }
            other => Self::unavailable(other),
        }
    }
}

/// A substrate that refuses aedile's key is down; it is not the app's key that is wrong.
impl From<Failure> for Refusal {
    fn from(Failure { kind, reason, text, retry_after }: Failure) -> Self {
        let refusal = match (kind, reason) {
            (FailureKind::ContextOverflow, None) => {
                Self::new(StatusCode::BAD_REQUEST, "context_length_exceeded", text)
            }
            (FailureKind::Rejected, None) => Self::new(StatusCode::BAD_REQUEST, "substrate_refused", text),
            (FailureKind::InvalidResponse, None) => {
                Self { retry_after: Some(SOON), ..Self::new(StatusCode::BAD_GATEWAY, "invalid_answer", text) }
            }
            (_, None | Some(Reason::Overloaded)) => Self::overloaded(text),
            _ => Self::unavailable(text),
        };
        Self { retry_after: refusal.retry_after.max(retry_after), ..refusal }
    }
}
