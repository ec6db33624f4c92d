//! Tells a Slack-compatible webhook that a run has stopped.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use aedile_crds::{Phase, SecretKeyRef, Webhook};
use aedile_substrates::{
    Failure, FailureKind, Secrets,
    http::{Outbound, reason_for, refusal},
};
use backon::{ExponentialBuilder, Retryable};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::lock;

/// For each webhook. One that is further behind misses the newer messages.
const BACKLOG: usize = 1024;
const RETRIES: usize = 3;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const ATTEMPT: Duration = Duration::from_secs(10);

/// All that a webhook learns of a run.
pub struct Notice<'a> {
    pub run: &'a str,
    pub namespace: &'a str,
    pub phase: Phase,
}

/// Each webhook has its own queue, so messages arrive in order and a slow one delays no other.
pub struct Webhooks {
    outbound: Arc<Outbound>,
    secrets: Secrets,
    queues: Mutex<HashMap<SecretKeyRef, mpsc::Sender<Value>>>,
    senders: TaskTracker,
}

impl Webhooks {
    pub fn new(outbound: Arc<Outbound>, secrets: Secrets) -> Self {
        Self { outbound, secrets, queues: Mutex::default(), senders: TaskTracker::new() }
    }

    /// Returns at once.
    pub fn tell(&self, webhook: &Webhook, notice: &Notice) {
        if !webhook.phases.is_empty() && !webhook.phases.contains(&notice.phase) {
            return;
        }
        let url = &webhook.url_secret_ref;
        let mut queues = lock(&self.queues);
        let queue = queues.entry(url.clone()).or_insert_with(|| self.start(url.clone()));
        if queue.try_send(message(webhook, notice)).is_err() {
            tracing::warn!(
                secret = url.name,
                run = notice.run,
                "a webhook is too far behind to be told of a run"
            );
        }
    }

    /// Waits, for no longer than `patience`, until what is queued has been sent.
    pub async fn finish(&self, patience: Duration) {
        lock(&self.queues).clear();
        self.senders.close();
        if tokio::time::timeout(patience, self.senders.wait()).await.is_err() {
            tracing::warn!("a webhook was not told of every run before the node left");
        }
    }

    fn start(&self, url: SecretKeyRef) -> mpsc::Sender<Value> {
        let (sender, mut messages) = mpsc::channel::<Value>(BACKLOG);
        let (outbound, secrets) = (self.outbound.clone(), self.secrets.clone());
        self.senders.spawn(async move {
            while let Some(message) = messages.recv().await {
                let sent = (|| post(&outbound, &secrets, &url, &message))
                    .retry(ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_times(RETRIES))
                    .when(|failure| failure.kind != FailureKind::Rejected)
                    .adjust(|failure, delay| delay.map(|delay| failure.retry_after.unwrap_or(delay)));
                if let Err(failure) = sent.await {
                    // The failure's text could quote the URL, which is the credential.
                    let (run, why) = (message["run"].as_str(), failure.kind.name());
                    tracing::warn!(secret = url.name, run, why, "a webhook could not be told of a run");
                }
            }
        });
        sender
    }
}

fn message(webhook: &Webhook, Notice { run, namespace, phase }: &Notice) -> Value {
    let state = match phase {
        Phase::Waiting => "is waiting for a person".to_owned(),
        Phase::Held => "is held".to_owned(),
        Phase::Cancelled => "was cancelled".to_owned(),
        other => other.to_string().to_lowercase(),
    };
    let link =
        webhook.console_url.as_ref().map(|console| format!("{}/#/runs/{run}", console.trim_end_matches('/')));
    let more = link.clone().unwrap_or_else(|| format!("`aedile why {run}`"));
    let text = format!("Run {run} in {namespace} {state}: {more}");
    json!({"text": text, "run": run, "namespace": namespace, "phase": phase, "link": link})
}

async fn post(
    outbound: &Outbound,
    secrets: &Secrets,
    url: &SecretKeyRef,
    message: &Value,
) -> Result<(), Failure> {
    let url =
        secrets.credential(url).ok().and_then(|url| Url::parse(url.expose()).ok()).ok_or_else(|| {
            tracing::warn!(secret = url.name, key = url.key, "a webhook's Secret is missing or holds no URL");
            Failure::new(FailureKind::Rejected, "")
        })?;
    match outbound.named(&url)?.post(url).json(message).timeout(ATTEMPT).send().await {
        Ok(response) if response.status().is_success() => Ok(()),
        Ok(response) => Err(refusal(response).await),
        Err(error) => Err(Failure::new(FailureKind::Unreachable, reason_for(&error).code())),
    }
}
