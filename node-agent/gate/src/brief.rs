//! A summary that a permitted substrate writes, so that a less trusted one can take the step.

use aedile_engine::{Message, ModelRequest};
use aedile_ledger::Reason;
use aedile_policies::{Form, Label, brief::longest_quote};

use crate::{
    Halt, Perimeter,
    inference::Candidate,
    material::{Piece, reworded, texts},
};

const LONGEST_QUOTE: usize = 15;
const MOST_TOKENS: u32 = 512;
const INSTRUCTIONS: &str = "Write a short brief for an outside assistant who will continue this work and may \
    not see the material. Say what the task is, what has been learnt so far and what remains to be done. \
    Use your own words and never quote. Leave out names, addresses, account numbers, keys and anything \
    else that identifies a person, an organisation or a matter.";

/// The request that asks for a brief of `whole`.
pub(crate) fn commission(whole: &ModelRequest) -> ModelRequest {
    ModelRequest {
        system: INSTRUCTIONS.to_owned(),
        messages: vec![Message::User(transcript(whole))],
        temperature: Some(0.0),
        max_tokens: Some(MOST_TOKENS),
        ..ModelRequest::default()
    }
}

/// The summary in place of the conversation, mission included, if it is fit to cross.
pub(crate) fn candidate(
    summary: &Piece,
    whole: &Candidate,
    tools: &Label,
    perimeter: &Perimeter,
) -> Result<Candidate, Halt> {
    let rule = perimeter.policy.rules.rule_for(whole.label.class());
    // The run's class can have risen since the brief was commissioned: the brief itself is scanned too.
    let class = rule.and_then(|(_, rule)| rule.brief_class).ok_or(Halt::held(Reason::BriefRejected))?;
    let mut label = Label::from_source("brief", class);
    label.join(summary.label());
    label.join(tools);

    let text = texts(&summary.message).concat();
    let sources = [transcript(&whole.request), bare(&whole.request)];
    let quotes = sources.iter().any(|source| longest_quote(source, &text) > LONGEST_QUOTE);
    if label.class() > class || label.sealed || whole.label.sealed || quotes || text.trim().is_empty() {
        return Err(Halt::held(Reason::BriefRejected));
    }
    Ok(Candidate::new(Form::Brief, reworded(&whole.request, String::new(), vec![Message::User(text)]), label))
}

fn transcript(request: &ModelRequest) -> String {
    format!("Mission: {}\n\n{}", request.system, aedile_engine::transcript(&request.messages, usize::MAX))
}

/// What tools showed and were given, without the line numbers and escapes that would break up a quote.
fn bare(request: &ModelRequest) -> String {
    let mut lines = Vec::new();
    for message in &request.messages {
        match message {
            Message::User(_) => {}
            Message::Tool { result, .. } => lines.extend(result.text.lines().map(unnumbered)),
            Message::Assistant { tool_calls, .. } => {
                let arguments = tool_calls.iter().filter_map(|call| call.arguments.as_object());
                lines.extend(arguments.flat_map(|fields| fields.values()).filter_map(|value| value.as_str()));
            }
        }
    }
    lines.join("\n")
}

/// A line that was read starts with `12: `, and one that was found with `PATH:12: ` or `PATH:12- `.
fn unnumbered(line: &str) -> &str {
    let ends_number = |three: &[u8]| matches!(three, [b'0'..=b'9', b':' | b'-', b' ']);
    line.as_bytes().windows(3).position(ends_number).map_or(line, |at| &line[at + 3..])
}
