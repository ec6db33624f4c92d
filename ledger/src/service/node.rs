use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::Ledger;
use super::definitions::snapshot;
use crate::api::{
    Children, ChildrenRequest, Claim, ClaimRequest, Done, Errand, Heartbeat, HeartbeatReply, LiveText,
    NodeCatalog, Standing,
};
use crate::entry::Submitted;
use crate::store::{Db, catalog, consents, nodes};
use crate::{Batch, Error, NodeApi, PublicKey, Receipt};

impl Ledger {
    /// The ledger as the node with this key sees it. The caller vouches that it acts for that node; in
    /// embedded mode that includes calling `leave` for one whose process is known to be dead.
    pub fn node(&self, key: PublicKey) -> Arc<dyn NodeApi> {
        Arc::new(ForNode { ledger: self.clone(), key })
    }
}

struct ForNode {
    ledger: Ledger,
    key: PublicKey,
}

impl ForNode {
    /// A connection to read with, if the node's pool serves the namespace.
    async fn reader_for(&self, namespace: &str) -> Result<Db, Error> {
        let mut db = self.ledger.shared.store.reader().await?;
        let pool = nodes::pool(&mut db, self.key).await?;
        match catalog::namespace(&mut db, namespace).await? {
            Some(found) if found.is_served_by(&pool) => Ok(db),
            _ => Err(Error::UnknownNamespace { namespace: namespace.to_owned() }),
        }
    }
}

#[async_trait]
impl NodeApi for ForNode {
    async fn heartbeat(&self, heartbeat: Heartbeat) -> Result<HeartbeatReply, Error> {
        let key = self.key;
        self.ledger
            .write(Vec::new(), move |transaction| Box::pin(transaction.heartbeat(key, heartbeat)))
            .await
    }

    async fn catalog(&self, known: Option<u64>, wait: Duration) -> Result<Option<NodeCatalog>, Error> {
        let shared = &self.ledger.shared;
        let mut waiter = shared.signals.for_catalog(wait);
        let pool = nodes::pool(&mut shared.store.reader().await?, self.key).await?;
        while known == Some(catalog::version(&mut shared.store.reader().await?).await?) {
            if !waiter.again().await {
                return Ok(None);
            }
        }
        self.ledger.catalog(&pool).await.map(Some)
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claim>, Error> {
        self.ledger.claim(self.key, request).await
    }

    async fn append(&self, batch: Batch) -> Result<Receipt, Error> {
        self.ledger.append(self.key, batch).await
    }

    async fn children(&self, request: ChildrenRequest) -> Result<Children, Error> {
        self.ledger.children(self.key, request).await
    }

    async fn definitions(
        &self,
        namespace: &str,
        targets: Vec<String>,
    ) -> Result<BTreeMap<String, Submitted>, Error> {
        let (mut db, mut found) = (self.reader_for(namespace).await?, BTreeMap::new());
        for target in targets {
            match snapshot(&mut db, namespace, &target).await {
                Ok(submitted) => drop(found.insert(target, submitted)),
                Err(Error::UnknownAgent { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    async fn consented(&self, consent: Standing) -> Result<bool, Error> {
        consents::exists(&mut self.reader_for(&consent.namespace).await?, &consent).await
    }

    async fn live(&self, pieces: Vec<LiveText>) -> Result<(), Error> {
        self.ledger.pass_on(self.key, pieces).await
    }

    async fn errand(&self, errand: Errand) -> Result<Done, Error> {
        self.ledger.errand(self.key, errand).await
    }

    async fn leave(&self) -> Result<(), Error> {
        let key = self.key;
        self.ledger.write(Vec::new(), move |transaction| Box::pin(transaction.leave(key))).await
    }
}
