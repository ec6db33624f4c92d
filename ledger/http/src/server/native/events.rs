//! A run as server-sent events. They are read from the log, so any replica can continue any stream.
//! Only the live text comes from memory.

use std::{future::ready, sync::Arc, time::Duration};

use aedile_ledger::{
    Error, RunId, UserApi,
    api::{MAX_WAIT, RunView},
};
use axum::{
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{
    StreamExt,
    stream::{self, PollNext},
};

use super::{
    Operation,
    rights::{right_to_entries, without_material},
};
use crate::{
    server::{Context, Reply, Shared, caller::User},
    wire::{EventsQuery, Refused, TEXT_EVENT},
};

const LAST_EVENT_ID: &str = "Last-Event-ID";
/// The caller then connects again, and so shows its credential again.
const STREAM_LIFE: Duration = Duration::from_mins(5);

type Events = Vec<Result<Event, axum::Error>>;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/runs/{run}/events", events)
            .about(
                "followRun",
                "Events `entry` (a Logged, with its `seq` as id), `run` (a Run), `refusal` (a Refusal), \
                 and with `payloads`, `text`: a piece of an answer, with its `step` and `offset`",
                "`get runs`, or with `payloads`, `get runs/log`",
            )
            .query::<EventsQuery>()
            .header(LAST_EVENT_ID, "Go on after the entry with this `seq`.")
            .streams("text/event-stream")
            .or_no_content("The run has ended, and has no later entry."),
    ]
}

async fn events(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(EventsQuery { payloads, no_entries }): Query<EventsQuery>,
    headers: HeaderMap,
) -> Reply<Response> {
    let view = context.authorise(&user, right_to_entries(payloads), run).await?;
    let next = first_wanted(&headers, &view)?;
    if view.phase.is_finished() && next == view.entries {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let over = tokio::time::timeout(STREAM_LIFE, context.shutdown.clone().cancelled_owned());
    let live = if payloads { context.ledger.live(run).await? } else { stream::pending().boxed() };
    let texts = live.map(|piece| Some(Event::default().event(TEXT_EVENT).json_data(piece)));
    let follower = Follower { context, user, run, payloads, no_entries, next, seen: None };
    let changes = stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        Some(match follower.next_change().await {
            Ok((events, ended)) => (events, (!ended).then_some(follower)),
            Err(error) => (vec![Event::default().event("refusal").json_data(Refused::from(error))], None),
        })
    });
    // `None` marks the end of the run. Text goes first, so that it comes before the entry that records it.
    let changes = changes.flat_map(stream::iter).map(Some).chain(stream::iter([None]));
    let both = stream::select_with_strategy(texts, changes, |(): &mut ()| PollNext::Left);
    let events = both.scan((), |(), event| ready(event)).take_until(over);
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

fn first_wanted(headers: &HeaderMap, run: &RunView) -> Result<u32, Error> {
    let Some(last) = headers.get(LAST_EVENT_ID) else { return Ok(0) };
    let last =
        last.to_str().ok().and_then(|last| last.parse::<u32>().ok()).filter(|last| *last < run.entries);
    last.map(|last| last + 1).ok_or_else(|| {
        Error::Invalid(format!("{LAST_EVENT_ID} must be the number of one of the run's entries"))
    })
}

struct Follower {
    context: Arc<Context>,
    user: User,
    run: RunId,
    payloads: bool,
    no_entries: bool,
    next: u32,
    /// The revision that was last sent.
    seen: Option<u64>,
}

impl Follower {
    /// The new entries and then the run, and whether it has ended. Nothing, if it stays as it is for long.
    async fn next_change(&mut self) -> Result<(Events, bool), Error> {
        let ledger = &self.context.ledger;
        let view = match self.seen {
            Some(seen) => ledger.wait(self.run, seen, MAX_WAIT, self.payloads).await?,
            None => ledger.run(self.run, self.payloads).await?,
        };
        self.user.require(right_to_entries(self.payloads), Some(&view.namespace)).await?;
        if self.seen.replace(view.revision) == Some(view.revision) {
            return Ok((Vec::new(), false));
        }
        let entries = if self.no_entries {
            Vec::new()
        } else {
            ledger.entries(self.run, self.next, self.payloads).await?
        };
        let mut events: Events = (self.next..view.entries)
            .zip(entries)
            .map(|(seq, logged)| Event::default().event("entry").id(seq.to_string()).json_data(logged))
            .collect();
        let ended = view.phase.is_finished();
        self.next = view.entries;
        events.push(Event::default().event("run").json_data(if self.payloads {
            view
        } else {
            without_material(view)
        }));
        Ok((events, ended))
    }
}
