//! The agent loop, as a state machine with no way to reach the world.
//!
//! A [`Conversation`] says what should happen [`Next`]; whoever drives it does that through the
//! gate and tells it the outcome. Telling it the recorded outcomes again rebuilds the same state,
//! which is how a run moves between nodes. A [`Budget`] says whether the next step may be spent.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

mod budget;
mod conversation;
mod message;

pub use budget::{Budget, Exhausted, Spent};
pub use conversation::{Conversation, Next, OutOfTurn};
pub use message::{Completion, Message, ModelRequest, ToolCall, ToolResult, ToolSpec, Usage};
