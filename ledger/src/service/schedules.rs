//! Starting workflows at their times, each time once.
//!
//! A time is submitted under a key of its own, and only then is the schedule's cursor moved. So a crash in
//! between, a second replica or a clock that is set back can only repeat a submission, which starts nothing.

use std::convert::Infallible;
use std::time::Duration;

use aedile_crds::{Missed, Overlap, Schedule, Target};
use aedile_workflows::schedule_inputs;
use jiff::Timestamp;

use super::Ledger;
use crate::api::Submission;
use crate::store::catalog;
use crate::store::schedules::{self, Cursor};
use crate::{Error, RunId, UserApi};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A time that is noticed later than this was missed.
const ON_TIME_MS: i64 = 60_000;
/// A cursor further ahead than this was written by a clock that was wrong, and would silence the schedule.
const WRONG_CLOCK_MS: i64 = 3_600_000;

/// The schedules of one version of the catalog.
#[derive(Default)]
pub struct Timetable {
    version: Option<u64>,
    lines: Vec<Line>,
}

struct Line {
    namespace: String,
    workflow: String,
    schedule: Schedule,
    /// From when it was last looked at until its next time, it needs no look.
    quiet: std::ops::Range<Timestamp>,
}

impl Ledger {
    /// Follows the catalog's schedules for as long as it is polled.
    pub async fn keep_schedules(&self) -> Infallible {
        let mut timetable = Timetable::default();
        loop {
            if let Err(error) = self.fire_schedules(&mut timetable, Timestamp::now()).await {
                tracing::warn!(%error, "not every schedule was followed; trying again");
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Starts what is due at `now`.
    pub async fn fire_schedules(&self, timetable: &mut Timetable, now: Timestamp) -> Result<(), Error> {
        self.refresh(timetable).await?;
        let mut outcome = Ok(());
        for line in timetable.lines.iter_mut().filter(|line| !line.quiet.contains(&now)) {
            match self.catch_up(line, now).await {
                Ok(()) => line.quiet = now..line.schedule.next(now).unwrap_or(Timestamp::MAX),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn refresh(&self, timetable: &mut Timetable) -> Result<(), Error> {
        let mut db = self.shared.store.reader().await?;
        let version = Some(catalog::version(&mut db).await?);
        if version == timetable.version {
            return Ok(());
        }
        let line = |(namespace, workflow, schedule)| Line {
            namespace,
            workflow,
            schedule,
            quiet: Timestamp::MIN..Timestamp::MIN,
        };
        let mut gone = schedules::followed(&mut db).await?;
        let lines: Vec<_> = schedules::all(&mut db).await?.into_iter().map(line).collect();
        drop(db);
        gone.retain(|(namespace, workflow)| {
            !lines.iter().any(|line| (&line.namespace, &line.workflow) == (namespace, workflow))
        });
        for (namespace, workflow) in gone {
            self.write(Vec::new(), |tx| {
                Box::pin(async move { schedules::remove(&mut tx.db, &namespace, &workflow).await })
            })
            .await?;
        }
        *timetable = Timetable { version, lines };
        Ok(())
    }

    async fn catch_up(&self, line: &Line, now: Timestamp) -> Result<(), Error> {
        let Line { namespace, workflow, schedule, .. } = line;
        let stored = schedules::cursor(&mut self.shared.store.reader().await?, namespace, workflow).await?;
        let print = serde_json::json!([schedule.cron, schedule.time_zone, schedule.suspend]).to_string();
        let mut cursor = stored.clone().unwrap_or_default();
        if cursor.print != print || cursor.seen > now.as_millisecond() + WRONG_CLOCK_MS {
            (cursor.print, cursor.seen) = (print, now.as_millisecond());
        } else {
            let times =
                std::iter::successors(schedule.next(time_of(cursor.seen)), |time| schedule.next(*time));
            let Some(time) = times.take_while(|time| *time <= now && !schedule.suspend).last() else {
                return Ok(());
            };
            cursor.seen = time.as_millisecond();
            let wanted = schedule.missed == Missed::Latest || now.as_millisecond() - cursor.seen < ON_TIME_MS;
            if wanted && let Some(run) = self.fire(line, time, &cursor).await? {
                (cursor.previous, cursor.run) = (Some(cursor.seen), Some(run));
            }
        }
        let (namespace, workflow) = (namespace.clone(), workflow.clone());
        self.write(Vec::new(), |tx| {
            Box::pin(async move {
                // Otherwise another replica has dealt with it.
                if schedules::cursor(&mut tx.db, &namespace, &workflow).await? == stored {
                    schedules::save(&mut tx.db, &namespace, &workflow, &cursor).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// The run of `time`, unless it is left out.
    async fn fire(&self, line: &Line, time: Timestamp, cursor: &Cursor) -> Result<Option<RunId>, Error> {
        let Line { namespace, workflow, schedule, .. } = line;
        let by = format!("schedule/{workflow}");
        let left_out = |why: &str| {
            tracing::warn!(namespace, workflow, %time, why, "a scheduled time started no run");
            Ok(None)
        };
        let unfinished = match cursor.run {
            Some(run) if !self.load_run(run).await?.phase().is_finished() => Some(run),
            _ => None,
        };
        if unfinished.is_some() && schedule.overlap == Overlap::Skip {
            return left_out("the previous run has not ended");
        }
        let previous = cursor.previous.map(|previous| time_of(previous).to_string());
        let Ok(inputs) = schedule_inputs(schedule, &time.to_string(), previous.as_deref()) else {
            return left_out("an expression in schedule.inputs failed");
        };
        let submission = Submission {
            namespace: namespace.clone(),
            agent: Target::Workflow(workflow).to_string(),
            message: inputs.to_string(),
            key: Some(time.to_string()),
            by: by.clone(),
            ..Submission::default()
        };
        let run = match self.accept(submission).await {
            Ok(view) => view.run,
            Err(Error::KeyReused(run)) => run,
            Err(error @ (Error::Invalid(_) | Error::TooLarge { .. } | Error::UnknownAgent { .. })) => {
                return left_out(&error.to_string());
            }
            Err(error) => return Err(error),
        };
        if let Some(previous) = unfinished.filter(|previous| *previous != run) {
            // A time that comes again, after the clock was set back, must not displace a later one's run.
            if self.load_run(run).await?.phase().is_finished() {
                return Ok(None);
            }
            if schedule.overlap == Overlap::Replace {
                self.cancel(previous, &by).await?;
            }
        }
        Ok(Some(run))
    }
}

fn time_of(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}
