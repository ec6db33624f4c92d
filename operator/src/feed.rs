//! What the operator follows in the ledger: the health of substrates and MCP servers, and the runs of Run objects.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use aedile_ledger::{
    Error,
    api::{MAX_PAGE, ObjectId, RunView},
};
use tokio::time::sleep;

use crate::context::{Context, update};

const HEALTH_INTERVAL: Duration = Duration::from_secs(1);
const LONG_POLL: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Runs {
    pub link: Link,
    /// By the UID of their Run object.
    pub views: HashMap<String, Arc<RunView>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    CatchingUp,
    /// Every run that is unfinished or has an object is in `views`, or was and has been dealt with.
    Current,
    Down,
}

impl Runs {
    /// Keeps the newer of two views: a submission's reply can arrive after the feed has moved on.
    pub fn note(&mut self, view: RunView) {
        let Some(object) = &view.object else { return };
        if self.views.get(&object.uid).is_none_or(|known| known.revision < view.revision) {
            self.views.insert(object.uid.clone(), Arc::new(view));
        }
    }
}

pub async fn follow_health(context: Arc<Context>) {
    loop {
        let (health, servers) =
            context.ledger.fleet().await.ok().map(|fleet| (fleet.substrates, fleet.servers)).unzip();
        update(&context.health, health);
        update(&context.servers, servers.unwrap_or_default());
        sleep(HEALTH_INTERVAL).await;
    }
}

/// After a failure it catches up afresh, because the ledger may have come back with an older database.
pub async fn follow_runs(context: Arc<Context>) {
    loop {
        let Err(error) = follow(&context).await;
        if context.runs.borrow().link != Link::Down {
            tracing::warn!(%error, "the ledger does not answer");
            context.runs.send_replace(Runs { link: Link::Down, views: HashMap::new() });
        }
        sleep(RETRY).await;
    }
}

/// One long poll serves all runs.
async fn follow(context: &Context) -> Result<Infallible, Error> {
    let mut cursor = catch_up(context).await?;
    loop {
        let changes = context.ledger.changes(cursor, LONG_POLL).await?;
        cursor = changes.cursor;
        take_in(context, Link::Current, changes.runs);
    }
}

/// Reads only the runs that are unfinished or still have their object, however many the ledger has had.
/// Returns the cursor from which to follow.
async fn catch_up(context: &Context) -> Result<u64, Error> {
    let unfinished = context.ledger.unfinished().await?;
    if context.runs.borrow().link == Link::Down {
        tracing::info!("the ledger answers");
        context.reconnected.send_replace(());
    }
    let read: HashSet<_> = unfinished.runs.iter().filter_map(|view| Some(view.object.clone()?.uid)).collect();
    take_in(context, Link::CatchingUp, unfinished.runs);
    let mut objects = context.cluster.runs.all();
    objects.retain(|run| !read.contains(run.uid()));
    for page in objects.chunks(MAX_PAGE as usize) {
        let ids =
            page.iter().map(|run| ObjectId { namespace: run.namespace().into(), uid: run.uid().into() });
        take_in(context, Link::CatchingUp, context.ledger.runs_of(ids.collect()).await?);
    }
    take_in(context, Link::Current, Vec::new());
    Ok(unfinished.cursor)
}

fn take_in(context: &Context, link: Link, views: Vec<RunView>) {
    context.runs.send_if_modified(|runs| {
        let changed = std::mem::replace(&mut runs.link, link) != link || !views.is_empty();
        views.into_iter().for_each(|view| runs.note(view));
        changed
    });
}
