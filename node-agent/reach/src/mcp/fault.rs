//! Why a server gave no answer.

use aedile_substrates::{
    Reason,
    http::{causes, reason_for},
};
use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use super::{MAX_MESSAGE_BYTES, MAX_PAGES};

pub(super) const TIMEOUT: &str = "does not answer in time";
pub(super) const NO_SECRET: &str = "needs a Secret that is missing or empty";
pub(super) const NOT_STARTED: &str = "cannot be started in the sandbox";
pub(super) const TOO_LARGE: &str = "sends more than the limit";
pub(super) const UNREACHABLE: &str = "cannot be reached";
const CLOSED: &str = "exited or closed the connection";
const ERRORS: &str = "answers with an error";
const NOT_MCP: &str = "does not speak a known revision of MCP";
const UNAUTHORIZED: &str = "refuses the credentials";
const CERTIFICATE: &str = "has a certificate that is not trusted";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Fixed words that follow the server's name, fit for a status.
    pub what: &'static str,
    /// It may quote the server, and so the call.
    pub detail: String,
}

impl Fault {
    pub(super) fn new(what: &'static str, detail: impl ToString) -> Self {
        Self { what, detail: detail.to_string() }
    }

    fn long_message() -> Self {
        Self::new(TOO_LARGE, format!("at most {} MiB in one message; ask for less", MAX_MESSAGE_BYTES >> 20))
    }

    /// Whether an older server might fail so on being asked `server/discover`.
    pub(super) fn may_be_of_age(&self) -> bool {
        [CLOSED, ERRORS, NOT_MCP].contains(&self.what)
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::ConnectionClosed(_) => Self::new(CLOSED, ""),
            ClientInitializeError::JsonRpcError(error) => Self::new(ERRORS, error.message),
            ClientInitializeError::ResponseTooLarge { .. } => Self::long_message(),
            other => Self::new(NOT_MCP, other),
        }
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::new(CLOSED, ""),
            ServiceError::McpError(error) => Self::new(ERRORS, error.message),
            ServiceError::ResponseTooLarge { .. } => Self::long_message(),
            ServiceError::ListPaginationExceeded { .. } => {
                Self::new(TOO_LARGE, format!("at most {MAX_PAGES} pages of tools"))
            }
            other => Self::new(NOT_MCP, other),
        }
    }
}

impl From<DynamicTransportError> for Fault {
    fn from(error: DynamicTransportError) -> Self {
        let error = match error.error.downcast::<StreamableHttpError<reqwest::Error>>() {
            Ok(error) => *error,
            Err(other) => return Self::new(CLOSED, other),
        };
        match error {
            StreamableHttpError::Client(error) => {
                let what = match reason_for(&error) {
                    Reason::Certificate => CERTIFICATE,
                    Reason::Timeout => TIMEOUT,
                    _ => UNREACHABLE,
                };
                Self::new(what, causes(&error.without_url()))
            }
            StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => {
                Self::new(UNAUTHORIZED, "")
            }
            // rmcp gives the status of a refusal that has no challenge only in words.
            StreamableHttpError::UnexpectedServerResponse(said)
                if said.starts_with("HTTP 401") || said.starts_with("HTTP 403") =>
            {
                Self::new(UNAUTHORIZED, said)
            }
            StreamableHttpError::ResponseBodyTooLarge { .. } => Self::long_message(),
            other @ (StreamableHttpError::HttpStatus(_)
            | StreamableHttpError::UnexpectedServerResponse(_)) => Self::new(ERRORS, other),
            other => Self::new(CLOSED, other),
        }
    }
}
