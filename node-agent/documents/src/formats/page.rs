//! The text of one PDF page.
//!
//! A page has only pieces of text and their places. Most programs draw them in reading order. The
//! library's analysis of the layout serves the other pages; but it can take a change of font for a
//! column, and so cut an account number in two. The other orders are therefore classified as well.

use std::collections::HashSet;

use pdf_oxide::{PdfDocument, layout::TextSpan};

use crate::{Fault, fault::damaged};

/// A header, a footer and a few columns each start further up the page.
const MAX_RETURNS: usize = 4;
/// In font sizes: a gap that parts words, and one that parts cells.
const SPACE: f32 = 0.15;
const TAB: f32 = 2.0;

pub(super) struct Page {
    pub shown: String,
    /// The lines that read otherwise in another order.
    pub rest: String,
}

impl Page {
    /// Only the library shows what was typed into a form.
    pub fn read(pdf: &PdfDocument, number: usize, is_form: bool) -> Result<Self, Fault> {
        let spans = pdf.extract_spans(number).map_err(damaged)?;
        let mut order: Vec<_> = spans.iter().collect();
        order.sort_by_key(|span| span.sequence);
        let goes_up = |pair: &&[&TextSpan]| !in_line(pair[0], pair[1]) && pair[1].bbox.y > pair[0].bbox.y;
        let is_orderly =
            order.windows(2).filter(goes_up).count() <= MAX_RETURNS && spans.iter().all(is_plain);
        let drawn = text(order.chunk_by(|a, b| in_line(a, b)));

        order.sort_by(|a, b| b.bbox.y.total_cmp(&a.bbox.y));
        let mut rows: Vec<_> = order.chunk_by(|a, b| in_line(a, b)).map(<[_]>::to_vec).collect();
        rows.iter_mut().for_each(|row| row.sort_by(|a, b| a.bbox.x.total_cmp(&b.bbox.x)));
        let across = text(rows.iter().map(Vec::as_slice));

        let shown =
            if is_orderly && !is_form { drawn.clone() } else { pdf.extract_text(number).map_err(damaged)? };
        let letters = |line: &str| line.split_whitespace().collect::<String>();
        let mut rest = String::new();
        if drawn != shown || across != shown {
            let mut known: HashSet<_> = shown.lines().map(letters).collect();
            let new = drawn.lines().chain(across.lines()).filter(|line| known.insert(letters(line)));
            new.for_each(|line| rest.extend([line, "\n"]));
        }
        Ok(Self { shown, rest })
    }
}

/// Upright, and written from left to right.
fn is_plain(span: &TextSpan) -> bool {
    let right_to_left =
        |c| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    span.rotation_degrees == 0.0 && span.wmode == 0 && !span.text.contains(right_to_left)
}

fn in_line(a: &TextSpan, b: &TextSpan) -> bool {
    (a.bbox.y - b.bbox.y).abs() <= a.font_size.max(b.font_size) / 2.0
}

fn text<'a>(lines: impl Iterator<Item = &'a [&'a TextSpan]>) -> String {
    let mut text = String::new();
    for line in lines {
        for (index, span) in line.iter().enumerate() {
            let before = line[..index].last().map(|before| before.bbox.x + before.bbox.width);
            let gap = before.map_or(0.0, |end| (span.bbox.x - end) / span.font_size);
            if gap.abs() > TAB {
                text.push('\t');
            } else if gap > SPACE && !text.ends_with(' ') && !span.text.starts_with(' ') {
                text.push(' ');
            }
            text.push_str(&span.text);
        }
        text.truncate(text.trim_end().len());
        text.push('\n');
    }
    text
}
