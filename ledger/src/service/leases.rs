//! A node's life: enrolment, heartbeats and leaving. One lease covers all the runs that a node holds.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use aedile_policies::catalog::model_pool;

use super::transaction::Transaction;
use super::{Ledger, Shared, lock, now};
use crate::api::{Endpoint, Enrolment, Fleet, Health, Heartbeat, HeartbeatReply, Lease, NodeView};
use crate::run::Run;
use crate::store::nodes::{self, Node};
use crate::store::{notices, runs};
use crate::{Error, PublicKey};

/// How long a dead node that holds no run is still listed.
const REMEMBERED: Duration = Duration::from_secs(3600);
const NOTICES_AT_ONCE: u32 = 256;
pub(super) const MAX_NAME_BYTES: usize = 1024;

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Shared {
    /// A lease that ended by this time has lapsed. Nodes cannot renew while the ledger or its database is down,
    /// so none lapses until both have been up for one lease.
    pub(super) fn lapse_time(&self, now: i64) -> i64 {
        if lock(&self.up_since).elapsed() < self.config.lease { i64::MIN } else { now }
    }

    pub(super) fn restart_grace(&self) {
        *lock(&self.up_since) = Instant::now();
    }
}

impl Ledger {
    /// Admits a node that the caller has authenticated. Enrolling it again renews its lease and address.
    pub async fn enrol(&self, enrolment: Enrolment) -> Result<(), Error> {
        for name in
            [&enrolment.node, &enrolment.pool, &enrolment.identity].into_iter().chain(&enrolment.address)
        {
            Error::check_size("a name in an enrolment", name.len(), MAX_NAME_BYTES)?;
        }
        self.write(Vec::new(), |transaction| Box::pin(transaction.enrol(enrolment))).await
    }

    pub(super) async fn read_fleet(&self) -> Result<Fleet, Error> {
        let rank = |health: &Health| match health {
            Health::Ready => 2,
            Health::Loading => 1,
            Health::Down { .. } => 0,
        };
        let lapse_time = self.shared.lapse_time(now());
        let mut fleet = Fleet::default();
        for Node { enrolment, expires, health, servers, .. } in
            nodes::all(&mut self.shared.store.reader().await?).await?
        {
            let live = expires > lapse_time;
            for (substrate, health) in health.iter().filter(|_| live) {
                if fleet.substrates.get(substrate).is_none_or(|best| rank(best) < rank(health)) {
                    fleet.substrates.insert(substrate.clone(), health.clone());
                }
            }
            for (server, tools) in servers.into_iter().filter(|_| live) {
                if fleet.servers.get(&server).is_none_or(Result::is_err) {
                    fleet.servers.insert(server, tools);
                }
            }
            fleet.nodes.push(NodeView { enrolment, live, health });
        }
        Ok(fleet)
    }
}

impl Transaction {
    async fn enrol(&mut self, enrolment: Enrolment) -> Result<(), Error> {
        let node = match nodes::load(&mut self.db, enrolment.key).await? {
            None => {
                let (health, servers, logs) = Default::default();
                Node { enrolment, expires: 0, health, servers, logs }
            }
            Some(known)
                if (&known.enrolment.pool, &known.enrolment.identity)
                    == (&enrolment.pool, &enrolment.identity) =>
            {
                Node { enrolment, ..known }
            }
            Some(_) => {
                return Err(Error::Invalid("this key is enrolled for another pool or identity".into()));
            }
        };
        self.renew(node).await?;
        self.flush().await?;
        self.known.nodes.clear();
        nodes::prune(&mut self.db, self.now - milliseconds(REMEMBERED)).await
    }

    /// Hand it back to [`save_node`](Self::save_node), or unchanged to [`keep_node`](Self::keep_node).
    pub(super) async fn node(&mut self, key: PublicKey) -> Result<Node, Error> {
        match self.known.nodes.remove(&key) {
            Some(node) => Ok(node),
            None => nodes::load(&mut self.db, key).await?.ok_or(Error::UnknownNode),
        }
    }

    pub(super) fn keep_node(&mut self, node: Node) {
        self.known.nodes.insert(node.enrolment.key, node);
    }

    pub(super) async fn save_node(&mut self, node: Node) -> Result<(), Error> {
        nodes::save(&mut self.db, &node).await.map(|()| self.keep_node(node))
    }

    /// Whether most of its lease is still ahead.
    pub(super) fn is_fresh(&self, node: &Node) -> bool {
        node.expires.saturating_sub(self.now) > milliseconds(self.shared.config.lease / 10 * 9)
    }

    pub(super) async fn renew(&mut self, mut node: Node) -> Result<(), Error> {
        node.expires = self.now.saturating_add(milliseconds(self.shared.config.lease));
        self.save_node(node).await
    }

    /// The node's leases. It has shown that it lives, so those that had lapsed but were not taken are safe again.
    pub(super) async fn keep_runs(&mut self, key: PublicKey) -> Result<HashSet<Lease>, Error> {
        self.flush().await?;
        let held = runs::held_by(&mut self.db, key).await?;
        let lapsed = held.iter().filter(|(_, claimable)| *claimable).map(|(lease, _)| lease.run).collect();
        self.update(lapsed, |run| run.claimable = false).await?;
        Ok(held.into_iter().map(|(lease, _)| lease).collect())
    }

    pub(super) async fn heartbeat(
        &mut self,
        key: PublicKey,
        beat: Heartbeat,
    ) -> Result<HeartbeatReply, Error> {
        let node = self.node(key).await?;
        let held = self.keep_runs(key).await?;
        for substrate in ready(&beat.health) {
            let parked = runs::awaiting_substrate(&mut self.db, substrate, &node.enrolment.pool).await?;
            self.update(parked, |run| run.claimable = true).await?;
        }
        let notices = notices::take(&mut self.db, &node.enrolment.pool, NOTICES_AT_ONCE).await?;
        self.renew(Node { health: beat.health, servers: beat.servers, ..node }).await?;
        Ok(HeartbeatReply {
            lease: self.shared.config.lease,
            lost: beat.holding.into_iter().filter(|lease| !held.contains(lease)).collect(),
            endpoints: self.endpoints().await?,
            notices,
        })
    }

    async fn endpoints(&mut self) -> Result<BTreeMap<String, Vec<Endpoint>>, Error> {
        let mut endpoints = BTreeMap::<_, Vec<_>>::new();
        for node in nodes::relays(&mut self.db, self.shared.lapse_time(self.now)).await? {
            let Enrolment { key, pool, address: Some(address), .. } = node.enrolment else { continue };
            // Otherwise any node could draw another substrate's prompts to itself.
            if let Some(substrate) = ready(&node.health).find(|substrate| model_pool(substrate) == pool) {
                endpoints.entry(substrate.clone()).or_default().push(Endpoint { address, key });
            }
        }
        Ok(endpoints)
    }

    pub(super) async fn leave(&mut self, key: PublicKey) -> Result<(), Error> {
        self.flush().await?;
        let held = runs::held_by(&mut self.db, key).await?;
        self.update(held.iter().map(|(lease, _)| lease.run).collect(), Run::release).await?;
        self.known.nodes.remove(&key);
        nodes::delete(&mut self.db, key).await
    }
}

fn ready(health: &BTreeMap<String, Health>) -> impl Iterator<Item = &String> {
    health.iter().filter(|(_, health)| **health == Health::Ready).map(|(substrate, _)| substrate)
}
