//! A regular expression that is run over a whole file and matches within single lines.

use std::ops::Range;

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Capture, Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange};
use regex_syntax::hir::{Hir, HirKind, Repetition};

const MAX_PATTERN_BYTES: usize = 4096;

pub(super) struct LinePattern(Regex);

impl LinePattern {
    pub fn new(pattern: &str, case_insensitive: bool) -> Result<Self, String> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("pattern has at most {MAX_PATTERN_BYTES} bytes."));
        }
        let mut parser = ParserBuilder::new().multi_line(true).case_insensitive(case_insensitive).build();
        let parsed = parser.parse(pattern).map_err(|error| {
            format!(
                "pattern is a regular expression; put \\ before a character to mean it as it is.\n{error}"
            )
        })?;
        let compiled = Regex::builder().build_from_hir(&within_a_line(parsed)?);
        compiled.map(Self).map_err(|_| "pattern is too complex. Use smaller repetition counts.".into())
    }

    /// The first match at or after `start`.
    pub fn find(&self, file: &str, start: usize) -> Option<Range<usize>> {
        self.0.find(Input::new(file).range(start..)).map(|found| found.range())
    }
}

/// Takes the line feed out of every class. No match, and no attempt at one, then goes past the
/// end of its line, which keeps a search linear in the size of the file.
fn within_a_line(hir: Hir) -> Result<Hir, String> {
    let each = |parts: Vec<Hir>| parts.into_iter().map(within_a_line).collect::<Result<Vec<_>, _>>();
    Ok(match hir.into_kind() {
        HirKind::Empty => Hir::empty(),
        HirKind::Look(look) => Hir::look(look),
        HirKind::Literal(literal) if literal.0.contains(&b'\n') => {
            return Err("pattern matches within one line. Use context_lines to see its neighbours.".into());
        }
        HirKind::Literal(literal) => Hir::literal(literal.0),
        HirKind::Class(Class::Unicode(mut class)) => {
            class.difference(&ClassUnicode::new([ClassUnicodeRange::new('\n', '\n')]));
            Hir::class(Class::Unicode(class))
        }
        HirKind::Class(Class::Bytes(mut class)) => {
            class.difference(&ClassBytes::new([ClassBytesRange::new(b'\n', b'\n')]));
            Hir::class(Class::Bytes(class))
        }
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
            Hir::repetition(Repetition { min, max, greedy, sub: Box::new(within_a_line(*sub)?) })
        }
        HirKind::Capture(Capture { sub, .. }) => within_a_line(*sub)?,
        HirKind::Concat(parts) => Hir::concat(each(parts)?),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)?),
    })
}
