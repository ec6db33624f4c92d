//! Keeps a model's reasoning out of its answer, where the server leaves it in the text.

const OPENS: &str = "<think>";
const CLOSES: &str = "</think>";

/// Where the answer begins in a text that is still arriving.
#[derive(Default)]
pub(super) struct Thought {
    /// How much of the text has been searched, or shown.
    seen: usize,
    answer: Option<usize>,
}

impl Thought {
    /// The part of the answer that is new in `text`.
    pub fn news<'a>(&mut self, text: &'a str) -> &'a str {
        let mut from = std::mem::replace(&mut self.seen, text.len());
        if self.answer.is_none() {
            let begun = text.trim_start();
            if begun.starts_with(OPENS) {
                let unsearched = text.floor_char_boundary(from.saturating_sub(CLOSES.len()));
                let Some(at) = text[unsearched..].find(CLOSES).map(|at| unsearched + at) else { return "" };
                let rest = text[at + CLOSES.len()..].trim_start();
                if rest.is_empty() {
                    self.seen = at;
                    return "";
                }
                from = text.len() - rest.len();
            } else if OPENS.starts_with(begun) {
                return "";
            } else {
                from = 0;
            }
            self.answer = Some(from);
        }
        &text[from..]
    }

    pub fn answer(&self, mut text: String) -> String {
        let start = match self.answer {
            // Some templates open the thought in the prompt, so that only its end is in the reply.
            Some(0) if !text.contains(OPENS) => text
                .split_once(&format!("\n{CLOSES}\n"))
                .map_or(0, |(_, rest)| text.len() - rest.trim_start().len()),
            Some(start) => start,
            None if text.trim_start().starts_with(OPENS) => text.len(),
            None => 0,
        };
        text.drain(..start);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is shown when `text` arrives a character at a time, and what is kept.
    fn streamed(text: &str) -> (String, String) {
        let mut thought = Thought::default();
        let ends = text.char_indices().map(|(at, letter)| at + letter.len_utf8());
        (ends.map(|end| thought.news(&text[..end])).collect(), thought.answer(text.to_owned()))
    }

    #[test]
    fn reasoning_is_neither_shown_nor_kept() {
        for (text, answer) in [
            ("\n<think>Hmm… 4 × 1,050?</think>\n\n4,200 €", "4,200 €"),
            ("<think>Cut off", ""),
            ("<think></think>", ""),
            ("<table> holds <think>this</think>", "<table> holds <think>this</think>"),
            ("Close it with </think>.", "Close it with </think>."),
        ] {
            assert_eq!(streamed(text), (answer.into(), answer.into()), "{text}");
        }
        assert_eq!(streamed("Hmm.\n</think>\n\n4,200").1, "4,200");
        assert_eq!(streamed("<").1, "<");
    }
}
