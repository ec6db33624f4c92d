use std::sync::{Arc, Mutex};
use std::time::Duration;

use aedile_crds::Class::{Public, Restricted};
use aedile_crds::{Class, Phase};
use aedile_ledger::anchor::FileAnchor;
use aedile_ledger::api::{
    Cause, Claim, ClaimRequest, EVERY_POOL, Health, Heartbeat, HeartbeatReply, Lease, Published, RunObject,
    Submission,
};
use aedile_ledger::entry::Stop;
use aedile_ledger::verify::{Fault, Report, Verifier, verify};
use aedile_ledger::{
    Batch, Checkpoint, Config, Digest, Entry, Error, Event, Ledger, NodeApi, Payload, Reason, Receipt,
    Record, RunId, SecretKey, UserApi,
};
use aedile_policies::catalog::Resources;
use aedile_policies::{Caps, Rules};
use futures::TryStreamExt;

use crate::samples;
use crate::site::{Site, Store};

/// Also the name of its namespace.
pub const ORG: &str = "legal";
pub const ANSWER: &str = "The fee is 4,200 EUR.";
/// The message of every child.
pub const INPUT: &str = "What is the fee of Acme?";

/// A ledger in a database of its own, with [`ORG`] in its catalog.
pub struct World {
    pub ledger: Ledger,
    pub key: SecretKey,
    pub site: Arc<Site>,
}

impl World {
    pub async fn new(store: Store) -> Self {
        Self::with(store, |_| {}).await
    }

    pub async fn with(store: Store, configure: impl FnOnce(&mut Config)) -> Self {
        Self::at(Site::new(store).await, configure).await
    }

    pub async fn at(site: Arc<Site>, configure: impl FnOnce(&mut Config)) -> Self {
        let world = Self::open(site, SecretKey::generate(), configure).await.unwrap();
        world.publish(&samples::resources(&[ORG])).await;
        world
    }

    pub async fn open(
        site: Arc<Site>,
        key: SecretKey,
        configure: impl FnOnce(&mut Config),
    ) -> Result<Self, Error> {
        let anchor = Arc::new(FileAnchor::new(site.path().join("checkpoints.json")));
        let mut config = Config::new(site.database(), key.clone(), anchor);
        config.lease *= 1000;
        configure(&mut config);
        Ok(Self { ledger: Ledger::open(config, &Default::default()).await?, key, site })
    }

    /// The same database as another process or replica would open it.
    pub async fn twin(&self) -> Self {
        Self::open(self.site.clone(), self.key.clone(), |_| {}).await.unwrap()
    }

    pub async fn restart(self) -> Self {
        self.ledger.close().await.unwrap();
        self.twin().await
    }

    /// Restarts it with a new key.
    pub async fn rotate(self) -> Self {
        self.ledger.close().await.unwrap();
        Self::open(self.site, SecretKey::generate(), |config| config.previous_key = Some(self.key))
            .await
            .unwrap()
    }

    pub async fn backed_up(self) -> Self {
        self.ledger.close().await.unwrap();
        self.site.back_up().await;
        self.twin().await
    }

    pub async fn restored(self) -> Self {
        self.ledger.close().await.unwrap();
        self.site.restore().await;
        self.twin().await
    }

    /// Changes the database behind the ledger's back.
    pub async fn sql(&self, statements: &str) {
        self.site.sql(statements).await;
    }

    /// Publishes the samples for these namespaces, with the rules of [`ORG`] changed.
    pub async fn publish_rules(&self, namespaces: &[&str], change: impl FnOnce(&mut Rules)) {
        let mut catalog = samples::catalog(&samples::resources(namespaces));
        change(&mut catalog.namespaces.get_mut(ORG).unwrap().policy.as_mut().unwrap().rules);
        aedile_ledger::OperatorApi::publish(&self.ledger, catalog).await.unwrap();
    }

    pub async fn publish(&self, resources: &Resources) -> Published {
        aedile_ledger::OperatorApi::publish(&self.ledger, samples::catalog(resources)).await.unwrap()
    }

