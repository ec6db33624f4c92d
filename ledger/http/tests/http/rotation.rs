//! A new signing key in the release's Secret.

use aedile_ledger::{Error, SecretKey};
use aedile_ledger_http::{pki::Keys, rotate_key};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::api_server::ApiServer;

#[tokio::test]
async fn the_key_in_use_becomes_the_previous_one_and_is_never_lost() {
    let (cluster, old, mount) =
        (ApiServer::default(), SecretKey::generate(), tempfile::TempDir::new().unwrap());
    let files = [(Keys::CA_CERTIFICATE, "a"), (Keys::CA_KEY, "b"), (Keys::LEDGER_KEY, &old.to_pem())];
    let data: serde_json::Map<_, _> =
        files.iter().map(|(name, text)| (name.to_string(), BASE64_STANDARD.encode(text).into())).collect();
    let secret = json!({"metadata": {"resourceVersion": "1"}, "data": data});
    cluster.contents().objects.insert("aedile-keys".into(), secret);
    assert!(Keys::previous_signing_key(mount.path()).unwrap().is_none());

    let rotate = async || rotate_key(cluster.client(), "aedile-system", &old.verifier_key()).await;
    let new = rotate().await.unwrap();
    assert!(matches!(rotate().await, Err(Error::Invalid(why)) if why.contains("restart the ledger")));

    for (name, data) in cluster.contents().objects["aedile-keys"]["data"].as_object().unwrap() {
        std::fs::write(mount.path().join(name), BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap())
            .unwrap();
    }
    assert_eq!(Keys::load(mount.path()).unwrap().signing_key().unwrap().verifier_key(), new);
    assert_eq!(Keys::previous_signing_key(mount.path()).unwrap().unwrap().public(), old.public());
}
