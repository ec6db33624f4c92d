//! The agent loop, as a state machine with no way to reach the world.
//!
//! A [`Conversation`] says what should happen [`Next`]; whoever drives it does that through the
//! gate and tells it the outcome. Telling it the recorded outcomes again rebuilds the same state,
//! which is how a run moves between nodes. A [`Budget`] says whether the next step may be spent.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

mod alias;
mod budget;
mod context;
mod conversation;
mod message;
mod plan;
pub mod schema;
#[cfg(test)]
mod tests;

pub use alias::alias;
pub use budget::{Budget, Exhausted, Spent};
pub use context::{Context, cut, transcript};
pub use conversation::{Conversation, GaveUp, Method, Next, OutOfTurn};
pub use message::{Completion, Expect, Message, ModelRequest, ToolCall, ToolResult, ToolSpec, Usage};
pub use plan::{Plan, Planning};
