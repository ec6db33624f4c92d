//! Follows planted texts through stored payloads to the places that each step sent them.
//!
//! It goes by the class that the auditor gives each text and ignores the recorded labels, so it finds
//! what the policy failed to classify.

use std::{
    collections::{BTreeSet, VecDeque},
    fmt,
    path::Path,
};

use aedile_crds::Class;
use aedile_ledger::{
    Error, Event, Payload, StepId,
    api::{Logged, RunView},
    entry::{Answer, Failure, Submitted},
};
use aedile_policies::{Form, Permission, Rules, redact::Mapping};
use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    exit::Usage,
    output::{BAD, GOOD, WARNING, line, paint},
    runs::logs::Said,
    session::CitedRules,
    words::count,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Canary {
    text: String,
    class: Class,
}

/// Positions in the file. The texts themselves are never printed.
type Set = BTreeSet<usize>;

pub struct Canaries {
    planted: Vec<Canary>,
    search: AhoCorasick,
    seen: Set,
    findings: Findings,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    planted: u64,
    /// Those that are in some payload. The others prove nothing.
    seen: u64,
    payloads_gone: u64,
    pub leaks: Vec<Leak>,
}

#[derive(Serialize)]
pub struct Leak {
    /// Its number in the file, from 1.
    canary: usize,
    class: Class,
    step: Option<StepId>,
    destination: String,
}

/// Which canaries are where, at one point of a run.
#[derive(Default)]
struct Whereabouts {
    conversation: Set,
    last_reply: Set,
    /// In the arguments of each tool call that is still to be made.
    calls: VecDeque<Set>,
    /// Those that a placeholder stands for, in whole or in part.
    redacted: Set,
    tool_in_flight: bool,
}

