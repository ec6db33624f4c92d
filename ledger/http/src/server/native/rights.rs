//! From a run or a log to the namespaces in which a caller needs a right.

use aedile_ledger::{Error, RunId, UserApi, api::RunView};

use crate::server::{Context, caller::User, cluster::Right};

/// The longest name that Kubernetes gives a namespace.
const MAX_NAMESPACE: usize = 63;

impl Context {
    /// Returns the run, without material.
    pub(super) async fn authorise(&self, user: &User, right: Right, run: RunId) -> Result<RunView, Error> {
        let view = self.ledger.run(run, false).await?;
        match user.require(right, Some(&view.namespace)).await {
            Err(Error::Forbidden(_)) if !user.may(Right::Get, Some(&view.namespace)).await? => {
                Err(Error::UnknownRun(run))
            }
            decided => decided.map(|()| view),
        }
    }

    /// A gateway call has no payloads.
    pub(super) async fn authorise_call(&self, user: &User, call: RunId) -> Result<(), Error> {
        let namespace =
            self.ledger.entries(call, 0, false).await?.pop().and_then(|last| last.entry.namespace);
        user.may(Right::Get, namespace.as_deref()).await?.then_some(()).ok_or(Error::UnknownRun(call))
    }

    pub(super) async fn authorise_log(&self, user: &User, org: &str) -> Result<(), Error> {
        let found = self.ledger.organisations().await?.into_iter().find(|found| found.name == org);
        if may_read_log(user, &found.map(|found| found.namespaces).unwrap_or_default()).await? {
            return Ok(());
        }
        let (name, right) = (user.name(), Right::List);
        Err(Error::Forbidden(format!(
            "{name} may not `{right}` in every namespace of the organisation {org:?}"
        )))
    }
}

/// A log can only be proved whole, so reading it takes the right in every namespace that it speaks of.
pub async fn may_read_log(user: &User, namespaces: &[String]) -> Result<bool, Error> {
    if user.may(Right::List, None).await? {
        return Ok(true);
    }
    for namespace in namespaces {
        if !user.may(Right::List, Some(namespace)).await? {
            return Ok(false);
        }
    }
    Ok(!namespaces.is_empty())
}

/// Keeps names of any length out of the cache of rights, and the empty one from meaning "all".
pub fn named(namespace: &str) -> Result<&str, Error> {
    let fits = (1..=MAX_NAMESPACE).contains(&namespace.len());
    fits.then_some(namespace)
        .ok_or_else(|| Error::Invalid(format!("a namespace has 1 to {MAX_NAMESPACE} characters")))
}

pub fn right_to_entries(payloads: bool) -> Right {
    if payloads { Right::ReadPayloads } else { Right::Get }
}

pub fn without_material(view: RunView) -> RunView {
    RunView { answer: None, detail: None, ..view }
}
