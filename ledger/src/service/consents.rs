//! Giving and taking back a standing consent. Each is an entry.

use super::Ledger;
use super::submit::identity;
use super::transaction::Transaction;
use crate::api::{Granted, Standing};
use crate::run::timestamp;
use crate::store::consents;
use crate::{Entry, Error, Event, Record};

impl Ledger {
    pub(super) async fn revoke_consent(&self, consent: Standing, by: &str) -> Result<bool, Error> {
        let by = identity(by)?;
        self.write(Vec::new(), |transaction| Box::pin(transaction.revoke(consent, by))).await
    }
}

impl Transaction {
    pub(super) async fn grant(&mut self, org: &str, consent: Standing, by: String) -> Result<(), Error> {
        let granted = Granted { consent, by, since: timestamp(self.now) };
        if consents::insert(&mut self.db, &granted).await? {
            self.record_consent(org, granted.consent, true, granted.by).await?;
        }
        Ok(())
    }

    async fn revoke(&mut self, consent: Standing, by: String) -> Result<bool, Error> {
        let org = self.namespace(&consent.namespace).await?.map(|found| found.org.clone());
        let org = org.ok_or_else(|| Error::UnknownNamespace { namespace: consent.namespace.clone() })?;
        self.shared.check_writable(&org)?;
        let existed = consents::delete(&mut self.db, &consent).await?;
        if existed {
            self.record_consent(&org, consent, false, by).await?;
        }
        Ok(existed)
    }

    async fn record_consent(
        &mut self,
        org: &str,
        consent: Standing,
        granted: bool,
        by: String,
    ) -> Result<(), Error> {
        let Standing { namespace, agent, family } = consent;
        let entry =
            Entry { namespace: Some(namespace), ..Entry::new(Event::Consent { agent, family, granted, by }) };
        self.record(org, &entry, Record::new(entry.clone(), None)?).await.map(drop)
    }
}
