//! A tool's result while it is written: bounded text, and the label of all that the text tells.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use aedile_crds::Class;
use aedile_policies::Label;
use aedile_policies::classify::{Classifier, Finding};

use crate::ToolOutcome;
use crate::files::{Content, Fault, Place};

/// About 8,000 tokens. Notices come on top.
pub(crate) const MAX_OUTPUT_BYTES: usize = 32 << 10;

const UNREADABLE: &str = "unreadable";

pub(crate) struct Report<'a> {
    classifier: &'a Arc<Classifier>,
    text: String,
    is_error: bool,
    label: Label,
    sources: Vec<String>,
}

/// Lines of one file as a report will show them, and where each came from.
pub(crate) struct Quotation<'a> {
    content: &'a Content<'a>,
    text: String,
    room: usize,
    /// A span of the file, and where it starts in `text`. In the file's order.
    shown: Vec<(Range<usize>, usize)>,
}

impl Quotation<'_> {
    /// Adds a span of the file as one line, if there is room for it.
    pub fn push(&mut self, prefix: &str, span: Range<usize>, suffix: &str) -> bool {
        let fits = self.text.len() + prefix.len() + span.len() + suffix.len() < self.room;
        if fits {
            self.shown.push((span.clone(), self.text.len() + prefix.len()));
            self.text.extend([prefix, &self.content.text()[span], suffix, "\n"]);
        }
        fits
    }

    /// Where a span of the file is in the quotation, if one line shows all of it.
    fn locate(&self, span: &Range<usize>) -> Option<Range<usize>> {
        let (line, at) = self.shown.get(self.shown.partition_point(|(line, _)| line.end <= span.start))?;
        let inside = line.start <= span.start && span.end <= line.end;
        inside.then(|| at + (span.start - line.start)..at + (span.end - line.start))
    }
}

impl<'a> Report<'a> {
    pub fn new(classifier: &'a Arc<Classifier>) -> Self {
        Self {
            classifier,
            text: String::new(),
            is_error: false,
            label: Label::default(),
            sources: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub fn has_room_for(&self, line: &str) -> bool {
        line.len() < self.room()
    }

    pub fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    pub fn notice(&mut self, notice: impl Display) {
        self.text.push_str(&format!("[{notice}]\n"));
    }

    /// That a path is missing, or what kind of thing it is, tells of its folder too.
    pub fn fail(&mut self, place: &Place, fault: impl Display) {
        self.name(place);
        self.text.push_str(&format!("{} {fault}.\n", printable(place.path())));
        self.is_error = true;
    }

    pub fn fail_to_read(&mut self, place: &Place, fault: Fault) {
        self.unread(fault.hides_content());
        self.fail(place, fault);
    }

    pub fn raise(&mut self, label: &Label) {
        self.label.join(label);
    }

    /// The report names this place.
    pub fn name(&mut self, place: &Place) {
        self.label.add_source(&format!("folder:{}", place.grant.name), place.grant.class, false);
        self.label.join(&place.label_path(self.classifier));
        self.sources.extend_from_slice(&place.spellings);
    }

    /// The report tells what this place holds, if it is a folder. `/NAME/bids/**` matches `/NAME/bids/`.
    pub fn name_inside(&mut self, place: &Place) {
        let mut inside = place.clone();
        inside.spellings.iter_mut().for_each(|path| path.push('/'));
        self.name(&inside);
    }

    /// A name often says what the file is about, so it takes the label of the content too.
    pub fn name_file<'c>(&mut self, place: &Place, read: impl FnOnce() -> Result<Content<'c>, Fault>) {
        self.name(place);
        if !self.is_at_ceiling() {
            match read() {
                Ok(content) => self.stand_for(place, &content),
                Err(fault) => self.unread(fault.hides_content()),
            }
        }
    }

    /// The report tells something of this file, and quotes nothing of it.
    pub fn stand_for(&mut self, place: &Place, content: &Content) {
        self.quote(place, self.quotation(content));
    }

    /// Nothing can raise the label further, and nothing of this provenance is redacted or briefed.
    pub fn is_at_ceiling(&self) -> bool {
        self.label.provenance == Class::Restricted
    }

    /// The report stands for a file that it could not classify, or not all of.
    fn unread(&mut self, is_unread: bool) {
        if is_unread {
            self.label.add_source(UNREADABLE, Class::Restricted, false);
        }
    }

    pub fn quotation<'f>(&self, content: &'f Content<'f>) -> Quotation<'f> {
        Quotation { content, text: String::new(), room: self.room(), shown: Vec::new() }
    }

    /// Adds a quotation, even an empty one, under the label of its whole file. A finding stays a
    /// finding only if redaction would see and remove it here; any other becomes provenance.
    pub fn quote(&mut self, place: &Place, quotation: Quotation) {
        self.name(place);
        self.unread(quotation.content.document().is_some_and(|document| document.partly_unread));
        let findings = quotation.content.findings(self.classifier);
        self.label.join(&findings.elsewhere);
        let in_file = &findings.in_text;
        let in_quotation =
            if in_file.is_empty() { Vec::new() } else { self.classifier.findings(&quotation.text) };
        for finding in in_file {
            let removable = (quotation.locate(&finding.span))
                .is_some_and(|span| in_quotation.iter().any(|seen| covers(seen, finding, &span)));
            if removable {
                self.label.add_finding(&finding.cause, finding.class, finding.sealed);
            } else {
                self.label.add_source(&finding.cause, finding.class, finding.sealed);
            }
        }
        self.text.push_str(&quotation.text);
    }

    pub fn finish(mut self) -> ToolOutcome {
        self.text.pop();
        self.sources.sort_unstable();
        self.sources.dedup();
        ToolOutcome { text: self.text, is_error: self.is_error, label: self.label, sources: self.sources }
    }

    fn room(&self) -> usize {
        MAX_OUTPUT_BYTES.saturating_sub(self.text.len())
    }
}

fn covers(seen: &Finding, finding: &Finding, span: &Range<usize>) -> bool {
    seen.span.start <= span.start && span.end <= seen.span.end && seen.class >= finding.class
}

/// Keeps a file's name from passing for more lines of a result.
pub(crate) fn printable(path: &str) -> String {
    path.replace(char::is_control, "\u{fffd}")
}
