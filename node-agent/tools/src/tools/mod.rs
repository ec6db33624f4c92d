//! The table of tools.

mod arguments;
mod code_context;
mod file_edit;
mod file_glob;
mod file_grep;
mod file_list;
mod file_read;
mod file_write;
mod line_pattern;
mod notebook;
mod notebook_edit;
mod notebook_read;
mod plan;
mod rewrite;
mod searched;
mod sieve;
mod survey;
mod table_export;

use aedile_engine::ToolSpec;
use serde_json::Value;

use self::arguments::{arguments, first_folder, matcher, parameters};
pub(crate) use self::plan::Plan;
use self::survey::{Gaps, survey};
use crate::files::Folders;

pub(crate) static TOOLS: &[Tool] = &[
    file_read::TOOL,
    file_list::TOOL,
    file_glob::TOOL,
    file_grep::TOOL,
    file_write::TOOL,
    file_edit::TOOL,
    notebook_read::TOOL,
    notebook_edit::TOOL,
    table_export::TOOL,
    code_context::TOOL,
];

pub(crate) struct Tool {
    pub name: &'static str,
    description: &'static str,
    pub writes: bool,
    parameters: fn() -> Value,
    pub prepare: fn(&Folders, &Value) -> Result<Plan, String>,
}

impl Tool {
    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.into(),
            description: self.description.into(),
            parameters: (self.parameters)(),
        }
    }
}
