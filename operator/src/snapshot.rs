use std::{collections::BTreeMap, sync::Arc};

use crate::{
    catalog::Publication,
    cluster::Inventory,
    context::Context,
    pool::{self, Rollouts},
    reconcile::{Trigger, trigger},
    status::Outcome,
};

/// What status is computed from. Pools are judged against this very catalog and inventory, so a
/// pool never counts as rolled out merely because its controller has not caught up.
pub struct Snapshot {
    pub publication: Arc<Publication>,
    pub inventory: Inventory,
    /// The pools that are not rolled out, with the reason.
    pub obstacles: BTreeMap<String, Outcome>,
}

impl Snapshot {
    pub fn take(context: &Context) -> Option<Self> {
        let (publication, inventory) = (context.publication()?, context.cluster.inventory());
        let rollouts = Rollouts {
            pods: context.cluster.pods.all(),
            daemon_sets: context.cluster.daemon_sets.all(),
            rejections: context.rejections.borrow().clone(),
            downloads: context.downloads.borrow().clone(),
        };
        let obstacles =
            rollouts.obstacles(&pool::desired(&publication.compiled.catalog, &inventory, &context.config));
        Some(Self { publication, inventory, obstacles })
    }

    pub fn triggers(context: &Context) -> Vec<Trigger> {
        let cluster = &context.cluster;
        let mut triggers = cluster.inventory_triggers();
        triggers.extend([
            trigger(&context.publication),
            trigger(&context.rejections),
            trigger(&context.downloads),
        ]);
        triggers.extend([cluster.pods.changes(), cluster.daemon_sets.changes()]);
        triggers
    }

    pub fn pool_obstacle(&self, pool: &str) -> Option<&Outcome> {
        self.obstacles.get(pool)
    }
}
