//! What a person who looks around needs beyond [`UserApi`](crate::UserApi).

use std::ops::Range;

use super::Ledger;
use crate::api::Logged;
use crate::store::entries::{self, StoredEntry};
use crate::store::{catalog, definitions};
use crate::{Error, RunId};

impl Ledger {
    /// Those in the catalog, in order.
    pub async fn namespaces(&self) -> Result<Vec<String>, Error> {
        Ok(catalog::prints(&mut self.shared.store.reader().await?).await?.into_keys().collect())
    }

    /// What can be run in a namespace, in order: agents by their names, and `workflow/NAME`.
    pub async fn targets(&self, namespace: &str) -> Result<Vec<String>, Error> {
        definitions::names(&mut self.shared.store.reader().await?, namespace, u32::MAX).await
    }

    /// Those entries of a run whose numbers are in `seqs`.
    pub async fn entries_in(
        &self,
        run: RunId,
        seqs: Range<u32>,
        payloads: bool,
    ) -> Result<Vec<Logged>, Error> {
        let stored = entries::of_run(&mut self.shared.store.reader().await?, run, seqs, payloads).await?;
        stored.into_iter().map(StoredEntry::open).collect()
    }
}
