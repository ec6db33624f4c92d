use std::path::PathBuf;
use std::sync::Arc;

use aedile_crds::Class::{Public, Restricted};
use aedile_crds::{Class, Phase};
use aedile_ledger::anchor::FileAnchor;
use aedile_ledger::api::{
    Cause, Claim, ClaimRequest, EVERY_POOL, Health, Heartbeat, HeartbeatReply, Lease, Published,
};
use aedile_ledger::entry::Stop;
use aedile_ledger::verify::{Fault, Report, verify};
use aedile_ledger::{
    Batch, Config, Digest, Entry, Error, Event, Ledger, NodeApi, Payload, Receipt, Record, RunId, SecretKey,
    UserApi,
};
use aedile_policies::catalog::Resources;
use futures::TryStreamExt;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::samples;

/// Also the name of its namespace.
pub const ORG: &str = "legal";
pub const ANSWER: &str = "The fee is 4,200 EUR.";

/// A ledger in a folder of its own, with [`ORG`] in its catalog.
pub struct World {
    pub ledger: Ledger,
    pub key: SecretKey,
    pub folder: Arc<tempfile::TempDir>,
}

impl World {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(configure: impl FnOnce(&mut Config)) -> Self {
        let world = Self::open(Arc::new(tempfile::tempdir().unwrap()), SecretKey::generate(), configure)
            .await
            .unwrap();
        world.publish(&samples::resources(&[ORG])).await;
        world
    }

    pub async fn open(
        folder: Arc<tempfile::TempDir>,
        key: SecretKey,
        configure: impl FnOnce(&mut Config),
    ) -> Result<Self, Error> {
        let anchor = Arc::new(FileAnchor::new(folder.path().join("checkpoints.json")));
        let mut config = Config::new(folder.path().join("ledger.db"), key.clone(), anchor);
        config.lease *= 1000;
        configure(&mut config);
        Ok(Self { ledger: Ledger::open(config, &Default::default()).await?, key, folder })
    }

    /// The same files as another process would open them.
    pub async fn twin(&self) -> Self {
        Self::open(self.folder.clone(), self.key.clone(), |_| {}).await.unwrap()
    }

    pub async fn restart(self) -> Self {
        self.ledger.close().await.unwrap();
        self.twin().await
    }

    pub fn database(&self) -> PathBuf {
        self.folder.path().join("ledger.db")
    }

    /// Changes the database behind the ledger's back.
    pub async fn sql(&self, statements: &str) {
        let mut db = SqliteConnection::connect(self.database().to_str().unwrap()).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut db).await.unwrap();
        db.close().await.unwrap();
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
        Node { api: self.ledger.node(key.public()), key }
    }

    /// Submits a run and has `node` claim it, giving back whatever else it holds.
    pub async fn start(&self, node: &Node) -> Claim {
        let request = ClaimRequest { max: 1, only: Some(self.submit().await), ..ClaimRequest::default() };
        node.api.claim(request).await.unwrap().remove(0)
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
        verify(self.ledger.export(ORG).await.unwrap(), &self.key.verifier_key(), None).await.unwrap()
    }
}

pub struct Node {
    pub key: SecretKey,
    pub api: Arc<dyn NodeApi>,
}

impl Node {
    pub async fn claim(&self, max: u32, holding: &[Lease]) -> Vec<Claim> {
        self.api
            .claim(ClaimRequest { max, holding: holding.to_vec(), ..ClaimRequest::default() })
            .await
            .unwrap()
    }

    pub async fn beat(&self, health: &[(&str, Health)], holding: &[Lease]) -> HeartbeatReply {
        let health = health.iter().map(|(name, health)| (name.to_string(), health.clone())).collect();
        self.api.heartbeat(Heartbeat { health, holding: holding.to_vec() }).await.unwrap()
    }

    pub async fn append(
        &self,
        claim: &mut Claim,
        events: impl IntoIterator<Item = Event>,
    ) -> Result<Receipt, Error> {
        let records = records(claim, events);
        let count = records.len() as u32;
        let receipt = self.api.append(Batch::sign(&self.key, &claim.org, records)).await?;
        claim.next += count;
        Ok(receipt)
    }

    /// Why the ledger refuses this event.
    pub async fn refusal(&self, claim: &Claim, event: Event) -> Cause {
        match self.append(&mut claim.clone(), [event]).await {
            Err(Error::Refused(refusals)) => refusals[0].cause,
            other => panic!("expected a refusal, got {other:?}"),
        }
    }
}

/// The claim's next entries. Results have [`ANSWER`] as their text.
pub fn records(claim: &Claim, events: impl IntoIterator<Item = Event>) -> Vec<Record> {
    let record = |(seq, event)| {
        let payload =
            matches!(event, Event::Result { .. }).then(|| Payload::new(&serde_json::json!({"text": ANSWER})));
        Record::new(Entry::of_run(&claim.namespace, claim.lease, seq, event), payload.transpose().unwrap())
            .unwrap()
    };
    (claim.next..).zip(events).map(record).collect()
}

pub fn stop(phase: Phase, class: Class) -> Event {
    Event::Stopped(Stop::new(phase, class))
}

/// The sample resources with `outside` cleared for `class`.
pub fn with_outside_cleared_for(class: Class) -> Resources {
    let mut resources = samples::resources(&[ORG]);
    resources.substrates.get_mut("outside").unwrap().max_class = class;
    resources
}
