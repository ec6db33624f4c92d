//! What a node reaches besides substrates and folders.
//!
//! [`web`] fetches pages and searches, [`mcp`] calls the tools of MCP servers, and [`webhook`] tells
//! people that a run has stopped. All HTTP goes through the substrates' one outbound module. Nothing
//! here decides whether a call may be made, or labels what comes back: the node's toolbox does that.

pub mod mcp;
pub mod web;
pub mod webhook;

/// The most of a body or an answer that a tool returns.
pub const MAX_ANSWER_BYTES: usize = 1 << 20;

/// What a tool says, in words for the model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub text: String,
    pub is_error: bool,
    /// If `text` is a part of something, all that was read of it. The label must cover that too.
    pub whole: Option<String>,
}

impl Answer {
    fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn error(text: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::ok(text) }
    }
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
