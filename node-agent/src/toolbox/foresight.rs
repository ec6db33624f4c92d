//! What the gate would record of a call, for trying a policy where there is no run and no folder.

use aedile_crds::RESERVED_SERVERS;
use aedile_gate::Perimeter;
use aedile_policies::{HostFacts, SEARCH, ToolFacts};
use aedile_reach::web::{Fetch, Query, Read, subjects};
use serde_json::Value;

use super::{command, mcp::strings};

/// `facts` with what `perimeter` makes of the arguments of a tool other than the file tools.
pub fn foresee(perimeter: &Perimeter, arguments: &Value, mut facts: ToolFacts) -> Result<ToolFacts, String> {
    let (tool, material) = (facts.tool.clone().unwrap_or_default(), &perimeter.policy.material);
    let text = |name: &str| arguments[name].as_str().ok_or_else(|| format!("The tool needs `{name}`."));
    let mut visit = |url, changes| {
        let subjects = subjects(url);
        let rules = material.host_rules(url.host_str().unwrap_or_default());
        facts.host =
            Some(HostFacts { rules: rules.into_iter().map(|(id, _)| id.to_owned()).collect(), changes });
        subjects
    };
    let (fetch, read);
    let subjects = match (tool.as_str(), tool.split_once("__")) {
        (Fetch::NAME, _) => {
            fetch = Fetch::parse(arguments)?;
            visit(fetch.url(), fetch.changes())
        }
        (Read::NAME, _) => {
            read = Read::parse(arguments)?;
            visit(read.url(), false)
        }
        (Query::NAME, _) => {
            facts.host = Some(HostFacts { rules: vec![SEARCH.to_owned()], changes: false });
            vec![Query::parse(arguments)?.text().to_owned()]
        }
        ("bash_executor", _) => {
            let code = text("command")?.trim_end();
            facts.code.get_or_insert_default().listed =
                command::is_simple(code) && material.lists_command(code);
            command::subjects(code)
        }
        ("python_executor", _) => {
            facts.code.get_or_insert_default();
            vec![text("code")?.to_owned()]
        }
        (_, Some((server, _))) if !RESERVED_SERVERS.contains(&server) => {
            facts.server = Some(server.to_owned());
            strings(arguments)
        }
        _ => Vec::new(),
    };
    Ok(ToolFacts { denied_by: perimeter.deny.denying(&tool, &subjects).map(str::to_owned), ..facts })
}
