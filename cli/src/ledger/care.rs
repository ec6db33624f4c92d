//! What cannot be undone: erasure, recovery and a new key.

use aedile_ledger::Checkpoint;
use anyhow::bail;
use serde_json::json;

use super::Outcome;
use crate::{
    exit::Usage,
    options::Options,
    session::{Embedded, Session},
    words::{self, count},
};

pub(super) async fn erase(session: &Session, run: &str) -> anyhow::Result<Outcome> {
    let view = session.api.erase(session.find_run(run).await?, &session.caller()).await?;
    let text =
        format!("Erased the payloads of run {}. Its entries stay, and so do copies in backups.", view.run);
    Ok(Outcome::new(text, json!({"run": view.run, "erased": view.erased})))
}

pub(super) async fn recover(session: &Session, org: Option<String>) -> anyhow::Result<Outcome> {
    let org = match org {
        Some(org) => org,
        None => only_diverged(session).await?,
    };
    let recovered = session.api.recover(&org, &session.caller()).await?;
    let mut text = format!(
        "Started a new log for {org}. The old one had reached {}, and the database has {}.",
        count(recovered.lost.size(), "entry"),
        recovered.kept.as_ref().map_or(0, Checkpoint::size),
    );
    if !recovered.cancelled.is_empty() {
        text += "\nThese runs were cancelled. Each may have gone further than its entries show:";
        text.extend(recovered.cancelled.iter().map(|run| format!("\n  {run}")));
    }
    let mut json = json!(recovered);
    json["org"] = org.into();
    Ok(Outcome::new(text, json))
}

async fn only_diverged(session: &Session) -> anyhow::Result<String> {
    let all = session.api.organisations().await?;
    let diverged: Vec<_> = all.into_iter().filter(|org| org.diverged).map(|org| org.name).collect();
    match diverged.as_slice() {
        [org] => Ok(org.clone()),
        [] => bail!(Usage("no log that you may read has diverged, so there is nothing to recover".into())),
        _ => bail!(Usage(format!("choose a log with --org: {}", words::list(diverged)))),
    }
}

pub(super) async fn rotate_key(options: &Options) -> anyhow::Result<Outcome> {
    if let Some(folder) = &options.state {
        let key = Embedded::rotate_key(folder).await?;
        return Ok(Outcome::new(format!("The ledger now signs with {key}"), json!({"key": key})));
    }
    let in_use = Session::with(options, async |session| Ok(session.api.verifier_key().await?)).await?;
    let (cluster, namespace) =
        (kube::Client::try_from(options.kube_config().await?)?, &options.system_namespace);
    let key = aedile_ledger_http::rotate_key(cluster, namespace, &in_use).await?;
    let text = format!(
        "The ledger will sign with {key} once it has restarted:\n  \
         kubectl rollout restart statefulset/aedile-ledger --namespace {namespace}"
    );
    Ok(Outcome::new(text, json!({"key": key})))
}
