//! The tools that agents call, confined to granted folders.
//!
//! A call has two stages, and the gate decides between them. [`prepare`] parses the arguments and
//! resolves names within the agent's [`Folders`], which yields every path that the call would touch.
//! [`execute`] does what was resolved and returns a [`ToolOutcome`], labelled for all that it tells.
//! Both block.
//!
//! Each tool is a file under `tools/` and a row of its table. They reach the disk through `files/`
//! and write their result through a `Report`, which keeps its text and its label together.

mod files;
mod git;
mod report;
#[cfg(test)]
mod tests;
mod tools;

use std::sync::{Arc, LazyLock};

use aedile_engine::{ToolCall, ToolSpec};
use aedile_gate::{Clearance, Expired, Perimeter, Reach, ToolOutcome, ToolPlan};
use aedile_policies::classify::Classifier;

pub use aedile_documents::HELPER as DOCUMENTS;
pub use files::{Folders, Grant};
use tools::{Plan, TOOLS, Tool};

/// A call whose arguments are parsed and whose paths are resolved.
pub struct Prepared {
    tool: &'static Tool,
    plan: Plan,
}

impl ToolPlan for Prepared {
    fn reach(&self) -> Reach {
        // A write that names no folder is a write all the same, which no policy allows.
        if self.tool.writes {
            Reach::Folder(self.plan.folder.clone().unwrap_or_default())
        } else {
            Reach::Inside
        }
    }

    /// As given, through each link, and as resolved.
    fn subjects(&self) -> &[String] {
        &self.plan.paths
    }
}

/// The policy under which a call runs.
struct Context<'a> {
    classifier: &'a Arc<Classifier>,
    /// Whether searches and listings must leave this virtual path out.
    denied: &'a dyn Fn(&str) -> bool,
}

/// Every tool, as a model sees it.
pub fn specs() -> &'static [ToolSpec] {
    static SPECS: LazyLock<Vec<ToolSpec>> = LazyLock::new(|| TOOLS.iter().map(Tool::spec).collect());
    &SPECS
}

/// Reads no content and changes nothing. The error is for the model, and needs no label: it depends
/// on the call and the grants alone. Whatever is wrong on disk is left for [`execute`] to say.
pub fn prepare(folders: &Folders, call: &ToolCall) -> Result<Prepared, String> {
    let tool = (TOOLS.iter().find(|tool| tool.name == call.name))
        .ok_or_else(|| format!("There is no tool named {}.", call.name))?;
    Ok(Prepared { tool, plan: (tool.prepare)(folders, &call.arguments)? })
}

/// Does what was prepared. If a link has since taken the place of a resolved name, the call fails.
pub fn execute(clearance: Clearance<Prepared>, perimeter: &Perimeter) -> Result<ToolOutcome, Expired> {
    let Prepared { tool, plan } = clearance.redeem()?;
    let denied = &|path: &str| perimeter.deny.hides(tool.name, path);
    Ok(plan.run(&Context { classifier: &perimeter.classifier, denied }))
}

/// Whether the tool of this name changes a folder.
pub fn writes(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.name == name && tool.writes)
}
