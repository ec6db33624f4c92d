//! Gives a release's ledger a new signing key.

use aedile_ledger::{Error, SecretKey, VerifierKey};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, api::PostParams};

use crate::{explain, pki::Keys};

const NAME: &str = "aedile-keys";

/// Puts a new key in the Secret and makes `in_use` the previous one. The ledger hands over when it next starts.
pub async fn rotate_key(
    cluster: kube::Client,
    namespace: &str,
    in_use: &VerifierKey,
) -> Result<VerifierKey, Error> {
    let secrets = Api::<Secret>::namespaced(cluster, namespace);
    let mut secret = secrets.get(NAME).await.map_err(refused)?;
    let (data, new) = (secret.data.get_or_insert_default(), SecretKey::generate());
    let old = data.insert(Keys::LEDGER_KEY.to_owned(), ByteString(new.to_pem().into())).unwrap_or_default();
    // A second rotation before the handover would destroy the only key that the database accepts.
    if SecretKey::from_pem(&String::from_utf8_lossy(&old.0))?.public() != in_use.public() {
        return Err(Error::Invalid(format!(
            "the Secret {NAME} has a key that the ledger does not use yet; restart the ledger to finish that rotation"
        )));
    }
    data.insert(Keys::PREVIOUS_LEDGER_KEY.to_owned(), old);
    // The object carries the version that was read, so of two rotations at once, one fails.
    secrets.replace(NAME, &PostParams::default(), &secret).await.map_err(refused)?;
    Ok(new.verifier_key())
}

fn refused(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            Error::Forbidden(format!("rotating the key takes `get` and `update` on the Secret {NAME}"))
        }
        error => Error::Unavailable(format!("Secret {NAME}: {}", explain(&error))),
    }
}
