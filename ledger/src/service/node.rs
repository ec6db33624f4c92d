use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::Ledger;
use crate::api::{Claim, ClaimRequest, Heartbeat, HeartbeatReply, NodeCatalog};
use crate::store::{catalog, nodes};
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

    async fn leave(&self) -> Result<(), Error> {
        let key = self.key;
        self.ledger.write(Vec::new(), move |transaction| Box::pin(transaction.leave(key))).await
    }
}
