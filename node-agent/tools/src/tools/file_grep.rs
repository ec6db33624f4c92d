//! `file_grep`: the lines that match a pattern, with their neighbours.

use std::collections::BTreeMap;
use std::ops::Range;

use aedile_policies::Label;
use globset::GlobMatcher;
use memchr::{memchr, memchr_iter, memrchr};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::line_pattern::LinePattern;
use super::searched::Searched;
use super::sieve::Sieve;
use super::{Plan, Tool, arguments, first_folder, matcher, parameters, survey};
use crate::Context;
use crate::files::{Content, Deadline, Folders, Kind, Place, Reader, Stop, Walk};
use crate::report::{Report, printable};

pub(super) const TOOL: Tool = Tool {
    name: "file_grep",
    description: "Search text files and documents with a regular expression. Returns matching lines with path and line number.",
    writes: false,
    parameters: parameters::<Arguments>,
    prepare,
};

const MAX_RESULTS: usize = 1000;
const MAX_CONTEXT_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// Regular expression, matched within each line
    pattern: String,
    /// File or folder to search, or / for every folder
    #[serde(default = "first_folder")]
    path: String,
    /// Only files that match, such as *.md
    #[serde(default)]
    glob: String,
    /// Lines to show before and after a match
    #[serde(default)]
    context_lines: usize,
    #[serde(default)]
    case_insensitive: bool,
    #[serde(default = "default_results")]
    max_results: usize,
}

fn default_results() -> usize {
    100
}

fn prepare(folders: &Folders, given: &Value) -> Result<Plan, String> {
    let given: Arguments = arguments(given)?;
    let search = Search {
        pattern: LinePattern::new(&given.pattern, given.case_insensitive)?,
        glob: glob(&given.glob)?,
        context_lines: given.context_lines.min(MAX_CONTEXT_LINES),
        results_left: given.max_results.clamp(1, MAX_RESULTS),
        searched: Some(Searched::default()),
        not_searched: 0,
    };
    Ok(Plan::below(folders.starts(&given.path)?, |starts, context, report| {
        search.run(starts, context, report)
    }))
}

/// A relative glob matches the end of a path, so `*.md` finds files at any depth.
fn glob(glob: &str) -> Result<Option<GlobMatcher>, String> {
    let anchored = match glob.trim_start_matches("./") {
        "" => return Ok(None),
        absolute if absolute.starts_with('/') => absolute.to_owned(),
        relative => format!("**/{relative}"),
    };
    matcher("glob", &anchored).map(Some)
}

struct Search {
    pattern: LinePattern,
    glob: Option<GlobMatcher>,
    context_lines: usize,
    results_left: usize,
    /// Kept until a file matches.
    searched: Option<Searched>,
    not_searched: usize,
}

/// What a first look at a file found, if anything.
enum Seen {
    Match,
    /// No match, in a file with this label.
    Labelled(Label),
    Unreadable,
    TooLate,
}

/// A line to show, and the match in it unless it is a neighbour.
struct Line {
    span: Range<usize>,
    found: Option<Range<usize>>,
}

impl Search {
    fn run(mut self, starts: &[Place], context: &Context, report: &mut Report) {
        let (mut walk, mut sieve) = (Walk::new(context.denied, true), Sieve::default());
        let deadline = walk.deadline();
        let mut gaps = survey(starts, &mut walk, report, |entry, _, report| {
            let wanted = |glob: &GlobMatcher| glob.is_match(entry.place.path());
            let is_full =
                entry.kind == Kind::File && self.glob.as_ref().is_none_or(wanted) && sieve.add(entry);
            if is_full { self.batch(&mut sieve, deadline, context, report) } else { Ok(()) }
        });
        gaps.stop = self.batch(&mut sieve, deadline, context, report).err().or(gaps.stop);
        gaps.tell(report);
        if let Some(searched) = &self.searched {
            searched.tell(report, "No match.");
        }
        if self.not_searched > 0 {
            report.notice(format_args!("Files left out as too large or not text: {}.", self.not_searched));
        }
    }

