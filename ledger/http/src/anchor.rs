//! Keeps the latest checkpoints in a ConfigMap, one key for each organisation.

use std::io;

use aedile_ledger::anchor::{self, Anchor, Checkpoints};
use async_trait::async_trait;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, api::PostParams};

use crate::explain;

const NAME: &str = "aedile-checkpoints";
const ATTEMPTS: usize = 5;

pub struct ConfigMapAnchor(Api<ConfigMap>);

impl ConfigMapAnchor {
    /// The ConfigMap must exist. If a missing one counted as empty, deleting it would hide a rollback.
    pub fn new(client: kube::Client, namespace: &str) -> Self {
        Self(Api::namespaced(client, namespace))
    }

    async fn read(&self) -> io::Result<(ConfigMap, Checkpoints)> {
        let object = self.0.get(NAME).await.map_err(|error| failure(&error))?;
        let notes = object.data.iter().flatten();
        let parsed = notes.map(|(org, note)| Ok((org.clone(), note.parse()?)));
        let checkpoints =
            parsed.collect::<Result<_, aedile_ledger::Error>>().map_err(|error| failure(&error))?;
        Ok((object, checkpoints))
    }
}

#[async_trait]
impl Anchor for ConfigMapAnchor {
    async fn load(&self) -> io::Result<Checkpoints> {
        Ok(self.read().await?.1)
    }

    async fn advance(&self, newer: Checkpoints) -> io::Result<()> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let (mut object, mut kept) = self.read().await?;
            if !anchor::advance(&mut kept, newer.clone()) {
                return Ok(());
            }
            object.data = Some(kept.into_iter().map(|(org, note)| (org, note.to_string())).collect());
            // The object carries the version that was read, so a write in between makes this one fail.
            match self.0.replace(NAME, &PostParams::default(), &object).await {
                Err(kube::Error::Api(status)) if status.is_conflict() && attempts.next().is_some() => {}
                written => return written.map(drop).map_err(|error| failure(&error)),
            }
        }
    }
}

fn failure(error: &(dyn std::error::Error + 'static)) -> io::Error {
    io::Error::other(format!("ConfigMap {NAME}: {}", explain(error)))
}
