//! Which of an agent's MCP tools exist, by what the nodes of its pool report.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
};

use aedile_crds::McpServer;

use super::{NamespaceCatalog, pool::short_digest};
use crate::names_tool;

/// By [`server_key`]: the names of a server's tools, as SERVER__TOOL, or words for why they are not known.
pub type ServerReports = BTreeMap<String, Result<BTreeSet<String>, String>>;

/// Names a server as one pool sees it. Another may have another image or network.
pub fn server_key(pool: &str, server: &McpServer) -> String {
    format!("{pool}/{}/{}", server.name, short_digest(server))
}

/// Whether some tool of `server` could match `pattern`.
pub fn may_name(pattern: &str, server: &str) -> bool {
    let (fixed, prefix) = (pattern.split(['*', '?']).next().unwrap_or_default(), format!("{server}__"));
    fixed.starts_with(&prefix) || (fixed != pattern && prefix.starts_with(fixed))
}

/// Each is a field's path and a message, fit for a status.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ServerTools {
    pub unresolved: Vec<String>,
    /// No node has reported on their servers yet.
    pub unknown: Vec<String>,
}

impl NamespaceCatalog {
    /// Looks at those of `tools`, each a field's path and a pattern, that spell a server's name out.
    pub fn server_tools(&self, tools: &[(String, &String)], reports: &ServerReports) -> ServerTools {
        let mut found = ServerTools::default();
        let Ok(policy) = &self.policy else { return found };
        for (path, pattern) in tools {
            let server = pattern.split_once("__").and_then(|(server, _)| policy.material.servers.get(server));
            let Some(server) = server else { continue };
            let say = |what: &str| format!("{path}: the MCP server \"{}\" {what}", server.name);
            match reports.get(&server_key(&self.pool, server)) {
                None => found.unknown.push(say("has not been listed yet")),
                Some(Err(what)) => found.unresolved.push(say(what)),
                Some(Ok(listed)) => {
                    let mut named =
                        listed.iter().filter(|tool| names_tool(slice::from_ref(pattern), tool)).peekable();
                    if named.peek().is_none() {
                        found.unresolved.push(say(&format!("has no tool \"{pattern}\"")));
                    } else if !named.any(|tool| policy.rules.tools.allows(tool)) {
                        found
                            .unresolved
                            .push(say(&format!("has no tool \"{pattern}\" that tools.allow lists")));
                    }
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_used_only_by_patterns_that_could_name_its_tools() {
        for pattern in ["tickets__search", "tickets__*", "tick*", "*", "*__search"] {
            assert!(may_name(pattern, "tickets"), "{pattern}");
        }
        for pattern in ["tickets", "tickets-2__*", "ticket__*", "file_*", "web_read"] {
            assert!(!may_name(pattern, "tickets"), "{pattern}");
        }
    }
}
