//! `file_list`: what a folder holds.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, first_folder, parameters, survey};
use crate::files::{Entry, Folders, Kind, Reader, Stop, Walk};
use crate::report::{Report, printable};

pub(super) const TOOL: Tool = Tool {
    name: "file_list",
    description: "List the files and folders in a folder, with sizes.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/path, or / for every folder
    #[serde(default = "first_folder")]
    dir: String,
    /// Also list what subfolders hold
    #[serde(default)]
    recursive: bool,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { dir, recursive } = arguments(given)?;
    Ok(Plan::below(folders.starts(&dir)?, move |starts, context, report| {
        if starts.len() > 1 && !recursive {
            // The names of the grants come from the Agent, not from the disk, so they have no label.
            starts.iter().for_each(|start| report.line(&format!("{}/", start.path())));
            return;
        }
        survey(starts, &mut Walk::new(context.denied, recursive), report, list).tell(report);
        if report.is_empty() {
            report.notice("The folder is empty.");
        }
    }))
}

fn list(entry: &Entry, reader: &mut Reader, report: &mut Report) -> Result<(), Stop> {
    let path = printable(entry.place.path());
    let line = match entry.kind {
        Kind::Folder => format!("{path}/"),
        Kind::File => entry.metadata().map(|file| format!("{path} ({} bytes)", file.len())).unwrap_or(path),
        Kind::Other => format!("{path} (cannot be opened)"),
    };
    if !report.has_room_for(&line) {
        return Err(Stop::Full);
    }
    report.line(&line);
    report.name_file(entry.place, || reader.read_entry(entry));
    Ok(())
}
