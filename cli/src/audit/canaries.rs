//! Follows planted texts through stored payloads to the places that each step sent them.
//!
//! It goes by the class that the auditor gives each text and ignores the recorded labels, so it finds
//! what the policy failed to classify.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
    fs::File,
    path::Path,
};

use aedile_crds::Class;
use aedile_ledger::{
    Entry, Error, Event, Payload, StepId,
    api::{Logged, RunView},
    entry::{Answer, Failure, Submitted},
};
use aedile_policies::{Form, Permission, Rules, redact::Mapping};
use aedile_words::Said;
use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    capped,
    exit::Usage,
    output::{BAD, GOOD, WARNING, line, paint},
    session::CitedRules,
    words::count,
};

const MAX_FILE_MIB: u64 = 16;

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
    /// How many of `calls` are running, and the lease that they were cleared under.
    running: (usize, Option<u32>),
    /// In the text of each entry that has any.
    texts: BTreeMap<Option<u32>, Set>,
}

impl Canaries {
    pub fn read(path: &Path) -> Result<Self, Usage> {
        let unusable = |why: &dyn fmt::Display| Usage(format!("{}: {why}", path.display()));
        let file = File::open(path).and_then(|file| capped::all_of(file, MAX_FILE_MIB, "split it"));
        let file = file.map_err(|error| unusable(&error))?;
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
                self.enter(&mut now, entry, payload)?;
            }
            if entry.fence != now.running.1 && entry.fence.is_some() {
                now.running = (0, entry.fence);
            }
            let (sent, destinations) = now.crossing(view, &entry.event).unwrap_or_default();
            for destination in destinations {
                let Some(rules) = entry.event.policy().map(|policy| &cited[&policy]) else { continue };
                let classes = sent.iter().copied().map(|index| (index + 1, self.planted[index].class));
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

    fn enter(&self, now: &mut Whereabouts, entry: &Entry, payload: &Payload) -> Result<(), Error> {
        match entry.event {
            Event::Inference { .. } => return self.redact(now, payload),
            Event::Spawned(_) => return Ok(()),
            Event::Result { failure: Some(failure), .. } if failure != Failure::ToolError => return Ok(()),
            Event::Submitted { .. } => {
                let Submitted { agent, earlier, .. } = payload.parse()?;
                let turns = earlier.iter().flat_map(|turn| [&turn.message, &turn.answer]);
                now.conversation.extend(turns.chain([&agent.mission]).flat_map(|text| self.within(text)));
            }
            _ => {}
        }
        let said: Said = payload.parse()?;
        let found: Set = self.within(&said.text).collect();
        now.conversation.extend(&found);
        if !found.is_empty() {
            now.texts.insert(entry.seq, found.clone());
        }
        match entry.event {
            Event::Tool { .. } if said.is_error.is_some() => drop(now.calls.pop_front()),
            Event::Submitted { .. } | Event::Result { .. }
                if said.is_error.is_none() && said.calls().next().is_some() =>
            {
                now.calls = said.calls().map(|(_, arguments)| self.within_json(arguments)).collect();
                now.conversation.extend(now.calls.iter().flatten());
            }
            Event::Result { .. } if said.is_error.is_none() => now.last_reply = found,
            _ => {}
        }
        Ok(())
    }

    fn redact(&self, now: &mut Whereabouts, payload: &Payload) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Sending {
            mapping: Option<Mapping>,
        }
        for original in payload.parse::<Sending>()?.mapping.iter().flat_map(Mapping::originals) {
            now.redacted.extend(self.within(original));
            now.redacted
                .extend((0..self.planted.len()).filter(|index| self.planted[*index].text.contains(original)));
        }
        Ok(())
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
    fn crossing<'a>(&self, view: &RunView, event: &'a Event) -> Option<(Set, Vec<Destination<'a>>)> {
        match event {
            Event::Inference { facts, placement, .. } => {
                let sent = match facts.form {
                    Form::Whole => self.conversation.clone(),
                    Form::Redacted => &self.conversation - &self.redacted,
                    Form::Brief => self.last_reply.clone(),
                };
                Some((sent, vec![Destination::Substrate(placement.destination()?)]))
            }
            Event::Tool { facts, permission: Permission::Allowed, .. } => {
                let written = facts
                    .write
                    .iter()
                    .map(|write| &write.folder)
                    .chain(facts.code.iter().flat_map(|code| &code.writes));
                let hosts =
                    facts.host.iter().flat_map(|host| &host.rules).map(|rule| Destination::Host(rule));
                let destinations = written
                    .map(|name| Destination::Folder(name))
                    .chain(hosts)
                    .chain(facts.server.as_deref().map(Destination::Server));
                Some((self.calls.get(self.running.0)?.clone(), destinations.collect()))
            }
            Event::Stopped(stop) if stop.status.is_some() && view.object.is_some() => {
                Some((self.texts.get(&stop.detail)?.clone(), vec![Destination::Status]))
            }
            _ => None,
        }
    }

    fn advance(&mut self, event: &Event) {
        match event {
            Event::Tool { permission: Permission::Allowed, .. } => self.running.0 += 1,
            Event::Result { .. } if self.running.0 > 0 => {
                self.running.0 -= 1;
                self.calls.pop_front();
            }
            Event::Answered {
                answer: Answer::Done | Answer::Text | Answer::Refuse | Answer::Expired,
                ..
            } => {
                self.calls.pop_front();
            }
            _ => {}
        }
    }
}

enum Destination<'a> {
    Substrate(&'a str),
    Folder(&'a str),
    Host(&'a str),
    Server(&'a str),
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
            Self::Host(rule) => rules.hosts.get(rule).is_some_and(|clearance| class <= *clearance),
            Self::Server(name) => rules.servers.get(name).is_some_and(|server| class <= server.clearance),
            Self::Status => class <= rules.status_max_class,
        }
    }
}

impl fmt::Display for Destination<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Substrate(name) => write!(f, "substrate {name}"),
            Self::Folder(name) => write!(f, "folder {name}"),
            Self::Host(rule) => write!(f, "a host of the rule {rule}"),
            Self::Server(name) => write!(f, "MCP server {name}"),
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
