//! `aedile policy check`.

use serde_json::json;

use super::{files, lint};
use crate::{exit::Exit, manifests, options::Options, output, words::count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
}

impl Args {
    pub fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let manifests = manifests::inspect(files(options)?);
        let errors = &manifests.errors;
        // An object that could not be read would make every reference to it look wrong.
        let mut warnings = if errors.is_empty() {
            [manifests.warnings(), lint::run(&manifests)].concat()
        } else {
            Vec::new()
        };
        warnings.sort();
        warnings.dedup();

        if options.json {
            output::json(&json!({"errors": errors, "warnings": warnings}))?;
        } else {
            for (problems, style, word) in
                [(errors, output::BAD, "error:"), (&warnings, output::WARNING, "warning:")]
            {
                for problem in problems {
                    output::print(format_args!("{} {problem}", output::paint(style, word)))?;
                }
            }
            output::print(format_args!(
                "{}, {}",
                count(errors.len() as u64, "error"),
                count(warnings.len() as u64, "warning")
            ))?;
        }
        Ok(if !errors.is_empty() {
            Exit::Usage
        } else if self.strict && !warnings.is_empty() {
            Exit::Failed
        } else {
            Exit::Success
        })
    }
}