    pub async fn policy(&self) -> Digest {
        self.ledger.in_force(ORG).await.unwrap().leaf
    }

    pub async fn submit(&self) -> RunId {
        self.ledger.submit(samples::submission(ORG)).await.unwrap().run
    }

    pub async fn phase(&self, run: RunId) -> Phase {
        self.ledger.run(run, false).await.unwrap().phase
    }

    pub async fn size(&self) -> u64 {
        self.ledger.checkpoint(ORG).await.unwrap().size()
    }

    pub async fn node(&self) -> Node {
        self.node_in(EVERY_POOL).await
    }

    pub async fn node_in(&self, pool: &str) -> Node {
        let key = SecretKey::generate();
        self.ledger.enrol(samples::enrolment(&key, pool)).await.unwrap();
        Node::of(self, key)
    }

    /// Submits a run and has `node` claim it, giving back whatever else it holds.
    pub async fn start(&self, node: &Node) -> Claim {
        let request = ClaimRequest { max: 1, only: Some(self.submit().await), ..ClaimRequest::default() };
        node.take(request).await.remove(0)
    }

    /// Model, tool, model and the answer: entries 1 to 3, 4 and 5, and 6 and 7 are each a batch.
    pub async fn finish_a_run(&self, node: &Node) -> RunId {
        let (mut claim, policy) = (self.start(node).await, self.policy().await);
        let done = Event::Stopped(Stop { detail: Some(6), ..Stop::new(Phase::Succeeded, Restricted) });
        for events in [
            vec![
                samples::inference(policy, Public, "outside"),
                samples::result(Public),
                samples::tool(policy, Public),
            ],
            vec![samples::result(Restricted), samples::inference(policy, Restricted, "inside")],
            vec![samples::result(Restricted), done],
        ] {
            node.append(&mut claim, events).await.unwrap();
        }
        claim.lease.run
    }

    pub async fn export(&self) -> String {
        let pieces: Vec<_> = self.ledger.export(ORG).await.unwrap().try_collect().await.unwrap();
        String::from_utf8(pieces.concat()).unwrap()
    }

    pub async fn verify(&self) -> Result<Report, Fault> {
        self.verify_since(&self.key, None).await
    }

    /// As an auditor who holds the public half of `key`.
    pub async fn verify_since(&self, key: &SecretKey, since: Option<&Checkpoint>) -> Result<Report, Fault> {
        verify(self.ledger.export(ORG).await.unwrap(), &key.verifier_key(), since).await.unwrap()
    }
}

/// Verifies an export that arrives in small pieces.
pub fn offline(world: &World, export: &[u8]) -> Result<Report, Fault> {
    let mut verifier = Verifier::new(world.key.verifier_key(), None);
    export.chunks(97).try_for_each(|piece| verifier.feed(piece))?;
    verifier.finish()
}

pub struct Node {
    pub key: SecretKey,
    pub api: Arc<dyn NodeApi>,
    claimed: Mutex<Vec<Lease>>,
}

impl Node {
    /// The node with this key, calling this replica.
    pub fn of(world: &World, key: SecretKey) -> Self {
        Self { api: world.ledger.node(key.public()), key, claimed: Mutex::default() }
    }

    pub async fn claim(&self, max: u32, holding: &[Lease]) -> Vec<Claim> {
        self.take(ClaimRequest { max, holding: holding.to_vec(), ..ClaimRequest::default() }).await
    }

    pub async fn beat(&self, health: &[(&str, Health)], holding: &[Lease]) -> HeartbeatReply {
        let health = health.iter().map(|(name, health)| (name.to_string(), health.clone())).collect();
        self.api
            .heartbeat(Heartbeat { health, holding: holding.to_vec(), ..Heartbeat::default() })
            .await
            .unwrap()
    }

