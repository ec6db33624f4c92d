//! What the operator makes on first start. None of it has an owner, so it outlives an uninstall.

use std::{collections::BTreeMap, sync::Arc};

use aedile_ledger_http::pki::Keys;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};

use crate::{Error, NAME, context::Context, error::unless, reconcile::repeat};

pub const KEYS_SECRET: &str = "aedile-keys";
pub const TRUST_CONFIG_MAP: &str = "aedile-trust";
const CHECKPOINTS_CONFIG_MAP: &str = "aedile-checkpoints";

/// The release's keys, made if this is the first start, with their public half published.
pub async fn ensure(client: &Client, namespace: &str) -> Result<Keys, Error> {
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let published = config_maps.get_opt(TRUST_CONFIG_MAP).await?;
    let secret = match secrets.get_opt(KEYS_SECRET).await? {
        Some(secret) => secret,
        None if published.is_some() => return Err(Error::KeysLost),
        None => {
            // Only together with new keys: made again later, an empty one would hide a rollback of the log.
            let checkpoints = ConfigMap { metadata: named(CHECKPOINTS_CONFIG_MAP), ..ConfigMap::default() };
            let created = config_maps.create(&PostParams::default(), &checkpoints).await;
            unless(created, |status| status.is_already_exists())?;
            tracing::info!("making the release's keys");
            secrets.create(&PostParams::default(), &keys_secret(Keys::generate()?)).await?
        }
    };
    let keys = read(&secret)?;
    let wanted = trust(&keys)?;
    if published.is_none_or(|published| published.data != wanted.data) {
        config_maps.patch(TRUST_CONFIG_MAP, &PatchParams::apply(NAME).force(), &Patch::Apply(wanted)).await?;
    }
    Ok(keys)
}

/// Keeps the public half in step with the Secret, in which the ledger's key can be rotated.
pub async fn control(context: Arc<Context>) {
    let pass = || async { ensure(&context.client, &context.config.namespace).await.map(drop) };
    repeat("keys", &context.metrics, context.cluster.inventory_triggers(), pass).await;
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() }
}

fn map<const N: usize>(pairs: [(&str, String); N]) -> Option<BTreeMap<String, String>> {
    Some(pairs.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn keys_secret(keys: Keys) -> Secret {
    let string_data = map([
        (Keys::CA_CERTIFICATE, keys.ca_certificate),
        (Keys::CA_KEY, keys.ca_key),
        (Keys::LEDGER_KEY, keys.ledger_key),
    ]);
    Secret { metadata: named(KEYS_SECRET), string_data, ..Secret::default() }
}

fn read(secret: &Secret) -> Result<Keys, Error> {
    let text = |key: &'static str| {
        let bytes = secret.data.as_ref().and_then(|data| data.get(key));
        bytes.and_then(|bytes| String::from_utf8(bytes.0.clone()).ok()).ok_or(Error::KeyMissing(key))
    };
    Ok(Keys {
        ca_certificate: text(Keys::CA_CERTIFICATE)?,
        ca_key: text(Keys::CA_KEY)?,
        ledger_key: text(Keys::LEDGER_KEY)?,
    })
}

fn trust(keys: &Keys) -> Result<ConfigMap, Error> {
    let verifier_key = keys.signing_key()?.verifier_key().to_string();
    Ok(ConfigMap {
        metadata: ObjectMeta {
            labels: map([("aedile.dev/trust", "true".to_owned())]),
            ..named(TRUST_CONFIG_MAP)
        },
        data: map([(Keys::CA_CERTIFICATE, keys.ca_certificate.clone()), ("verifier-key", verifier_key)]),
        ..ConfigMap::default()
    })
}
