//! The names of the built-in tools. Tests hold them to what a node offers.

use std::sync::LazyLock;

/// The tools whose arguments are paths.
pub const FILE_TOOLS: &[&str] = &[
    "code_context",
    "file_edit",
    "file_glob",
    "file_grep",
    "file_list",
    "file_read",
    "file_write",
    "notebook_edit",
    "notebook_read",
    "table_export",
];
const OTHER_TOOLS: &[&str] = &[
    "ask_user",
    "bash_executor",
    "http_fetch",
    "mail_ack",
    "mail_post",
    "mail_pull",
    "memory_search",
    "memory_write",
    "python_executor",
    "skill_load",
    "web_read",
    "web_search",
];
pub static BUILT_IN_TOOLS: LazyLock<Vec<&str>> = LazyLock::new(|| [FILE_TOOLS, OTHER_TOOLS].concat());
