//! What is known about whether a substrate can take a call.

mod breaker;

use std::{fmt, time::Duration};

pub(crate) use breaker::Breaker;

use crate::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    Loading,
    Down(Reason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub state: State,
    /// The smoothed time to a reply's first event; before any call, the time that a probe took.
    pub latency: Option<Duration>,
    /// Set while only the circuit breaker keeps the substrate down: it is Ready again after this long.
    pub retry_in: Option<Duration>,
    /// Why it is not Ready. The text is a payload.
    pub failure: Option<Failure>,
    /// The model that was loaded has a chat template that cannot call tools.
    pub lacks_tools: bool,
}

/// A fixed code, safe for logs, metrics, entries and status. `Display` explains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Unreachable,
    Timeout,
    Certificate,
    Unauthorized,
    Redirected,
    Overloaded,
    ServerError,
    /// Reported as [`State::Loading`], never as down.
    Loading,
    SecretUnusable,
    Misconfigured,
    NoEndpoints,
    NotInstalled,
    WeightsUnavailable,
    Exited,
    Deleted,
}

impl Reason {
    /// In the style of a condition's reason.
    pub fn code(self) -> &'static str {
        self.describe().0
    }

    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Unreachable => ("Unreachable", "the server cannot be reached"),
            Self::Timeout => ("Timeout", "the server does not answer in time"),
            Self::Certificate => {
                ("Certificate", "the server's certificate is not trusted; for a private CA, set caSecretRef")
            }
            Self::Unauthorized => ("Unauthorized", "the server refuses the API key; check apiKeySecretRef"),
            Self::Redirected => {
                ("Redirected", "the server redirects elsewhere; set the URL to its real address")
            }
            Self::Overloaded => ("Overloaded", "the server asks for fewer requests"),
            Self::ServerError => ("ServerError", "the server answers with errors"),
            Self::Loading => ("Loading", "the model is loading"),
            Self::SecretUnusable => (
                "SecretUnusable",
                "the Secret that apiKeySecretRef or caSecretRef names is missing or malformed",
            ),
            Self::Misconfigured => ("Misconfigured", "a URL, a header or the proxy setting is not valid"),
            Self::NoEndpoints => ("NoEndpoints", "no pod is serving the model"),
            Self::NotInstalled => (
                "NotInstalled",
                "the model server is not on PATH; for llamaServer, install llama.cpp, as with `brew install \
                 llama.cpp` or `micromamba install -c conda-forge llama.cpp`; for vllm, `pip install vllm`",
            ),
            Self::WeightsUnavailable => {
                ("WeightsUnavailable", "the model's weights cannot be fetched or read")
            }
            Self::Exited => ("Exited", "the model server stopped"),
            Self::Deleted => ("Deleted", "there is no such substrate"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.describe().1)
    }
}

impl State {
    pub(crate) fn after(failure: Option<&Failure>) -> Self {
        match failure.map(|failure| failure.reason) {
            None => Self::Ready,
            Some(Some(Reason::Loading)) => Self::Loading,
            Some(reason) => Self::Down(reason.unwrap_or(Reason::ServerError)),
        }
    }
}

impl Health {
    pub(crate) fn deleted() -> Self {
        Self {
            state: State::Down(Reason::Deleted),
            latency: None,
            retry_in: None,
            failure: None,
            lacks_tools: false,
        }
    }
}
