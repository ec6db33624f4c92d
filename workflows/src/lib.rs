//! What a Workflow means, with no I/O.
//!
//! A [`Graph`] is a Workflow with its [`Inputs`] schema and every `${…}` compiled, and its steps put
//! in order. [`Progress`] is one run of it: it says what may happen next, and is told what did. The
//! gate records each of those facts and labels each value, so neither labels nor entries appear here.

#![forbid(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

mod expression;
mod graph;
mod inputs;
mod progress;
mod schedule;
mod template;
#[cfg(test)]
mod tests;

pub use expression::Reads;
pub use graph::{Graph, Step};
pub use inputs::Inputs;
pub use progress::{Failed, Item, MAX_ITEMS, Next, Opening, Progress};
pub use schedule::schedule_inputs;
pub use template::as_text;

/// How deep workflows nest, counting the first.
pub const MAX_LEVELS: usize = 3;
