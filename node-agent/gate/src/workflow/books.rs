//! The journal and the budget of a run whose work is all done by its children.

use std::time::Duration;

use aedile_crds::{Budget, Class, Definitions};
use aedile_ledger::{Entry, Event, Payload, Reason, Record, RunId, api::Children};
use aedile_policies::{Caps, Label};

use crate::{
    Child, Ending, Halt, Perimeter,
    journal::{Draft, Journal},
    payload::Note,
};

/// Past either, what awaits a commit is committed, so that no batch outgrows its limits.
const DEFERRED_BYTES: usize = 4 << 20;
const DEFERRED_ENTRIES: usize = 1024;

pub(super) struct Books {
    journal: Journal,
    /// As the Workflow states it.
    budget: Budget,
    is_exposed: bool,
    /// The entries and bytes that await the next commit.
    deferred: (usize, usize),
    /// Spent by the run and all under it, when the ledger last said.
    wall_clock_ms: u64,
}

/// What a workflow waits for, having done all that it can.
pub struct Awaited {
    pub children: Vec<RunId>,
    /// The time of its next timeout or retry.
    pub until: Option<i64>,
    /// How long it may go without looking again.
    pub patience: Duration,
}

impl Books {
    pub fn new(journal: Journal, definitions: &Definitions) -> Self {
        let (budget, is_exposed) =
            definitions.spec().map(|spec| (spec.budget, spec.exposed)).unwrap_or_default();
        Self { journal, budget, is_exposed, deferred: (0, 0), wall_clock_ms: 0 }
    }

    pub fn entry(&self, event: Event) -> Entry {
        self.journal.entry(event)
    }

    /// The `spawned` entry for `child`, which must be the next to be recorded.
    pub fn spawning(&self, key: String, mut child: Child, perimeter: &Perimeter) -> Result<Draft, Halt> {
        let caps = self.caps(perimeter);
        let left = Caps { tokens: caps.tokens, wall_clock_ms: self.time_left(perimeter), ..Caps::default() };
        child.narrow(left, &perimeter.policy.rules);
        self.journal.spawning(0, key, child, caps)
    }

    /// For entries that cite no policy. The ledger refuses those only if the run is no longer this
    /// node's, so the run can go on from one before it is committed.
    pub async fn record(&mut self, entry: Entry, payload: Option<Payload>) -> Result<(), Halt> {
        let record = Record::new(entry, payload)?;
        self.deferred = (self.deferred.0 + 1, self.deferred.1 + record.size());
        self.journal.defer(record);
        if self.deferred.0 >= DEFERRED_ENTRIES || self.deferred.1 >= DEFERRED_BYTES {
            self.flush().await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> Result<(), Halt> {
        self.deferred = (0, 0);
        Ok(self.journal.flush().await?)
    }

    pub async fn stop(&mut self, ending: Ending, class: Class) -> Result<(), Halt> {
        self.journal.stop(ending, class, None).await
    }

    /// Ends the run with its answer. `label` is that of all that the run has seen.
    pub async fn succeed(&mut self, text: String, label: &Label, perimeter: &Perimeter) -> Result<(), Halt> {
        let class = label.class().max(perimeter.classifier.label(&text).class());
        let stop = perimeter.success(class, Some(self.journal.next()), self.is_exposed);
        self.journal
            .write(vec![(Event::Stopped(stop), Some(Payload::new(&Note::new(text))?))])
            .await
            .map(drop)
    }

    /// The budget, within the policy's limits.
    pub fn caps(&self, perimeter: &Perimeter) -> Caps {
        Caps::from(self.budget).within(perimeter.policy.rules.limits.workflow)
    }

    /// Notes what has been spent. If a child failed because all of the shared budget has, says which part.
    pub fn exhausted(
        &mut self,
        Children { ended, spent, .. }: &Children,
        perimeter: &Perimeter,
    ) -> Option<Reason> {
        // A wait that was not put to the ledger says nothing.
        self.wall_clock_ms = self.wall_clock_ms.max(spent.wall_clock_ms);
        let caps = self.caps(perimeter);
        ended.iter().filter_map(|outcome| outcome.reason).find(|reason| match reason {
            Reason::BudgetSteps => caps.steps.is_some_and(|cap| spent.steps >= cap),
            Reason::BudgetToolCalls => caps.tool_calls.is_some_and(|cap| spent.tool_calls >= cap),
            Reason::BudgetWallClock => self.time_left(perimeter) == Some(0),
            _ => false,
        })
    }

    /// Commits what has been decided, unless the shared time is spent.
    pub async fn awaiting(
        &mut self,
        children: Vec<RunId>,
        until: Option<i64>,
        perimeter: &Perimeter,
    ) -> Result<Awaited, Halt> {
        if self.time_left(perimeter) == Some(0) {
            return Err(Halt::failed(Reason::BudgetWallClock));
        }
        self.flush().await?;
        let patience =
            until.map_or(Duration::MAX, |until| Duration::from_millis((until - now()).max(0).unsigned_abs()));
        Ok(Awaited { children, until, patience })
    }

    fn time_left(&self, perimeter: &Perimeter) -> Option<u64> {
        self.caps(perimeter).wall_clock_ms.map(|cap| cap.saturating_sub(self.wall_clock_ms))
    }
}

pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