    pub async fn append(
        &self,
        claim: &mut Claim,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<Receipt, Error> {
        self.append_with(claim, events.into_iter().map(with_payload)).await
    }

    pub async fn append_with(
        &self,
        claim: &mut Claim,
        entries: impl IntoIterator<Item = (Event, Option<Payload>)>,
    ) -> Result<Receipt, Error> {
        let records = records_with(claim, entries);
        let count = records.len() as u32;
        let receipt = self.api.append(Batch::sign(&self.key, &claim.org, records)).await?;
        claim.next += count;
        Ok(receipt)
    }

    /// Has the parent spawn a child, and claims that.
    pub async fn spawn(&self, parent: &mut Claim, class: Class, budget: Caps) -> Claim {
        let spawn = samples::spawn(parent.lease.run, parent.next, class, budget);
        self.append(parent, [Event::Spawned(Box::new(spawn))]).await.unwrap();
        let holding = self.claimed.lock().unwrap().clone();
        self.take(ClaimRequest { max: 1, holding, only: Some(parent.lease.run), wait: Duration::ZERO })
            .await
            .remove(0)
    }

    async fn take(&self, request: ClaimRequest) -> Vec<Claim> {
        let claims = self.api.claim(request).await.unwrap();
        self.claimed.lock().unwrap().extend(claims.iter().map(|claim| claim.lease));
        claims
    }

    /// Why the ledger refuses this event.
    pub async fn refusal(&self, claim: &Claim, event: Event) -> Cause {
        match self.append(&mut claim.clone(), [event]).await {
            Err(Error::Refused(refusals)) => refusals[0].cause,
            other => panic!("expected a refusal, got {other:?}"),
        }
    }
}

/// Results have [`ANSWER`] as their text, and children [`INPUT`].
fn with_payload(event: Event) -> (Event, Option<Payload>) {
    let text = match event {
        Event::Result { .. } => Some(ANSWER),
        Event::Spawned(_) => Some(INPUT),
        _ => None,
    };
    (event, text.map(|text| Payload::new(&serde_json::json!({"text": text})).unwrap()))
}

/// The claim's next entries.
pub fn records(claim: &Claim, events: impl IntoIterator<Item = Event>) -> Vec<Record> {
    records_with(claim, events.into_iter().map(with_payload))
}

fn records_with(claim: &Claim, entries: impl IntoIterator<Item = (Event, Option<Payload>)>) -> Vec<Record> {
    let record = |(seq, (event, payload))| {
        Record::new(Entry::of_run(&claim.namespace, claim.lease, seq, event), payload).unwrap()
    };
    (claim.next..).zip(entries).map(record).collect()
}

/// The submission for a Run object.
pub fn object(name: &str) -> Submission {
    Submission {
        object: Some(RunObject { name: name.into(), uid: format!("uid-{name}") }),
        ..samples::submission(ORG)
    }
}

/// The entries of an export that has `size`, and then one more that `signer` signed.
pub fn forge((export, size): (&str, u64), signer: &SecretKey, entry: &Entry) -> String {
    let honest: String = export.split_inclusive('\n').take(1 + size as usize).collect();
    let record = Record::new(entry.clone(), None).unwrap();
    let signature = const_hex::encode(&Batch::sign(signer, ORG, vec![record.clone()]).encode()[..64]);
    let place = serde_json::json!({
        "position": size, "step": entry.step(), "leaf": record.leaf(),
        "signer": signer.public(), "signature": signature,
    });
    let (place, body) = (place.to_string(), serde_json::to_string(entry).unwrap());
    format!("{honest}{},\"entry\":{body}}}\n", place.trim_end_matches('}'))
}

/// Waits for something that happens in the background.
pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.unwrap();
}

pub fn stop(phase: Phase, class: Class) -> Event {
    Event::Stopped(Stop::new(phase, class))
}

pub fn parked(phase: Phase, reason: Reason, until: Option<i64>) -> Event {
    Event::Stopped(Stop { reason: Some(reason), until, ..Stop::new(phase, Public) })
}

/// The sample resources with `outside` cleared for `class`.
pub fn with_outside_cleared_for(class: Class) -> Resources {
    let mut resources = samples::resources(&[ORG]);
    resources.substrates.get_mut("outside").unwrap().max_class = class;
    resources
}
