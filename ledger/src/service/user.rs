use std::collections::BTreeMap;
use std::time::Duration;

use aedile_crds::Phase;
use async_trait::async_trait;

use super::Ledger;
use crate::api::{
    Export, Fleet, Granted, Live, Logged, MAX_PAGE, Organisation, Reply, Request, RequestFilter, RunFilter,
    RunView, Standing, Submission, UsageFilter, UsageReport,
};
use crate::run::Run;
use crate::store::entries::{self, StoredEntry};
use crate::store::{catalog, consents, listing, logs, runs};
use crate::{Checkpoint, Digest, Error, RunId, UserApi, VerifierKey};

impl Ledger {
    pub(super) async fn load_run(&self, run: RunId) -> Result<Run, Error> {
        runs::load(&mut self.shared.store.reader().await?, &[run]).await?.pop().ok_or(Error::UnknownRun(run))
    }

    async fn entries_of_call(&self, call: RunId) -> Result<u32, Error> {
        let steps = entries::of_calls(&mut self.shared.store.reader().await?, &[call]).await?;
        if steps.is_empty() { Err(Error::UnknownRun(call)) } else { Ok(steps.len() as u32) }
    }

    /// A text that is gone or was changed is left out, so that the run can still be seen.
    pub(super) async fn view(&self, run: &Run, with_text: bool) -> Result<RunView, Error> {
        let mut view = run.view();
        if let Some(detail) = run.detail().filter(|_| with_text) {
            let payloads = entries::payloads_of(&mut self.shared.store.reader().await?, &[detail]).await?;
            let text = payloads.get(&run.id).and_then(|payload| payload.text());
            *(if view.phase == Phase::Succeeded { &mut view.answer } else { &mut view.detail }) = text;
        }
        Ok(view)
    }
}

#[async_trait]
impl UserApi for Ledger {
    async fn submit(&self, submission: Submission) -> Result<RunView, Error> {
        if submission.object.is_some() {
            return Err(Error::Invalid("only the operator submits runs for Run objects".into()));
        }
        self.accept(submission).await
    }

    async fn run(&self, run: RunId, payloads: bool) -> Result<RunView, Error> {
        self.view(&self.load_run(run).await?, payloads).await
    }

    async fn wait(&self, run: RunId, seen: u64, wait: Duration, payloads: bool) -> Result<RunView, Error> {
        let mut waiter = self.shared.signals.for_run(run, wait);
        loop {
            let run = self.load_run(run).await?;
            if run.revision > seen || !waiter.again().await {
                return self.view(&run, payloads).await;
            }
        }
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<RunView>, Error> {
        let limit = filter.limit.map_or(MAX_PAGE, |limit| limit.min(MAX_PAGE));
        Ok(listing::list(&mut self.shared.store.reader().await?, &filter, limit)
            .await?
            .iter()
            .map(Run::view)
            .collect())
    }

    async fn entries(&self, run: RunId, from: u32, payloads: bool) -> Result<Vec<Logged>, Error> {
        let next = if run.is_call() {
            self.entries_of_call(run).await?
        } else {
            self.load_run(run).await?.history.next
        };
        let stored =
            entries::of_run(&mut self.shared.store.reader().await?, run, from..next, payloads).await?;
        stored.into_iter().map(StoredEntry::open).collect()
    }

    async fn live(&self, run: RunId) -> Result<Live, Error> {
        let live = self.follow(run);
        self.load_run(run).await.map(|_| live)
    }

    async fn policy(&self, digest: Digest) -> Result<Logged, Error> {
        entries::policy(&mut self.shared.store.reader().await?, digest)
            .await?
            .ok_or(Error::UnknownPolicy)?
            .open()
    }

    async fn in_force(&self, namespace: &str) -> Result<Logged, Error> {
        let found = catalog::namespace(&mut self.shared.store.reader().await?, namespace).await?;
        self.policy(found.ok_or_else(|| Error::UnknownNamespace { namespace: namespace.to_owned() })?.policy)
            .await
    }

    async fn resume(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.resume_run(run, by).await
    }

    async fn requests(&self, filter: RequestFilter, payloads: bool) -> Result<Vec<Request>, Error> {
        self.list_requests(filter, payloads).await
    }

    async fn reply(&self, run: RunId, reply: Reply, by: &str) -> Result<RunView, Error> {
        self.take_reply(run, reply, by).await
    }

    async fn consents(&self, namespace: Option<&str>) -> Result<Vec<Granted>, Error> {
        consents::list(&mut self.shared.store.reader().await?, namespace).await
    }

    async fn revoke(&self, consent: Standing, by: &str) -> Result<bool, Error> {
        self.revoke_consent(consent, by).await
    }

    async fn usage(&self, filter: UsageFilter) -> Result<UsageReport, Error> {
        self.report_usage(filter).await
    }

    async fn cancel(&self, run: RunId, by: &str) -> Result<RunView, Error> {
        self.cancel_run(run, by).await
    }

    async fn organisations(&self) -> Result<Vec<Organisation>, Error> {
        // A log that the anchor knows and the database has lost is the one that most needs to be verified.
        let anchored = self.shared.anchored().await?;
        let mut db = self.shared.store.reader().await?;
        let heads = logs::all(&mut db).await?;
        let mut organisations = BTreeMap::new();
        for name in anchored.into_keys().chain(heads.iter().map(|head| head.org.clone())) {
            let (diverged, namespaces, closed) =
                (self.shared.check_writable(&name).is_err(), Vec::new(), Vec::new());
            organisations
                .insert(name.clone(), Organisation { name, namespaces, entries: 0, diverged, closed });
        }
        for head in heads {
            organisations.entry(head.org).and_modify(|org| match head.closed {
                true => org.closed.push(head.generation),
                false => org.entries = head.tree.size(),
            });
        }
        for (org, namespace) in entries::namespaces(&mut db).await? {
            organisations.entry(org).and_modify(|org| org.namespaces.push(namespace));
        }
        Ok(organisations.into_values().collect())
    }

    async fn export(&self, org: &str) -> Result<Export, Error> {
        self.shared.clone().export(org).await
    }

    async fn checkpoint(&self, org: &str) -> Result<Checkpoint, Error> {
        self.shared.checkpoint(org).await
    }

    async fn verifier_key(&self) -> Result<VerifierKey, Error> {
        Ok(self.shared.config.key.verifier_key())
    }

    async fn fleet(&self) -> Result<Fleet, Error> {
        self.read_fleet().await
    }
}
