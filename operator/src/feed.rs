//! What the operator follows in the ledger: the health of substrates and MCP servers, and the runs of Run objects.

use std::{collections::HashMap, sync::Arc, time::Duration};

use aedile_ledger::api::RunView;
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
    /// Every run that the ledger has is in `views`, or was and has been dealt with.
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

/// One long poll serves all runs. After a failure it starts again from the beginning, because the
/// ledger may have come back with an older database.
pub async fn follow_runs(context: Arc<Context>) {
    let (mut link, mut cursor) = (Link::CatchingUp, 0);
    loop {
        let wait = if link == Link::Current { LONG_POLL } else { Duration::ZERO };
        match context.ledger.changes(cursor, wait).await {
            Ok(changes) => {
                if link == Link::Down {
                    tracing::info!("the ledger answers");
                    context.reconnected.send_replace(());
                }
                link = if link == Link::Current || changes.runs.is_empty() {
                    Link::Current
                } else {
                    Link::CatchingUp
                };
                cursor = changes.cursor;
                context.runs.send_if_modified(|runs| {
                    let changed = std::mem::replace(&mut runs.link, link) != link || !changes.runs.is_empty();
                    changes.runs.into_iter().for_each(|view| runs.note(view));
                    changed
                });
            }
            Err(error) => {
                if link != Link::Down {
                    tracing::warn!(%error, "the ledger does not answer");
                    context.runs.send_replace(Runs { link: Link::Down, views: HashMap::new() });
                }
                (link, cursor) = (Link::Down, 0);
                sleep(RETRY).await;
            }
        }
    }
}
