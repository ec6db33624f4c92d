//! Routes that put entries into words and sum them up, for the console.

use std::collections::{BTreeMap, btree_map::Entry};

use aedile_crds::{Class, Definitions, Planning};
use aedile_ledger::{
    AuditApi, Digest, Error, Event, Ledger, Payload, Reason, RunId, UserApi,
    api::{EntryFilter, Logged, RunView},
    entry::Submitted,
};
use aedile_policies::Rules;
use aedile_words::{
    Flow, Flows, Grounds, Phrase, Said, Teller, causes,
    graph::{self, Vertex},
};
use axum::{
    Json,
    extract::{Path, Query, State},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, logs::WHOLE_LOG, rights::right_to_entries};
use crate::server::{Reply, Shared, caller::User};

const MOMENTS: u32 = 100;
/// Of each moment's text.
const TEXT_BYTES: usize = 16 << 10;
const ENTRIES_IN_FLOWS: u64 = 10_000;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::get("/runs/{run}/story", story)
            .about(
                "tellRun",
                "A run's latest 100 entries in words, and its graph",
                "`get runs`, or with `payloads`, `get runs/log`",
            )
            .query::<StoryQuery>()
            .returns::<Story>(),
        Operation::get("/organisations/{org}/flows", flows)
            .about("getFlows", "What went where, by class, in a log's latest 10,000 entries", WHOLE_LOG)
            .returns::<Flowed>(),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct StoryQuery {
    payloads: bool,
    /// Only entries with a lower `seq`: the first of the previous page.
    before: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct Story {
    /// The run's `reason`, in words.
    reason: Option<&'static str>,
    moments: Vec<Moment>,
    /// The steps of a workflow, or with `payloads`, of the latest plan.
    graph: Vec<Vertex>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Moment {
    seq: u32,
    /// Milliseconds since 1970.
    time: i64,
    class: Option<Class>,
    #[serde(flatten)]
    phrase: Phrase,
    /// What gives it that class.
    raised_by: Vec<String>,
    #[serde(flatten)]
    grounds: Grounds,
    /// The run that it started, took in or gave up on.
    #[schemars(with = "Option<String>")]
    child: Option<RunId>,
    /// The first 16 KiB of what was said. Only with `payloads`.
    text: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Flowed {
    flows: Vec<Flow>,
    /// How many entries were looked at.
    entries: u64,
}

async fn story(
    user: User,
    State(context): Shared,
    Path(run): Path<RunId>,
    Query(StoryQuery { payloads, before }): Query<StoryQuery>,
) -> Reply<Json<Story>> {
    let (view, ledger) = (context.authorise(&user, right_to_entries(payloads), run).await?, &context.ledger);
    let end = before.map_or(view.entries, |before| before.min(view.entries));
    let start = end.saturating_sub(MOMENTS);
    let (mut teller, mut cited, mut moments) = (Teller::default(), Cited::default(), Vec::new());
    for Logged { entry, payload, .. } in ledger.entries_in(run, start..end, payloads).await? {
        let event = &entry.event;
        moments.push(Moment {
            seq: entry.seq.unwrap_or_default(),
            time: entry.time,
            class: event.class(),
            phrase: teller.tell(event).0,
            raised_by: event.label().map(causes).unwrap_or_default(),
            grounds: Grounds::of(event, cited.by(event, ledger).await?),
            child: match event {
                Event::Spawned(spawn) => Some(spawn.child),
                Event::Joined { child, .. } | Event::Abandoned { child } => Some(*child),
                _ => None,
            },
            text: payload.as_ref().and_then(excerpt),
        });
    }
    let graph = graph(ledger, &view, payloads).await?;
    Ok(Json(Story { reason: view.reason.map(Reason::message), moments, graph }))
}

fn excerpt(payload: &Payload) -> Option<String> {
    let said: Said = payload.parse().ok()?;
    let (text, calls) = said.shown();
    let text = (!text.is_empty()).then(|| text.to_owned());
    let mut text = text.into_iter().chain(calls).reduce(|text, call| text + "\n" + &call)?;
    if text.len() > TEXT_BYTES {
        text.truncate(text.floor_char_boundary(TEXT_BYTES));
        text.push_str("\n… `aedile logs` shows the rest");
    }
    Some(text)
}

/// A workflow's steps are stored beside the run's inputs, but are no material.
async fn graph(ledger: &Ledger, view: &RunView, payloads: bool) -> Result<Vec<Vertex>, Error> {
    let first = ledger.entries_in(view.run, 0..1, true).await?.pop();
    let submitted: Submitted = first.and_then(|first| first.payload?.parse().ok()).unwrap_or_default();
    if let Some(workflow) = submitted.workflow.as_ref().and_then(Definitions::spec) {
        return Ok(graph::of_workflow(workflow, view));
    }
    if !payloads || submitted.agent.planning == Planning::Never {
        return Ok(Vec::new());
    }
    let mut vertices = graph::of_plan(&ledger.entries_in(view.run, 0..view.entries, true).await?, view);
    for vertex in &mut vertices {
        if let Some(child) = vertex.run {
            vertex.follow(ledger.run(child, false).await?.phase);
        }
    }
    Ok(vertices)
}

async fn flows(user: User, State(context): Shared, Path(org): Path<String>) -> Reply<Json<Flowed>> {
    context.authorise_log(&user, &org).await?;
    let ledger = &context.ledger;
    let page = |from| ledger.page(&org, EntryFilter { from: Some(from), ..EntryFilter::default() });
    let size = page(u64::MAX).await?.size;
    let start = size.saturating_sub(ENTRIES_IN_FLOWS);
    let (mut flows, mut cited, mut next) = (Flows::default(), Cited::default(), start);
    while next < size {
        let found = page(next).await?;
        for Logged { entry, .. } in &found.entries {
            if let Some(rules) = cited.by(&entry.event, ledger).await? {
                flows.add(&entry.event, rules);
            }
        }
        // A recovery may have shortened the log meanwhile.
        next = if found.size < size { size } else { found.next };
    }
    Ok(Json(Flowed { flows: flows.into_vec(), entries: next - start }))
}

/// The rules that decisions cite, each read once.
#[derive(Default)]
struct Cited(BTreeMap<Digest, Event>);

impl Cited {
    async fn by(&mut self, event: &Event, ledger: &Ledger) -> Result<Option<&Rules>, Error> {
        let Some(digest) = event.policy() else { return Ok(None) };
        let policy = match self.0.entry(digest) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(ledger.policy(digest).await?.entry.event),
        };
        Ok(if let Event::Policy { rules, .. } = policy { rules.as_deref() } else { None })
    }
}
