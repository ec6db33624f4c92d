//! `file_edit`: replaces exact text, and leaves every other byte of the file as it is.

use aedile_documents::text::with_line_feeds;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Plan, Tool, arguments, parameters, rewrite::rewrite};
use crate::files::{Folders, MAX_FILE_BYTES};

pub(super) const TOOL: Tool = Tool {
    name: "file_edit",
    description: "Replace exact text in a text file.",
    writes: true,
    parameters: parameters::<Arguments>,
    prepare,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// /FOLDER/file, or a path within the first folder
    path: String,
    /// The text to replace, without line numbers. It must occur once
    old_text: String,
    new_text: String,
    /// Replace every occurrence
    #[serde(default)]
    replace_all: bool,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let given: Arguments = arguments(given)?;
    if given.old_text.is_empty() {
        return Err("old_text is empty. file_write makes a new file.".into());
    }
    Ok(rewrite(folders.place(&given.path)?, move |saved| given.apply(saved)))
}

impl Arguments {
    /// The model has seen every line end in `\n`, whatever the file has.
    fn apply(&self, saved: &str) -> Result<(String, String), String> {
        let (seen, old) = (with_line_feeds(saved.into()), with_line_feeds(self.old_text.as_str().into()));
        let new = with_line_feeds(self.new_text.as_str().into()).replace('\n', line_ending(saved));
        let count = match seen.matches(&*old).count() {
            0 => {
                return Err("does not have old_text; copy it from file_read, without the line numbers".into());
            }
            count if count > 1 && !self.replace_all => {
                return Err(format!(
                    "has old_text {count} times; add the text around it, or set replace_all"
                ));
            }
            count => count,
        };
        if seen.len() - count * old.len() + count.saturating_mul(new.len()) > MAX_FILE_BYTES {
            return Err(format!("would be larger than {} MiB", MAX_FILE_BYTES >> 20));
        }
        let (mut edited, mut rest, mut done) = (String::new(), saved, 0);
        for (at, _) in seen.match_indices(&*old) {
            edited.extend([take(&mut rest, at - done), &new]);
            take(&mut rest, old.len());
            done = at + old.len();
        }
        Ok((
            edited + rest,
            format!("Replaced {count} {}", if count == 1 { "occurrence" } else { "occurrences" }),
        ))
    }
}

/// Splits off what reads as `length` bytes when `\r\n` reads as one.
fn take<'a>(saved: &mut &'a str, length: usize) -> &'a str {
    let end = (0..length).fold(0, |at, _| at + 1 + usize::from(saved.as_bytes()[at..].starts_with(b"\r\n")));
    let taken;
    (taken, *saved) = saved.split_at(end);
    taken
}

/// That of the first line.
fn line_ending(saved: &str) -> &'static str {
    let rest = saved.find(['\r', '\n']).map_or("", |at| &saved[at..]);
    ["\r\n", "\r"].into_iter().find(|ending| rest.starts_with(ending)).unwrap_or("\n")
}
