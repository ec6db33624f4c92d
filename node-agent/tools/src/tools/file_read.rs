//! `file_read`: numbered lines of one file, or of one page, slide or sheet of a document.

use std::ops::Range;

use aedile_documents::Document;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, parameters};
use crate::files::{Content, Folders, Place, Reader};
use crate::report::{MAX_OUTPUT_BYTES, Report, printable};

pub(super) const TOOL: Tool = Tool {
    name: "file_read",
    description: "Read a text file, or the text of a PDF, Word, PowerPoint or spreadsheet file. Returns numbered lines.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

/// Leaves room for the line's number, so that the first line always fits.
const MAX_LINE_BYTES: usize = MAX_OUTPUT_BYTES - 256;
const SHEETS_LISTED: usize = 30;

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
    /// Only this page or slide, from 1
    #[serde(default)]
    page: usize,
    /// Only the sheet of this name
    #[serde(default)]
    sheet: String,
}

pub(super) fn first_line() -> usize {
    1
}

pub(super) fn default_limit() -> usize {
    2000
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { path, offset, limit, page, sheet } = arguments(given)?;
    if limit == 0 {
        return Err("limit is at least 1. Leave it out to read as much as fits.".into());
    }
    Ok(Plan::at(folders.place(&path)?, move |place, report| {
        let mut reader = Reader::default();
        let content = match reader.read(place) {
            Ok(content) => content,
            Err(fault) => return report.fail_to_read(place, fault),
        };
        match chosen(&content, page, &sheet) {
            Ok(span) => show(place, &content, span, offset, limit, report),
            Err(problem) => {
                report.stand_for(place, &content);
                report.fail(place, problem);
            }
        }
    }))
}

fn chosen(content: &Content, page: usize, sheet: &str) -> Result<Range<usize>, String> {
    let Some(document) = content.document().filter(|document| !document.parts.is_empty()) else {
        // Models ask any file for its first page.
        return match (page, sheet) {
            (0 | 1, "") => Ok(0..content.text().len()),
            _ => Err("has no pages or sheets; offset and limit choose its lines".into()),
        };
    };
    let part = match (page, sheet) {
        (0, "") => return Ok(0..document.text.len()),
        (_, "") => document.parts.get(page - 1),
        _ => document.sheet(sheet),
    };
    part.map(|part| part.span.clone()).ok_or_else(|| format!("has only {}", extent(document)))
}

/// Such as `3 pages` or `2 sheets: Fees, Accounts`.
fn extent(document: &Document) -> String {
    let (count, unit) = (document.parts.len(), &document.parts[0].unit);
    let names: Vec<_> = document.sheets().take(SHEETS_LISTED).map(|(name, _)| printable(name)).collect();
    let (plural, colon) = (if count == 1 { "" } else { "s" }, if names.is_empty() { "" } else { ": " });
    format!("{count} {unit}{plural}{colon}{}", names.join(", "))
}

/// Lines are counted from the start of `span`.
pub(super) fn show(
    place: &Place,
    content: &Content,
    span: Range<usize>,
    offset: usize,
    limit: usize,
    report: &mut Report,
) {
    let (text, first) = (&content.text()[span.clone()], offset.max(1));
    let mut quotation = report.quotation(content);
    let mut lines = text.split_terminator('\n');
    let mut start = span.start + lines.by_ref().take(first - 1).map(|line| line.len() + 1).sum::<usize>();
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

    let document = content.document().filter(|document| !document.parts.is_empty());
    let part = document.filter(|document| span.len() < document.text.len());
    let what = part.map_or("file".into(), |document| document.parts[0].unit.to_string());
    let total = memchr::memchr_iter(b'\n', text.as_bytes()).count() + usize::from(!text.ends_with('\n'));
    if text.is_empty() {
        report.notice(format_args!("The {what} is empty."));
    } else if first > total {
        report.notice(format_args!("The {what} ends at line {total}."));
    } else if next <= total {
        report.notice(format_args!("Lines {first} to {} of {total}. Go on with offset {next}.", next - 1));
    }
    if let Some(document) = document.filter(|_| part.is_some() || next <= total) {
        report.notice(format_args!("The file has {}.", extent(document)));
    }
}