    fn batch(
        &mut self,
        sieve: &mut Sieve,
        deadline: Deadline,
        context: &Context,
        report: &mut Report,
    ) -> Result<(), Stop> {
        let (classifier, needs_labels) =
            (context.classifier, self.searched.is_some() && !report.is_at_ceiling());
        let seen = sieve.sift(|entry, reader| {
            if deadline.has_passed() {
                return Some(Seen::TooLate);
            }
            let Ok(content) = reader.read_entry(entry) else { return Some(Seen::Unreadable) };
            if self.next_match(content.text(), 0).is_some() {
                return Some(Seen::Match);
            }
            let mut label = needs_labels.then(|| content.label(classifier))?;
            label.join(&entry.place.label_path(classifier));
            (!label.causes.is_empty()).then_some(Seen::Labelled(label))
        });
        let mut reader = Reader::default();
        for (file, seen) in seen {
            let entry = file.entry();
            match seen {
                Seen::Match => match reader.read_entry(&entry) {
                    Ok(content) => self.quote(entry.place, &content, report)?,
                    Err(_) => self.not_searched += 1,
                },
                Seen::Labelled(label) => {
                    if let Some(searched) = &mut self.searched {
                        searched.add(entry.place, label);
                    }
                }
                Seen::Unreadable => self.not_searched += 1,
                Seen::TooLate => return Err(Stop::Time),
            }
        }
        Ok(())
    }

    fn quote(&mut self, place: &Place, content: &Content, report: &mut Report) -> Result<(), Stop> {
        self.searched = None;
        let (file, path) = (content.text(), printable(place.path()));
        let (lines, mut outcome) = self.matching_lines(file);
        let mut quotation = report.quotation(content);
        for (number, line) in lines {
            let span = excerpt(file, &line);
            let mark = if line.found.is_some() { ':' } else { '|' };
            let before = if span.start > line.span.start { "[…] " } else { "" };
            let after = if span.end < line.span.end { " […]" } else { "" };
            if !quotation.push(&format!("{path}:{number}{mark} {before}"), span, after) {
                outcome = Err(Stop::Full);
                break;
            }
        }
        // Even if none of its lines is shown, that the search stops here tells that the file matches.
        report.quote(place, quotation);
        outcome
    }

    /// The first match from `start` on, and its line.
    fn next_match(&self, file: &str, start: usize) -> Option<(Range<usize>, Range<usize>)> {
        let found = (start < file.len()).then(|| self.pattern.find(file, start))??;
        let line = line_at(file, found.start);
        (line.start < file.len()).then_some((found, line))
    }

    /// The lines to show, by number, and whether the search may go on.
    fn matching_lines(&mut self, file: &str) -> (BTreeMap<usize, Line>, Result<(), Stop>) {
        let mut lines = BTreeMap::new();
        let (mut start, mut number) = (0, 1);
        while let Some((found, span)) = self.next_match(file, start) {
            if self.results_left == 0 {
                return (lines, Err(Stop::MaxResults));
            }
            self.results_left -= 1;
            number += memchr_iter(b'\n', &file.as_bytes()[start..span.start]).count();
            self.add_neighbours(file, number, &span, &mut lines);
            start = span.end + 1;
            lines.insert(number, Line { span, found: Some(found) });
            number += 1;
        }
        (lines, Ok(()))
    }

    fn add_neighbours(
        &self,
        file: &str,
        number: usize,
        span: &Range<usize>,
        lines: &mut BTreeMap<usize, Line>,
    ) {
        let (mut first, mut last) = (span.start, span.end);
        for distance in 1..=self.context_lines {
            if first > 0 {
                let above = Line { span: line_at(file, first - 1), found: None };
                first = lines.entry(number - distance).or_insert(above).span.start;
            }
            if last + 1 < file.len() {
                let below = Line { span: line_at(file, last + 1), found: None };
                last = lines.entry(number + distance).or_insert(below).span.end;
            }
        }
    }
}

/// The line that holds the byte at `at`, without its line feed.
fn line_at(file: &str, at: usize) -> Range<usize> {
    let (before, after) = file.as_bytes().split_at(at);
    memrchr(b'\n', before).map_or(0, |feed| feed + 1)..at + memchr(b'\n', after).unwrap_or(after.len())
}

/// All of a short line, or the part of a long one around its match.
fn excerpt(file: &str, line: &Line) -> Range<usize> {
    let wanted = line.found.as_ref().map_or(0, |found| found.start.saturating_sub(MAX_LINE_BYTES / 4));
    let start = wanted.min(line.span.end.saturating_sub(MAX_LINE_BYTES)).max(line.span.start);
    file.ceil_char_boundary(start)..file.floor_char_boundary(line.span.end.min(start + MAX_LINE_BYTES))
}
