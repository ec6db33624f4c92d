//! What is wrong with a manifest, and where.

use std::fmt;

use serde::Serialize;

use crate::{exit::Usage, output};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub file: String,
    /// Absent if the file as a whole is at fault.
    pub line: Option<usize>,
    /// Such as `spec.folders[1].name`, or empty.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let path = if self.path.is_empty() { String::new() } else { format!(" {}:", self.path) };
        f.write_str(&output::line(&format!("{}{line}:{path} {}", self.file, self.message)))
    }
}

/// Fails with all of `errors`, if there is one.
pub fn refuse(errors: &[Problem]) -> Result<(), Usage> {
    match errors {
        [] => Ok(()),
        [only] => Err(Usage(only.to_string())),
        several => {
            let lines: String = several.iter().map(|error| format!("\n  {error}")).collect();
            Err(Usage(format!("the manifests have {} errors:{lines}", several.len())))
        }
    }
}

/// Ends a message about a wrong word with the nearest right one, or else with all of them.
pub fn suggest(wrong: &str, choices: &[&str]) -> String {
    let bare = |word: &str| word.to_lowercase().replace(['-', '_'], "");
    let likeness = |choice: &str| strsim::normalized_damerau_levenshtein(&bare(wrong), &bare(choice));
    match choices.iter().map(|choice| (likeness(choice), choice)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, choice)) if likeness >= 0.6 => format!("did you mean `{choice}`?"),
        _ => format!("expected one of {}", choices.join(", ")),
    }
}
