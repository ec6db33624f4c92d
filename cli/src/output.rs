//! Everything that reaches the terminal: results on stdout, progress and errors on stderr.
//!
//! Colour is dropped where there is no terminal or `NO_COLOR` is set. Text that aedile did not write
//! itself goes through [`text`] or [`line`] first, so that it can be read but cannot act.

use std::{
    fmt::{Display, Write as _},
    io::{self, ErrorKind, Write},
};

use anstyle::{AnsiColor, Style};
use anyhow::Context;
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Prints a result and a newline. A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Shows a part of a result at once. Only for a terminal, where a failure has nobody to be told to.
pub fn piece(text: &str) {
    let mut stdout = anstream::stdout().lock();
    let _: io::Result<()> = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}

/// A note whose line the person completes.
pub fn begin_note(text: impl Display) {
    let _: io::Result<()> = write!(anstream::stderr().lock(), "{text}");
}

/// Prints progress or advice. If stderr is gone, there is nowhere left to complain.
pub fn note(text: impl Display) {
    let _: io::Result<()> = writeln!(anstream::stderr().lock(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format_args!("{} {text}", paint(WARNING.bold(), "warning:")));
}

pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    // JSON leaves DEL and the C1 controls as they are, and some terminals obey them.
    let mut safe = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => write!(safe, "\\u{:04x}", u32::from(character))?,
            _ => safe.push(character),
        }
    }
    print(safe)
}

/// Foreign text of any number of lines, with its control characters spelt out.
pub fn text(foreign: &str) -> String {
    escape(&foreign.replace("\r\n", "\n"), |c| c.is_control() && !matches!(c, '\n' | '\t'))
}

/// Foreign text within a line of ours, which it can neither break nor reorder.
pub fn line(foreign: &str) -> String {
    escape(foreign, |c| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
}

fn escape(foreign: &str, acts: impl Fn(char) -> bool) -> String {
    let mut safe = String::with_capacity(foreign.len());
    for character in foreign.chars() {
        if acts(character) { safe.extend(character.escape_default()) } else { safe.push(character) }
    }
    safe
}

/// Lines up rows of cells, which may be painted. The last cell of a row is never padded.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let width =
        |cell: &str| anstream::adapter::strip_str(cell).map(|part| part.chars().count()).sum::<usize>();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).map(|(cell, full)| format!("{cell}{:1$}", "", full - width(cell)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_keeps_its_layout_and_loses_its_controls() {
        assert_eq!(text("a\tb\r\nè\x1b[2J\rc\u{9b}"), "a\tb\nè\\u{1b}[2J\\rc\\u{9b}");
        assert_eq!(line("a\nb\u{202e}c"), "a\\nb\\u{202e}c");
    }

    #[test]
    fn colour_takes_no_room_in_a_column() {
        let table = columns(&[[paint(BAD, "ab"), "x".into()], ["abcd".into(), String::new()]]);
        assert_eq!(anstream::adapter::strip_str(&table).to_string(), "ab    x\nabcd");
    }
}
