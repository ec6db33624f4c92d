//! Every call that was placed gets its `served` entry, however it ends.

use std::{pin::Pin, sync::Arc};

use aedile_ledger::{
    Entry, Event, Receipt, Record, RunId,
    entry::{Failure, Served},
};

use crate::{Recorder, recorder::NotRecorded};

/// Dropping it records the outcome that it was last told, or else that the caller hung up.
pub struct Tab {
    recorder: Arc<Recorder>,
    org: String,
    namespace: String,
    id: RunId,
    /// Absent if the ledger does not have the decision.
    served: Option<Served>,
    observer: Option<Observer>,
}

type Observer = Box<dyn FnOnce(&Served) + Send + Sync>;

impl Tab {
    pub(super) fn new(
        recorder: Arc<Recorder>,
        org: String,
        namespace: String,
        id: RunId,
        served: Served,
    ) -> Self {
        Self { recorder, org, namespace, id, served: Some(served), observer: None }
    }

    /// Shows `observer` the outcome as it is recorded.
    pub fn on_close(&mut self, observer: impl FnOnce(&Served) + Send + Sync + 'static) {
        self.observer = Some(Box::new(observer));
    }

    pub fn answered(&mut self, usage: Option<aedile_engine::Usage>) {
        if let Some(served) = &mut self.served {
            served.usage =
                usage.map(|usage| aedile_ledger::entry::Usage { input: usage.input, output: usage.output });
            served.failure = None;
        }
    }

    /// A stream with no count is charged a token for each event, if that is more than it reserved. Otherwise
    /// hanging up before the count would make any answer free.
    pub fn streamed(&mut self, events: u64) {
        if let Some(served) =
            self.served.as_mut().filter(|served| served.usage.is_none() && events > served.reserved.output)
        {
            served.usage = Some(aedile_ledger::entry::Usage { output: events, ..served.reserved });
        }
    }

    pub fn failed(&mut self, failure: Failure) {
        self.served.iter_mut().for_each(|served| served.failure = Some(failure));
    }

    /// Commits the decision. If the caller goes meanwhile, its reservation is still given back.
    pub(super) async fn open(self, decision: Record) -> Result<(Receipt, Self), NotRecorded> {
        let commit = Box::pin(async move {
            let mut tab = self;
            let served = tab.served.take();
            let receipt = tab.recorder.record(&tab.org, tab.id, vec![decision]).await?;
            tab.served = served;
            Ok((receipt, tab))
        });
        let mut opening = Opening(None);
        let opened = opening.0.insert(commit).await;
        opening.0 = None;
        opened
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if let Some((observer, served)) = self.observer.take().zip(self.served.as_ref()) {
            observer(served);
        }
        let entry =
            self.served.take().map(|served| Entry::of_call(&self.namespace, self.id, Event::Served(served)));
        // An entry of names and numbers can always be written.
        if let Some(Ok(record)) = entry.map(|entry| Record::new(entry, None)) {
            self.recorder.defer(&self.org, self.id, record);
        }
    }
}

type Commit = Pin<Box<dyn Future<Output = Result<(Receipt, Tab), NotRecorded>> + Send>>;

struct Opening(Option<Commit>);

impl Drop for Opening {
    fn drop(&mut self) {
        if let Some(commit) = self.0.take() {
            tokio::spawn(async { commit.await.map(|(_, mut tab)| tab.failed(Failure::Unreachable)) });
        }
    }
}
