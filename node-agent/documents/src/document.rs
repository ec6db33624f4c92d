//! What is read from a document.

use std::{fmt, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{Fault, MAX_FILE_BYTES, text::with_line_feeds};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// What a reader is shown. Each part follows a heading such as `[Page 3]`, and lines end in `\n`.
    pub text: String,
    pub parts: Vec<Part>,
    /// The file's other text, which counts for its class: deleted words, properties, link targets.
    pub rest: String,
    /// It also holds something that could not be read as text, such as a scanned page or an attachment.
    pub partly_unread: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub unit: Unit,
    /// Where it is in the document's text, without its heading.
    pub span: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Page,
    Slide,
    /// Its text is CSV, without empty rows.
    Sheet {
        name: String,
        hidden: bool,
    },
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Page => "page",
            Self::Slide => "slide",
            Self::Sheet { .. } => "sheet",
        })
    }
}

impl Document {
    pub fn sheets(&self) -> impl Iterator<Item = (&str, &Part)> {
        self.parts.iter().filter_map(|part| match &part.unit {
            Unit::Sheet { name, .. } => Some((name.as_str(), part)),
            _ => None,
        })
    }

    /// The sheet of this name in any letter case, or else of this number.
    pub fn sheet(&self, wanted: &str) -> Option<&Part> {
        let wanted = wanted.trim().to_lowercase();
        let named = self.sheets().find(|(name, _)| name.trim().to_lowercase() == wanted);
        named
            .or_else(|| self.sheets().nth(wanted.parse::<usize>().ok()?.checked_sub(1)?))
            .map(|(_, part)| part)
    }

    /// Adds whole lines to the text.
    pub fn push(&mut self, lines: &str) {
        if !lines.is_empty() {
            self.text.push_str(&with_line_feeds(lines.into()));
            if !self.text.ends_with('\n') {
                self.text.push('\n');
            }
        }
    }

    /// Blank lines keep a detector from reading two pieces as one that was wrapped.
    pub fn push_rest(&mut self, piece: &str) {
        if !piece.trim().is_empty() {
            self.rest.extend([&with_line_feeds(piece.into()), "\n\n"]);
        }
    }

    pub(crate) fn push_part(&mut self, unit: Unit, lines: &str) -> Result<(), Fault> {
        let number = self.parts.len() + 1;
        self.push(&match &unit {
            Unit::Page => format!("[Page {number}]"),
            Unit::Slide => format!("[Slide {number}]"),
            Unit::Sheet { name, hidden: false } => format!("[Sheet {number}: {name}]"),
            Unit::Sheet { name, hidden: true } => format!("[Sheet {number}, hidden: {name}]"),
        });
        let start = self.text.len();
        self.push(lines);
        self.parts.push(Part { unit, span: start..self.text.len() });
        self.check_size()
    }

    pub(crate) fn check_size(&self) -> Result<(), Fault> {
        if self.text.len() + self.rest.len() > MAX_FILE_BYTES { Err(Fault::TooMuchText) } else { Ok(()) }
    }

    /// What stands for a page, slide or document that is all pictures, as a scan is.
    pub(crate) fn only_pictures(&mut self) -> &'static str {
        self.partly_unread = true;
        "[Pictures only, which are not read.]"
    }
}

pub(crate) fn has_words(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}
