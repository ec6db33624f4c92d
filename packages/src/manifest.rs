//! What a package offers, as the SDK describes it when the package is built.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Error;

const FORMAT: u32 = 1;
/// With `python__` before it, a tool's name is then as long as models accept.
const MAX_NAME: usize = 56;
const MAX_FUNCTIONS: usize = 256;
const MAX_STEPS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    #[serde(default)]
    pub tools: BTreeMap<String, Function>,
    #[serde(default)]
    pub workflows: BTreeMap<String, Function>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub description: String,
    /// The JSON Schema of an object.
    pub parameters: Map<String, Value>,
    /// Of a workflow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
}

impl Manifest {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, Error> {
        let mut json = serde_json::Deserializer::from_slice(json);
        let manifest: Self = serde_path_to_error::deserialize(&mut json)
            .map_err(|error| Error::Manifest(error.to_string()))?;
        json.end().map_err(|error| Error::Manifest(error.to_string()))?;
        manifest.check().map_err(Error::Manifest)?;
        Ok(manifest)
    }

    fn check(&self) -> Result<(), String> {
        let functions = || self.tools.iter().chain(&self.workflows);
        if self.format != FORMAT {
            return Err(format!("its format is {}, and this release reads {FORMAT}", self.format));
        }
        if !(1..=MAX_FUNCTIONS).contains(&functions().count()) {
            return Err(format!(
                "main.py must have from 1 to {MAX_FUNCTIONS} functions under @tool or @workflow"
            ));
        }
        for (name, Function { steps, .. }) in functions() {
            if let Some(bad) = steps.iter().chain([name]).find(|name| !is_name(name)) {
                return Err(format!(
                    "the name {bad:?} must be 1 to {MAX_NAME} ASCII letters, digits, _ or -"
                ));
            }
            if steps.len() > MAX_STEPS || steps.iter().collect::<BTreeSet<_>>().len() < steps.len() {
                return Err(format!("{name} may declare {MAX_STEPS} steps, each of them once"));
            }
        }
        Ok(())
    }

    /// What the Workflow of this name runs: the function that is named like it, or else the only one.
    pub fn workflow(&self, resource: &str) -> Result<(&String, &Function), String> {
        let wanted = resource.replace(['-', '.'], "_");
        let only = self.workflows.first_key_value().filter(|_| self.workflows.len() == 1);
        let found = self.workflows.get_key_value(&wanted).or(only);
        found.ok_or_else(|| format!("the package has no @workflow named {wanted}, nor just one"))
    }
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
