//! Asking the person at the terminal.

use std::io::{self, BufRead, IsTerminal, Read};

use aedile_ledger::{
    Reason,
    api::{Reply, Request},
    entry::{Answer, MAX_PAYLOAD_BYTES},
};
use tokio::sync::oneshot;

use super::{message_of, requests};
use crate::{
    output::{self, BOLD, paint},
    signals::Signals,
};

pub fn has_person() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The next line of standard input, or nothing at its end or after a signal.
pub async fn read_line(prompt: &str, signals: &mut Signals) -> anyhow::Result<Option<String>> {
    if has_person() {
        output::begin_note(paint(BOLD, prompt));
    }
    // A thread of its own, because the runtime would wait for a blocking task at exit.
    let (sender, typed) = oneshot::channel();
    std::thread::spawn(move || {
        let (mut input, mut line) = (io::stdin().lock().take(MAX_PAYLOAD_BYTES as u64 + 1), Vec::new());
        sender.send(input.read_until(b'\n', &mut line).map(|_| line))
    });
    let line = tokio::select! {
        line = typed => Some(message_of(line?)?).filter(|line| !line.is_empty()),
        _ = signals.next() => None,
    };
    if line.is_none() && has_person() {
        output::note("");
    }
    Ok(line.map(|line| line.trim().to_owned()))
}

/// Nothing, if the person leaves the request for later.
pub async fn ask(request: &Request, signals: &mut Signals) -> anyhow::Result<Option<Reply>> {
    output::note(requests::describe(request));
    let (prompt, words): (_, &[_]) = match (request.reason, request.family) {
        (Reason::Question, _) => ("Answer: ", &[]),
        (Reason::UnknownOutcome, _) => ("done or redo? ", &[("done", Answer::Done), ("redo", Answer::Redo)]),
        (_, None) => ("Approve? yes or no: ", &[("yes", Answer::Approve), ("no", Answer::Refuse)]),
        (_, Some(_)) => (
            "Approve? yes, always or no: ",
            &[("yes", Answer::Approve), ("always", Answer::Always), ("no", Answer::Refuse)],
        ),
    };
    while let Some(typed) = read_line(prompt, signals).await?.filter(|typed| !typed.is_empty()) {
        let reply = match words.iter().find(|(word, _)| word.starts_with(&typed.to_lowercase())) {
            Some((_, answer)) => Reply::from(*answer),
            None if words.is_empty() => Reply { text: Some(typed), ..Answer::Text.into() },
            None => continue,
        };
        return Ok(Some(Reply { request: Some(request.id), ..reply }));
    }
    Ok(None)
}
