//! The ledger's facts for a terminal: the words of [`aedile_words`], escaped and painted.

use aedile_crds::{Class, Phase};
use aedile_ledger::api::RunView;
pub use aedile_words::count;
use aedile_words::{Phrase, Tone};
use anstyle::{AnsiColor, Style};
use jiff::Timestamp;

use crate::output::{BAD, DIM, GOOD, WARNING, line, paint};

pub fn class(class: Class) -> String {
    let colour = match class {
        Class::Public => AnsiColor::Green,
        Class::Internal => AnsiColor::Cyan,
        Class::Confidential => AnsiColor::Yellow,
        Class::Restricted => AnsiColor::Magenta,
    };
    paint(colour.on_default(), class)
}

pub fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Good => GOOD,
        Tone::Warning => WARNING,
        Tone::Bad => BAD,
    }
}

pub fn phase(phase: Phase) -> String {
    paint(style(Tone::of(phase)).bold(), phase.name())
}

pub fn phrase(phrase: &Phrase) -> String {
    paint(style(phrase.tone), line(&phrase.to_string()))
}

pub fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    line(&aedile_words::list(names))
}

pub fn time(milliseconds: i64) -> String {
    Timestamp::from_millisecond(milliseconds)
        .map_or_else(|_| "an impossible time".into(), |time| format!("{time:.3}"))
}

/// The phase, why, the class and what was spent.
pub fn summary(view: &RunView) -> String {
    let why = view.reason.map(|reason| format!(": {}", reason.message())).unwrap_or_default();
    let mut spent = vec![count(view.steps, "model call")];
    let optional = [(view.tool_calls, "tool call"), (view.refusals, "refusal")];
    spent.extend(
        optional.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)),
    );
    format!(
        "{}{why} {}",
        phase(view.phase),
        paint(DIM, format_args!("({}; {})", view.class, spent.join(", ")))
    )
}
