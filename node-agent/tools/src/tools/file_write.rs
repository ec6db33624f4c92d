//! `file_write`: creates or replaces one file.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, parameters};
use crate::files::{Folders, MAX_FILE_BYTES};
use crate::report::printable;

pub(super) const TOOL: Tool = Tool {
    name: "file_write",
    description: "Write a text file, replacing any that is there.",
    writes: true,
    parameters: parameters::<Arguments>,
    prepare,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file, or a path within the first folder
    path: String,
    /// The whole text of the file
    content: String,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { path, content } = arguments(given)?;
    if content.len() > MAX_FILE_BYTES {
        return Err(format!("content has at most {} MiB. Write several files.", MAX_FILE_BYTES >> 20));
    }
    if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
        return Err("path ends with the name of the file to write.".into());
    }
    // Success repeats what the caller said and tells nothing of the folder, so it has no label.
    Ok(Plan::at(folders.place(&path)?, move |place, report| match place.write(content.as_bytes()) {
        Ok(()) => report.line(&format!("Wrote {} bytes to {}.", content.len(), printable(place.path()))),
        Err(fault) => report.fail(place, fault),
    }))
}
