//! A command's way to a ledger, on a cluster or in a state folder.

mod embedded;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Index,
    sync::Arc,
};

use aedile_ledger::{
    Digest, Error, Event, RunId, UserApi,
    api::{Logged, MAX_PAGE, RunFilter, RunView},
};
use aedile_ledger_http::client::{self, NativeApi};
use aedile_policies::Rules;
use anyhow::bail;
use futures::{Stream, TryStreamExt, stream};

pub use self::embedded::{DATABASE, DATABASE_URL, Embedded, local_user};
use crate::{exit::Usage, manifests::DEFAULT_NAMESPACE, options::Options};

pub const FILES_NEED_STATE: &str = "-f needs --state DIR; on a cluster, apply manifests with kubectl";

pub struct Session {
    pub api: Arc<dyn NativeApi>,
    /// The one that was asked for, or else the default.
    pub namespace: String,
    pub embedded: Option<Embedded>,
}

impl Session {
    /// Runs `command` against a ledger that exists. It starts no node and leaves the catalog as it is.
    pub async fn with<T>(
        options: &Options,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let session = match &options.state {
            Some(state) => Self::on(Embedded::open(state).await?, options),
            None => Self::on_cluster(options).await?,
        };
        session.lend(command).await
    }

    /// As [`Session::with`], but the manifests of `-f`, if any, first replace the catalog.
    pub async fn applying<T>(
        options: &Options,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        match (&options.state, options.files.as_slice()) {
            (_, []) => Self::with(options, command).await,
            (Some(state), files) => {
                Self::on(Embedded::apply(state, files).await?, options).lend(command).await
            }
            (None, _) => {
                bail!(Usage(FILES_NEED_STATE.into()))
            }
        }
    }

    fn on(embedded: Embedded, options: &Options) -> Self {
        let namespace = options.namespace.clone().unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
        Self { api: embedded.api(), namespace, embedded: Some(embedded) }
    }

    async fn on_cluster(options: &Options) -> anyhow::Result<Self> {
        let config = options.kube_config().await?;
        let namespace = options.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let api = client::through_cluster(config, &options.system_namespace).await?;
        Ok(Self { api, namespace, embedded: None })
    }

    async fn lend<T>(self, command: impl AsyncFnOnce(&Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let result = command(&self).await;
        let closed = match self.embedded {
            Some(embedded) => embedded.close().await,
            None => Ok(()),
        };
        result.and_then(|value| closed.map(|()| value))
    }

    /// Whom an embedded ledger records as the caller. One on a cluster finds out for itself.
    pub fn caller(&self) -> String {
        embedded::local_user()
    }

    /// Newest first, fetched as they are needed. Without a namespace, those of all.
    pub fn runs(&self, namespace: Option<String>) -> impl Stream<Item = Result<RunView, Error>> {
        self.matching_runs(RunFilter { namespace, ..RunFilter::default() })
    }

    /// The filter's `limit` is the size of a page.
    pub fn matching_runs(&self, filter: RunFilter) -> impl Stream<Item = Result<RunView, Error>> {
        let size = filter.limit.map_or(MAX_PAGE, |limit| limit.clamp(1, MAX_PAGE));
        let first = RunFilter { limit: Some(size), ..filter };
        let pages = stream::try_unfold(Some(first), move |filter| async move {
            let Some(filter) = filter else { return Ok::<_, Error>(None) };
            let page = self.api.runs(filter.clone()).await?;
            let next = page.last().filter(|_| page.len() == size as usize);
            let next = next.map(|last| RunFilter { before: Some(last.run), ..filter });
            Ok(Some((stream::iter(page.into_iter().map(Ok)), next)))
        });
        pages.try_flatten()
    }

    /// The run with this id, or the latest of the Run object with this name.
    pub async fn find_run(&self, name: &str) -> anyhow::Result<RunId> {
        if let Ok(run) = name.parse() {
            return Ok(run);
        }
        let namespace = &self.namespace;
        let (object, limit) = (Some(name.to_owned()), Some(1));
        let filter = RunFilter { namespace: Some(namespace.clone()), object, limit, ..RunFilter::default() };
        if let Some(latest) = self.api.runs(filter).await?.first() {
            return Ok(latest.run);
        }
        bail!(Usage(format!(
            "{name:?} is neither a run's id nor a Run object in the namespace {namespace:?}; `aedile runs` lists both"
        )))
    }
}

/// The rules that decisions cite, each fetched once.
#[derive(Default)]
pub struct CitedRules(BTreeMap<Digest, Rules>);

impl CitedRules {
    pub fn all(&self) -> &BTreeMap<Digest, Rules> {
        &self.0
    }

    /// After this, indexing with any policy that `journal` cites succeeds.
    pub async fn fetch(&mut self, api: &dyn UserApi, journal: &[Logged]) -> anyhow::Result<()> {
        for digest in journal.iter().filter_map(|logged| logged.entry.event.policy()) {
            if let Entry::Vacant(place) = self.0.entry(digest) {
                let Event::Policy { rules: Some(rules), .. } = api.policy(digest).await?.entry.event else {
                    bail!("an entry cites a policy that has no rules; run `aedile verify`");
                };
                place.insert(*rules);
            }
        }
        Ok(())
    }
}

impl Index<&Digest> for CitedRules {
    type Output = Rules;

    fn index(&self, digest: &Digest) -> &Rules {
        &self.0[digest]
    }
}
