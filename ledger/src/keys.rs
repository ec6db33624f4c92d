//! Ed25519 keys. The ledger keeps one until it is rotated; a node makes one at each start and is known by it.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};

use crate::hex_bytes::hex_bytes;
use crate::{Digest, Error, VerifierKey};

hex_bytes! {
    /// An Ed25519 public key. It is also a node's identifier.
    PublicKey, 32
}

hex_bytes! {
    /// An Ed25519 signature.
    Signature, 64
}

impl PublicKey {
    pub(crate) fn verifies(&self, message: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        VerifyingKey::from_bytes(&self.0).and_then(|key| key.verify_strict(message, &signature)).is_ok()
    }
}

/// An Ed25519 private key.
#[derive(Clone)]
pub struct SecretKey(SigningKey);

impl SecretKey {
    pub fn generate() -> Self {
        Self(SigningKey::from_bytes(&random()))
    }

    /// Reads a PKCS #8 document.
    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        SigningKey::from_pkcs8_pem(pem)
            .map(Self)
            .map_err(|error| Error::Invalid(format!("not an Ed25519 private key in PKCS #8 PEM: {error}")))
    }

    /// A version 1 PKCS #8 document, which OpenSSL and rcgen read too.
    pub fn to_pem(&self) -> String {
        let key = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        key.to_pkcs8_pem(LineEnding::LF).expect("a key of fixed size always encodes").to_string()
    }

    /// Reads the key at `path`, making it first (mode 0600) if there is none. Processes that race get one key.
    pub fn load_or_create(path: &Path) -> io::Result<Self> {
        if !path.try_exists()? {
            let folder = folder_of(path);
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(Self::generate().to_pem().as_bytes())?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => return Err(lost.error),
                _ => File::open(folder)?.sync_all()?,
            }
        }
        Self::from_pem(&std::fs::read_to_string(path)?).map_err(io::Error::other)
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// What an auditor needs in order to check a ledger that signs with this key.
    pub fn verifier_key(&self) -> VerifierKey {
        VerifierKey::from(self.public())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Signature {
        Signature(self.0.sign(message).to_bytes())
    }

    /// Bytes that only this key's holder can compute, to hide one secret of their length under.
    pub(crate) fn pad(&self) -> Digest {
        Digest::keyed(self.0.as_bytes(), b"pad")
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
