//! Why one attempt failed.

use std::{fmt, time::Duration};

use crate::{Reason, Secret};

const MAX_TEXT_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// No connection could be made, or it broke.
    Unreachable,
    Timeout,
    /// The server cannot answer now: 429, 5xx and their in-stream forms.
    Overloaded,
    /// The same request would be refused again.
    Rejected,
    ContextOverflow,
    /// The reply cannot be used, as when a tool call was cut short.
    InvalidResponse,
}

/// `Display` and `Debug` leave the text out, so a failure is safe to log.
#[derive(Clone, PartialEq, Eq)]
pub struct Failure {
    pub kind: FailureKind,
    /// What the server asked for; a minute at most.
    pub retry_after: Option<Duration>,
    /// The URL tried and what went wrong. A server may quote the request, so this is a payload.
    pub text: String,
    /// Set when the substrate is at fault and not the request.
    pub reason: Option<Reason>,
}

impl FailureKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Timeout => "timeout",
            Self::Overloaded => "overloaded",
            Self::Rejected => "rejected",
            Self::ContextOverflow => "context-overflow",
            Self::InvalidResponse => "invalid-response",
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, text: impl Into<String>) -> Self {
        Self { kind, retry_after: None, text: text.into(), reason: None }
    }

    pub(crate) fn invalid(text: impl Into<String>) -> Self {
        Self::new(FailureKind::InvalidResponse, text)
    }

    /// A failure that says something about the substrate's health.
    pub(crate) fn because(reason: Reason, text: impl Into<String>) -> Self {
        let kind = match reason {
            Reason::Timeout => FailureKind::Timeout,
            Reason::Overloaded | Reason::ServerError | Reason::Loading => FailureKind::Overloaded,
            Reason::Unauthorized | Reason::Redirected => FailureKind::Rejected,
            _ => FailureKind::Unreachable,
        };
        Self { reason: Some(reason), ..Self::new(kind, text) }
    }

    /// Makes the text fit to show: with the URL, without the key, and short.
    pub(crate) fn at(mut self, url: &url::Url, key: Option<&Secret>) -> Self {
        // The query and the user part can hold credentials.
        self.text = format!("{}{}: {}", url.origin().ascii_serialization(), url.path(), self.text);
        if let Some(key) = key {
            self.text = self.text.replace(key.expose(), "[API key]");
        }
        self.text.truncate(self.text.floor_char_boundary(MAX_TEXT_BYTES));
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            Some(reason) => reason.fmt(f),
            None => f.write_str(self.kind.name()),
        }
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failure")
            .field("kind", &self.kind)
            .field("reason", &self.reason)
            .field("retry_after", &self.retry_after)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Failure {}
