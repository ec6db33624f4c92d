//! Counts where model calls went.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use aedile_crds::{Class, Phase};
use aedile_ledger::{Event, RunId, api::Logged, entry::Call};
use aedile_policies::{Form, Health, Label, Permission, Placement, PlacementFacts, Rules, place};
use serde::Serialize;

use crate::{
    output::{self, BOLD, DIM, line, paint},
    session::CitedRules,
    words,
};

#[derive(Default)]
pub struct Placements {
    /// Every call that was sent, answered or not, by class, substrate and jurisdiction.
    sent: BTreeMap<(Class, String, String), u64>,
    counts: Counts,
    /// Of the runs that have not ended.
    courses: HashMap<RunId, Course>,
}

#[derive(Default)]
struct Course {
    /// Where the unreduced conversation would have gone.
    best_for_whole: Option<String>,
    /// Whether the call in flight went to the best.
    in_flight: Option<bool>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    runs: u64,
    /// Steps that a substrate answered, and those of them that the best one did.
    answered: u64,
    answered_by_best: u64,
    held: u64,
    queued: u64,
    redacted: u64,
    briefed: u64,
    tool_calls: u64,
    refusals: u64,
    /// Calls that were put to a person.
    asked: u64,
    gateway_calls: u64,
    /// Those of them that went nowhere.
    gateway_refusals: u64,
}

impl Placements {
    /// Runs may be mixed, as they are in a log, but the entries of each must come in order.
    pub fn add(&mut self, entries: &[Logged], cited: &CitedRules) {
        for Logged { entry, .. } in entries {
            match (&entry.event, entry.run) {
                (Event::Call(call), _) => self.add_call(call, &cited[&call.policy]),
                (Event::Submitted { .. }, Some(run)) => {
                    self.counts.runs += 1;
                    self.courses.insert(run, Course::default());
                }
                (Event::Stopped(stop), Some(run)) if stop.phase.is_finished() => {
                    drop(self.courses.remove(&run))
                }
                (event, Some(run)) => self.add_step(run, event, cited),
                (_, None) => {}
            }
        }
    }

    fn add_step(&mut self, run: RunId, event: &Event, cited: &CitedRules) {
        let Some(Course { best_for_whole, in_flight }) = self.courses.get_mut(&run) else { return };
        let (counts, went_to_best) = (&mut self.counts, in_flight.take());
        match event {
            Event::Inference { policy, label, facts, placement } => {
                let rules = &cited[policy];
                let best = best_if_all_healthy(rules, label, facts);
                if facts.form == Form::Whole {
                    best_for_whole.clone_from(&best);
                }
                if let Some(substrate) = placement.destination() {
                    *self.sent.entry(row(rules, label, substrate)).or_default() += 1;
                }
                match placement {
                    Placement::Placed(to) => {
                        *in_flight = Some(best_for_whole.as_ref().or(best.as_ref()) == Some(to))
                    }
                    Placement::Redact => counts.redacted += 1,
                    Placement::Brief(_) => counts.briefed += 1,
                    Placement::Hold(_) | Placement::Queue(_) => {}
                }
            }
            Event::Result { failure: None, .. } => {
                counts.answered += u64::from(went_to_best.is_some());
                counts.answered_by_best += u64::from(went_to_best == Some(true));
            }
            // Counted here, because an invalid policy holds a run without any placement.
            Event::Stopped(stop) if stop.phase == Phase::Held => counts.held += 1,
            Event::Stopped(stop) if stop.phase == Phase::Queued => counts.queued += 1,
            Event::Tool { permission: Permission::Allowed, .. } => counts.tool_calls += 1,
            Event::Tool { permission: Permission::Ask, .. } => counts.asked += 1,
            Event::Tool { .. } => counts.refusals += 1,
            _ => {}
        }
    }

    fn add_call(&mut self, call: &Call, rules: &Rules) {
        self.counts.gateway_calls += 1;
        match &call.placement {
            Placement::Placed(substrate) => {
                *self.sent.entry(row(rules, &call.label, substrate)).or_default() += 1
            }
            _ => self.counts.gateway_refusals += 1,
        }
    }

    pub fn summary(&self) -> Summary<'_> {
        let counts = &self.counts;
        let share = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        let rows = self.sent.iter().map(|((class, substrate, jurisdiction), steps)| Row {
            class: *class,
            substrate,
            jurisdiction,
            steps: *steps,
        });
        Summary {
            counts,
            placements: rows.collect(),
            hold_rate: share(counts.held, counts.steps()),
            placement_efficiency: share(counts.answered_by_best, counts.answered),
        }
    }
}

impl Counts {
    fn steps(&self) -> u64 {
        self.answered + self.held + self.queued
    }
}

fn row(rules: &Rules, label: &Label, substrate: &str) -> (Class, String, String) {
    let jurisdiction = rules.substrates.get(substrate).map(|facts| facts.jurisdiction.clone());
    (label.class(), substrate.to_owned(), jurisdiction.unwrap_or_default())
}

/// Nobody measured the latency of a substrate that was down, so it counts as the slowest.
fn best_if_all_healthy(rules: &Rules, label: &Label, facts: &PlacementFacts) -> Option<String> {
    let health = rules.substrates.keys().map(|name| match facts.health.get(name) {
        Some(&up @ (Health::Up(_) | Health::WithoutTools(_))) => (name.clone(), up),
        _ => (name.clone(), Health::Up(u32::MAX)),
    });
    match place(rules, label, &PlacementFacts { health: health.collect(), ..facts.clone() }) {
        Placement::Placed(substrate) => Some(substrate),
        _ => None,
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    #[serde(flatten)]
    counts: &'a Counts,
    placements: Vec<Row<'a>>,
    hold_rate: Option<f64>,
    placement_efficiency: Option<f64>,
}

#[derive(Serialize)]
struct Row<'a> {
    class: Class,
    substrate: &'a str,
    jurisdiction: &'a str,
    steps: u64,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.placements.is_empty() {
            let mut rows =
                vec![["CLASS", "SUBSTRATE", "JURISDICTION", "CALLS"].map(|heading| paint(BOLD, heading))];
            rows.extend(self.placements.iter().map(|row| {
                [words::class(row.class), line(row.substrate), line(row.jurisdiction), row.steps.to_string()]
            }));
            writeln!(f, "{}\n", output::columns(&rows))?;
        }
        let percent =
            |share: Option<f64>| share.map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share));
        let Counts {
            runs,
            answered,
            answered_by_best,
            held,
            queued,
            redacted,
            briefed,
            tool_calls,
            refusals,
            asked,
            gateway_calls,
            gateway_refusals,
        } = self.counts;
        let steps = self.counts.steps();
        let rows = [
            ("Runs", runs.to_string(), String::new()),
            ("Steps", steps.to_string(), format!("{answered} answered, {held} held, {queued} queued")),
            ("Reduced", (redacted + briefed).to_string(), format!("{redacted} redacted, {briefed} briefed")),
            (
                "Tool calls",
                (tool_calls + refusals).to_string(),
                format!("{refusals} refused, {asked} put to a person"),
            ),
            ("Gateway calls", gateway_calls.to_string(), format!("{gateway_refusals} not placed")),
            ("Hold rate", percent(self.hold_rate), format!("{held} of {steps}")),
            (
                "Placement efficiency",
                percent(self.placement_efficiency),
                format!("{answered_by_best} of {answered} on the best permitted substrate"),
            ),
        ];
        let note = |note: String| if note.is_empty() { note } else { paint(DIM, note) };
        f.write_str(&output::columns(&rows.map(|(name, figure, more)| [name.to_owned(), figure, note(more)])))
    }
}
