//! The gate: classify, place, record, and only then clear a step.
//!
//! A [`Gate`] stands between one run and the world. It folds the run's journal into a conversation,
//! a budget and a label for everything said. Asked for the next step, it decides under the
//! namespace's [`Perimeter`], has the [`Recorder`] commit that decision, and turns the ledger's
//! receipt into a [`Clearance`]. Executors accept nothing else, and nothing else can make one.

mod analysis;
mod answers;
mod brief;
mod budget;
pub mod call;
mod children;
mod clearance;
mod gate;
mod halt;
mod inference;
mod journal;
mod material;
#[cfg(test)]
mod model_check;
mod next;
mod offered;
mod opening;
mod payload;
mod perimeter;
mod plan;
mod reach;
mod recorder;
mod replay;
mod review;
mod state;
mod tool;
mod window;
pub mod workflow;

pub use analysis::{AnalyzerCall, Entity};
pub use children::{Child, Ended};
pub use clearance::{Clearance, Expired, LeaseClock};
pub use gate::Gate;
pub use halt::{Ending, Halt};
pub use inference::{ModelCall, Placed};
pub use next::Step;
pub use perimeter::Perimeter;
pub use reach::{Offer, Reach, ToolOutcome, ToolPlan};
pub use recorder::Recorder;
pub use replay::{Replay, replay};
pub use review::Review;
pub use tool::Decided;