impl Canaries {
    pub fn read(path: &Path) -> Result<Self, Usage> {
        let unusable = |why: &dyn fmt::Display| Usage(format!("{}: {why}", path.display()));
        let file = std::fs::read(path).map_err(|error| unusable(&error))?;
        // The parser's own message would quote a canary.
        let planted: Vec<Canary> = serde_saphyr::from_slice(&file).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            unusable(&format_args!("line {line}: expected a list of {{text: TEXT, class: CLASS}}"))
        })?;
        if planted.is_empty() || planted.iter().any(|canary| canary.text.trim().is_empty()) {
            return Err(unusable(&"it needs at least one canary, and each needs a text"));
        }
        let texts = planted.iter().map(|canary| &canary.text);
        let search = AhoCorasick::builder().ascii_case_insensitive(true).build(texts);
        let search = search.map_err(|error| unusable(&error))?;
        Ok(Self { planted, search, seen: Set::new(), findings: Findings::default() })
    }

    pub fn findings(self) -> Findings {
        Findings { planted: self.planted.len() as u64, seen: self.seen.len() as u64, ..self.findings }
    }

    /// Takes in one run.
    pub fn trace(&mut self, view: &RunView, journal: &[Logged], cited: &CitedRules) -> Result<(), Error> {
        let mut now = Whereabouts::default();
        for Logged { entry, payload, .. } in journal {
            self.findings.payloads_gone += u64::from(entry.payload.is_some() && payload.is_none());
            if let Some(payload) = payload {
                self.enter(&mut now, &entry.event, payload)?;
            }
            if let Some((sent, destination)) = now.crossing(view, &entry.event)
                && let Some(rules) = entry.event.policy().map(|policy| &cited[&policy])
            {
                let classes = sent.into_iter().map(|index| (index + 1, self.planted[index].class));
                let leaks =
                    classes.filter(|(_, class)| !destination.takes(rules, *class)).map(|(canary, class)| {
                        Leak { canary, class, step: entry.step(), destination: destination.to_string() }
                    });
                self.findings.leaks.extend(leaks);
            }
            now.advance(&entry.event);
        }
        self.seen.extend(now.conversation);
        Ok(())
    }

    fn enter(&self, now: &mut Whereabouts, event: &Event, payload: &Payload) -> Result<(), Error> {
        match event {
            Event::Submitted { .. } => {
                let Submitted { text, agent, .. } = payload.parse()?;
                now.conversation.extend(self.within(&text).chain(self.within(&agent.mission)));
            }
            Event::Inference { .. } => now.redacted = self.redacted_by(payload)?,
            Event::Tool { .. } | Event::Result { failure: None | Some(Failure::ToolError), .. } => {
                let said: Said = payload.parse()?;
                let found: Set = self.within(&said.text).collect();
                now.conversation.extend(&found);
                if matches!(event, Event::Result { .. }) && !now.tool_in_flight {
                    now.calls =
                        said.tool_calls.iter().map(|call| self.within_json(&call.arguments)).collect();
                    now.conversation.extend(now.calls.iter().flatten());
                    now.last_reply = found;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn redacted_by(&self, payload: &Payload) -> Result<Set, Error> {
        #[derive(Deserialize)]
        struct Redaction {
            mapping: Mapping,
        }
        let mut redacted = Set::new();
        for original in payload.parse::<Redaction>()?.mapping.originals() {
            redacted.extend(self.within(original));
            redacted
                .extend((0..self.planted.len()).filter(|index| self.planted[*index].text.contains(original)));
        }
        Ok(redacted)
    }

    fn within(&self, text: &str) -> impl Iterator<Item = usize> {
        self.search.find_overlapping_iter(text).map(|found| found.pattern().as_usize())
    }

    fn within_json(&self, value: &Value) -> Set {
        match value {
            Value::String(text) => self.within(text).collect(),
            Value::Array(items) => items.iter().flat_map(|item| self.within_json(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(key, value)| self.within(key).chain(self.within_json(value)))
                .collect(),
            other => self.within(&other.to_string()).collect(),
        }
    }
}

impl Whereabouts {
    /// What this event lets cross, and to where.
    fn crossing<'a>(&self, view: &RunView, event: &'a Event) -> Option<(Set, Destination<'a>)> {
        match event {
            Event::Inference { facts, placement, .. } => {
                let sent = match facts.form {
                    Form::Whole => self.conversation.clone(),
                    Form::Redacted => &self.conversation - &self.redacted,
                    Form::Brief => self.last_reply.clone(),
                };
                Some((sent, Destination::Substrate(placement.destination()?)))
            }
            Event::Tool { facts, permission: Permission::Allowed, .. } => {
                Some((self.calls.front()?.clone(), Destination::Folder(&facts.write.as_ref()?.folder)))
            }
            Event::Stopped(stop) if stop.status.is_some() && view.object.is_some() => {
                Some((self.last_reply.clone(), Destination::Status))
            }
            _ => None,
        }
    }

    fn advance(&mut self, event: &Event) {
        let call_is_over = match event {
            Event::Tool { permission, .. } => *permission != Permission::Allowed,
            Event::Result { .. } => self.tool_in_flight,
            Event::Answered { answer, .. } => *answer == Answer::Done,
            _ => false,
        };
        if call_is_over {
            self.calls.pop_front();
        }
        self.tool_in_flight = matches!(event, Event::Tool { permission: Permission::Allowed, .. });
    }
}

enum Destination<'a> {
    Substrate(&'a str),
    Folder(&'a str),
    Status,
}

impl Destination<'_> {
    fn takes(&self, rules: &Rules, class: Class) -> bool {
        match *self {
            Self::Substrate(name) => {
                rules.substrates.get(name).is_some_and(|substrate| class <= substrate.max_class)
                    && rules
                        .rule_for(class)
                        .is_some_and(|(_, rule)| rule.allow.iter().any(|allowed| allowed == name))
            }
            Self::Folder(name) => rules.folders.get(name).is_some_and(|folder| class <= folder.clearance),
            Self::Status => class <= rules.status_max_class,
        }
    }
}

impl fmt::Display for Destination<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Substrate(name) => write!(f, "substrate {name}"),
            Self::Folder(name) => write!(f, "folder {name}"),
            Self::Status => f.write_str("the Run's status"),
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Leak { canary, class, step, destination } in &self.leaks {
            let step = step.map(|step| format!(" at {step}")).unwrap_or_default();
            writeln!(
                f,
                "{} canary {canary} ({class}) reached {}{step}",
                paint(BAD.bold(), "LEAK"),
                line(destination)
            )?;
        }
        let verdict = match (self.leaks.len() as u64, self.seen) {
            (0, 0) => paint(WARNING.bold(), "Nothing to check"),
            (0, _) => paint(GOOD.bold(), "No leak"),
            (leaks, _) => paint(BAD.bold(), count(leaks, "leak")),
        };
        write!(f, "{verdict}: the runs hold {} of {}", self.seen, count(self.planted, "canary"))?;
        match self.payloads_gone {
            0 => Ok(()),
            gone => write!(f, "; {} could not be checked, being gone", count(gone, "payload")),
        }
    }
}
