//! A server's tools, as agents are offered them.

use std::collections::BTreeMap;

use aedile_engine::ToolSpec;
use rmcp::model::Tool;
use serde_json::Value;

use super::{Era, Fault, fault::TOO_LARGE};

const MAX_TOOLS: usize = 512;
const MAX_NAME_BYTES: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_LISTING_BYTES: usize = 2 << 20;

#[derive(Debug, PartialEq)]
pub struct Listing {
    pub era: Era,
    /// Each is named SERVER__TOOL. In order, so that a model's prompt stays the same.
    pub tools: Vec<ToolSpec>,
}

impl Listing {
    pub(super) fn new(server: &str, era: Era, tools: Vec<Tool>) -> Result<Self, Fault> {
        let bytes: usize = tools
            .iter()
            .map(|tool| serde_json::to_vec(&tool.input_schema).map_or(0, |json| json.len()))
            .sum();
        if tools.len() > MAX_TOOLS || bytes > MAX_LISTING_BYTES {
            let limits =
                format!("at most {MAX_TOOLS} tools, with {} MiB of schemas", MAX_LISTING_BYTES >> 20);
            return Err(Fault::new(TOO_LARGE, limits));
        }
        let by_name: BTreeMap<_, _> =
            tools.iter().filter(|tool| is_name(&tool.name)).map(|tool| (&tool.name, tool)).collect();
        let spec = |tool: &Tool| {
            let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
            let mut parameters = (*tool.input_schema).clone();
            // Model servers insist on it.
            parameters.entry("type").or_insert("object".into());
            ToolSpec {
                name: format!("{server}__{}", tool.name),
                description: description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)].to_owned(),
                parameters: Value::Object(parameters),
            }
        };
        Ok(Self { era, tools: by_name.into_values().map(spec).collect() })
    }
}

/// A tool's name goes into the ledger's entries, so it must be a name and not a sentence.
fn is_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte))
}
