//! `file_glob`: the files whose paths match a pattern, newest first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use globset::GlobMatcher;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::searched::Searched;
use super::{Plan, Tool, arguments, first_folder, matcher, parameters, survey};
use crate::Context;
use crate::files::{Folders, Kind, Place, Reader, Walk};
use crate::report::{Report, printable};

pub(super) const TOOL: Tool = Tool {
    name: "file_glob",
    description: "Find files by name, newest first.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

const MAX_RESULTS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Such as *.md, or **/*.{pdf,docx} to look in subfolders too
    pattern: String,
    /// Folder to look in, or / for every folder
    #[serde(default = "first_folder")]
    path: String,
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let Arguments { pattern, path } = arguments(given)?;
    let pattern = pattern.trim_start_matches("./");
    // An absolute pattern says itself where to look.
    let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let path =
        literal.rfind('/').filter(|_| pattern.starts_with('/')).map_or(&*path, |slash| &literal[..=slash]);
    let (glob, deep) = (matcher("pattern", pattern)?, pattern.contains('/') || pattern.contains("**"));
    Ok(Plan::below(folders.starts(path)?, move |starts, context, report| {
        find(&glob, deep, starts, context, report)
    }))
}

fn find(glob: &GlobMatcher, deep: bool, starts: &[Place], context: &Context, report: &mut Report) {
    let is_absolute = glob.glob().glob().starts_with('/');
    let matches = |path: &str| {
        let mut within = starts.iter().filter_map(|start| path.strip_prefix(start.path())?.strip_prefix('/'));
        if is_absolute { glob.is_match(path) } else { within.any(|path| glob.is_match(path)) }
    };
    let (mut newest, mut total, mut searched) = (BTreeMap::new(), 0, Searched::default());
    let mut walk = Walk::new(context.denied, deep);
    let gaps = survey(starts, &mut walk, report, |entry, _, _| {
        if entry.kind == Kind::File && matches(entry.place.path()) {
            total += 1;
            let modified = entry.metadata().and_then(|metadata| metadata.modified().ok());
            newest.insert((Reverse(modified), total), entry.place.clone());
            if newest.len() > MAX_RESULTS {
                newest.pop_last();
            }
        } else if total == 0 {
            searched.add(entry.place, entry.place.label_path(context.classifier));
        }
        Ok(())
    });
    let (mut reader, mut shown, deadline) = (Reader::default(), 0, walk.deadline());
    for place in newest.values() {
        let line = printable(place.path());
        if !report.has_room_for(&line) || shown > 0 && deadline.has_passed() {
            break;
        }
        report.line(&line);
        report.name_file(place, || reader.read(place));
        shown += 1;
    }
    if total == 0 && !report.is_error() {
        searched.tell(
            report,
            if deep { "No match." } else { "No match. **/ before the pattern looks in subfolders." },
        );
    } else if shown < total {
        report
            .notice(format_args!("The newest {shown} of {total} files. Narrow the pattern to see the rest."));
    }
    gaps.tell(report);
}
