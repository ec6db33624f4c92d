//! A node's way to the ledger, which a test can cut.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aedile_ledger::{
    Batch, Entry, Error, NodeApi, Receipt,
    api::{
        Children, ChildrenRequest, Claim, ClaimRequest, Done, Errand, Heartbeat, HeartbeatReply, LiveText,
        NodeCatalog, Standing,
    },
    entry::Submitted,
};
use async_trait::async_trait;
use tokio::sync::watch;

type Tripwire = fn(&Entry) -> bool;

pub struct Link {
    ledger: Arc<dyn NodeApi>,
    cut: watch::Sender<bool>,
    tripwire: Mutex<Option<Tripwire>>,
    appends_refused: watch::Sender<usize>,
}

impl Link {
    pub fn new(ledger: Arc<dyn NodeApi>) -> Arc<Self> {
        let (cut, appends_refused) = Default::default();
        Arc::new(Self { ledger, cut, tripwire: Mutex::default(), appends_refused })
    }

    /// The link breaks just before it would carry an entry like this.
    pub fn cut_at(&self, entry: Tripwire) {
        *self.tripwire.lock().unwrap() = Some(entry);
    }

    /// Returns once the node has tried, and tried again, to append over the broken link.
    pub async fn until_stuck(&self) {
        self.appends_refused.subscribe().wait_for(|count| *count >= 3).await.unwrap();
        self.appends_refused.send_replace(0);
    }

    pub fn mend(&self) {
        self.cut.send_replace(false);
    }

    fn open(&self) -> Result<&dyn NodeApi, Error> {
        if *self.cut.borrow() { Err(Error::Unavailable("the link is cut".into())) } else { Ok(&*self.ledger) }
    }

    /// A long poll does not outlive the link.
    async fn poll<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut cut = self.cut.subscribe();
        tokio::select! {
            biased;
            _ = cut.wait_for(|cut| *cut) => Err(Error::Unavailable("the link is cut".into())),
            outcome = call => outcome,
        }
    }
}

#[async_trait]
impl NodeApi for Link {
    async fn heartbeat(&self, heartbeat: Heartbeat) -> Result<HeartbeatReply, Error> {
        self.open()?.heartbeat(heartbeat).await
    }

    async fn catalog(&self, known: Option<u64>, wait: Duration) -> Result<Option<NodeCatalog>, Error> {
        self.poll(self.ledger.catalog(known, wait)).await
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claim>, Error> {
        self.poll(self.ledger.claim(request)).await
    }

    async fn append(&self, batch: Batch) -> Result<Receipt, Error> {
        let trips = |wire: &mut Tripwire| batch.records().iter().any(|record| wire(&record.entry().unwrap()));
        if self.tripwire.lock().unwrap().take_if(trips).is_some() {
            self.cut.send_replace(true);
        }
        let ledger = self.open().inspect_err(|_| self.appends_refused.send_modify(|count| *count += 1))?;
        ledger.append(batch).await
    }

    async fn children(&self, request: ChildrenRequest) -> Result<Children, Error> {
        self.poll(self.ledger.children(request)).await
    }

    async fn definitions(
        &self,
        namespace: &str,
        targets: Vec<String>,
    ) -> Result<BTreeMap<String, Submitted>, Error> {
        self.open()?.definitions(namespace, targets).await
    }

    async fn consented(&self, consent: Standing) -> Result<bool, Error> {
        self.open()?.consented(consent).await
    }

    async fn live(&self, pieces: Vec<LiveText>) -> Result<(), Error> {
        self.open()?.live(pieces).await
    }

    async fn errand(&self, errand: Errand) -> Result<Done, Error> {
        self.open()?.errand(errand).await
    }

    async fn leave(&self) -> Result<(), Error> {
        self.open()?.leave().await
    }
}
