//! `--input KEY=VALUE`.

use aedile_crds::Target;
use serde_json::json;

use crate::exit::Usage;

#[derive(Debug, clap::Args)]
pub struct Inputs {
    /// An input of a workflow: text, or JSON if its schema has another type. Repeat a key to make a list
    #[arg(long = "input", short = 'i', value_name = "KEY=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
}

impl Inputs {
    /// The message of a run of `target`. A workflow's is its inputs, which the ledger reads by their schema.
    pub fn message(self, target: &str, given: Option<String>) -> Result<String, Usage> {
        let refusal = match (Target::parse(target), given) {
            (Target::Workflow(_), None) => return Ok(json!(self.pairs).to_string()),
            (Target::Agent(_), Some(message)) if self.pairs.is_empty() => return Ok(message),
            // A JSON object, which suits a script.
            (Target::Workflow(_), Some(inputs))
                if self.pairs.is_empty() && (inputs == "-" || inputs.starts_with('{')) =>
            {
                return Ok(inputs);
            }
            (Target::Workflow(_), Some(_)) => {
                "a workflow takes --input KEY=VALUE, or one JSON object".to_owned()
            }
            (Target::Agent(name), None) if self.pairs.is_empty() => {
                format!("give the agent a message; a workflow is run as workflow/{name}")
            }
            (Target::Agent(name), _) => format!("--input is for a workflow, which is run as workflow/{name}"),
        };
        Err(Usage(refusal))
    }
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
