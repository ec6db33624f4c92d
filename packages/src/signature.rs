//! Ed25519 signatures over a package's sorted file digests: a key and its signature on each line.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

use crate::Error;

/// Keeps a signature made for anything else from passing as a package's.
const DOMAIN: &str = "aedile.dev/package-signature/v1\n";
const KEY_PREFIX: &str = "ed25519:";
const MAX_SIGNERS: usize = 64;

type Pairs = BTreeMap<String, String>;

/// The domain, and then what `sha256sum` would print. No name holds a line break.
fn message(files: &Pairs) -> String {
    files.iter().fold(DOMAIN.to_owned(), |message, (name, digest)| message + digest + "  " + name + "\n")
}

pub fn add(mut signers: Pairs, key: &SigningKey, files: &Pairs) -> Vec<u8> {
    let signature = key.sign(message(files).as_bytes());
    signers.insert(
        format!("{KEY_PREFIX}{}", BASE64.encode(key.verifying_key().as_bytes())),
        BASE64.encode(signature.to_bytes()),
    );
    signers.iter().flat_map(|(key, signature)| format!("{key} {signature}\n").into_bytes()).collect()
}

/// One signature that fails refuses the package, whoever made it.
pub fn verify(signatures: &[u8], files: &Pairs) -> Result<Pairs, Error> {
    let message = message(files);
    let holds = |line: &str| {
        let (key, signature) = line.split_once(' ')?;
        let public =
            VerifyingKey::try_from(BASE64.decode(key.strip_prefix(KEY_PREFIX)?).ok()?.as_slice()).ok()?;
        let parsed = Signature::from_slice(&BASE64.decode(signature).ok()?).ok()?;
        public.verify_strict(message.as_bytes(), &parsed).ok()?;
        Some((key.to_owned(), signature.to_owned()))
    };
    let signatures = String::from_utf8_lossy(signatures);
    if signatures.lines().count() > MAX_SIGNERS {
        return Err(crate::damaged(format_args!("it has more than {MAX_SIGNERS} signatures")));
    }
    signatures.lines().map(holds).collect::<Option<_>>().ok_or(Error::Altered)
}
