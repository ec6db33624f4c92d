//! Keeps a model's reasoning out of its answer, where the server leaves it in the text.

const OPENS: &str = "<think>";
const CLOSES: &str = "</think>";

/// Where the answer begins in a text that is still arriving.
#[derive(Default)]
pub(super) struct Thought {
    /// How much of the text has been passed over, or shown. It is not looked at again.
    seen: usize,
    stage: Stage,
}

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Opening,
    Thinking,
    Closed,
    /// With where it starts.
    Answer(usize),
}

impl Thought {
    /// The part of the answer that is new in `text`.
    pub fn news<'a>(&mut self, text: &'a str) -> &'a str {
        loop {
            let rest = &text[self.seen..];
            match self.stage {
                Stage::Opening | Stage::Closed => {
                    let begun = rest.trim_start();
                    self.seen = text.len() - begun.len();
                    match self.stage {
                        _ if begun.is_empty() => return "",
                        Stage::Closed => self.stage = Stage::Answer(self.seen),
                        _ if begun.starts_with(OPENS) => self.stage = Stage::Thinking,
                        _ if OPENS.starts_with(begun) => return "",
                        _ => (self.seen, self.stage) = (0, Stage::Answer(0)),
                    }
                }
                Stage::Thinking => {
                    let Some(at) = rest.find(CLOSES) else {
                        self.seen += rest.floor_char_boundary(rest.len().saturating_sub(CLOSES.len()));
                        return "";
                    };
                    (self.seen, self.stage) = (self.seen + at + CLOSES.len(), Stage::Closed);
                }
                Stage::Answer(_) => {
                    self.seen = text.len();
                    return rest;
                }
            }
        }
    }

    pub fn answer(&self, mut text: String) -> String {
        let start = match self.stage {
            // Some templates open the thought in the prompt, so that only its end is in the reply.
            Stage::Answer(0) if !text.contains(OPENS) => text
                .split_once(&format!("\n{CLOSES}\n"))
                .map_or(0, |(_, rest)| text.len() - rest.trim_start().len()),
            Stage::Answer(start) => start,
            Stage::Thinking | Stage::Closed => text.len(),
            Stage::Opening => 0,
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

    /// Looking at all of it again for each piece would take many minutes.
    #[test]
    fn white_space_is_passed_over_once() {
        let blank = " ".repeat(1 << 18);
        assert_eq!(streamed(&format!("{blank}<think></think>{blank}No")), ("No".into(), "No".into()));
    }
}
