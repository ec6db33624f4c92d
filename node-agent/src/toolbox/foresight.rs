//! What the gate would record of a call, for trying a policy where there is no run and no folder.

use aedile_crds::RESERVED_SERVERS;
use aedile_gate::Perimeter;
use aedile_policies::ToolFacts;
use aedile_reach::web::{Fetch, Query, Read};
use serde_json::Value;

use super::{code, mcp, web};

/// `facts` with what `perimeter` makes of the arguments of a tool other than the file tools.
pub fn foresee(perimeter: &Perimeter, arguments: &Value, mut facts: ToolFacts) -> Result<ToolFacts, String> {
    let (tool, material) = (facts.tool.clone().unwrap_or_default(), &perimeter.policy.material);
    let subjects = match (tool.as_str(), tool.split_once("__")) {
        (Fetch::NAME | Read::NAME | Query::NAME, _) => {
            let plan = web::Plan::new(material, &tool, arguments)?;
            facts.host = Some(plan.host);
            plan.subjects
        }
        (code::BASH | code::PYTHON, _) => {
            let source = code::Source::new(material, &tool, arguments)?;
            facts.code.get_or_insert_default().listed = source.listed;
            source.subjects
        }
        (_, Some((server, _))) if !RESERVED_SERVERS.contains(&server) => {
            facts.server = Some(server.to_owned());
            mcp::strings(arguments)
        }
        _ => Vec::new(),
    };
    Ok(ToolFacts { denied_by: perimeter.deny.denying(&tool, &subjects).map(str::to_owned), ..facts })
}
