//! Everything that aedile decides, as pure functions: no I/O, no clock, no async.
//!
//! [`catalog::compile`] turns resources into one [`EffectivePolicy`] for each namespace. Its
//! [`Material`] gives text a [`Label`]; its [`Rules`] then [`place`] a model call or [`permit`] a
//! tool call. The rules, the label and the facts are recorded, so an auditor can call the same
//! functions again, and follow a run's class along its [`Trail`].

#![forbid(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stderr, clippy::print_stdout)]

pub mod brief;
pub mod catalog;
pub mod classify;
mod combine;
mod deny;
mod label;
mod material;
mod permit;
mod place;
mod reach;
pub mod redact;
mod rules;
pub mod signature;
#[cfg(test)]
mod tests;
mod trail;

pub use catalog::Catalog;
pub use combine::{Conflict, EffectivePolicy, combine};
pub use deny::{BadGlob, DenyRules, without_dots};
pub use label::Label;
pub use material::{Material, Mount};
pub use permit::{Code, HostFacts, Permission, Refusal, ToolFacts, Write, permit};
pub use place::{Form, Health, Obstacle, Placement, PlacementFacts, Verdict, candidates, place};
pub use reach::SEARCH;
pub use rules::{
    Caps, FolderRule, Limits, PlacementRule, Rules, ServerRule, SubstrateFacts, ToolRules, agent_has,
    names_tool,
};
pub use trail::{ClassFell, Trail};
