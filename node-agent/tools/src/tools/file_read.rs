//! `file_read`: numbered lines of one file.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, parameters};
use crate::files::{Folders, Place, Reader};
use crate::report::{MAX_OUTPUT_BYTES, Report};

pub(super) const TOOL: Tool = Tool {
    name: "file_read",
    description: "Read a text file. Returns numbered lines.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

/// Leaves room for the line's number, so that the first line always fits.
const MAX_LINE_BYTES: usize = MAX_OUTPUT_BYTES - 256;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file, or a path within the first folder
    path: String,
    /// First line to read
    #[serde(default = "first_line")]
    offset: usize,
    /// Most lines to read
    #[serde(default = "default_limit")]
    limit: usize,
}

fn first_line() -> usize {
    1
}

fn default_limit() -> usize {
    2000
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { path, offset, limit } = arguments(given)?;
    if limit == 0 {
        return Err("limit is at least 1. Leave it out to read as much as fits.".into());
    }
    Ok(Plan::at(folders.place(&path)?, move |place, report| match Reader::default().read(place) {
        Ok(file) => show(place, &file, offset.max(1), limit, report),
        Err(fault) => {
            report.unread(fault);
            report.fail(place, fault);
        }
    }))
}

fn show(place: &Place, file: &str, first: usize, limit: usize, report: &mut Report) {
    let mut quotation = report.quotation(file);
    let mut lines = file.split_terminator('\n');
    let mut start: usize = lines.by_ref().take(first - 1).map(|line| line.len() + 1).sum();
    let mut next = first;
    for line in lines.take(limit) {
        let length = line.floor_char_boundary(MAX_LINE_BYTES);
        let cut = if length < line.len() { " [Line cut. file_grep can search the rest of it.]" } else { "" };
        if !quotation.push(&format!("{next}: "), start..start + length, cut) {
            break;
        }
        start += line.len() + 1;
        next += 1;
    }
    report.quote(place, quotation);

    let total = file.split_terminator('\n').count();
    if total == 0 {
        report.notice("The file is empty.");
    } else if first > total {
        report.notice(format_args!("The file ends at line {total}."));
    } else if next <= total {
        report.notice(format_args!("Lines {first} to {} of {total}. Go on with offset {next}.", next - 1));
    }
}
