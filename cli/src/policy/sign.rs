//! `aedile policy sign` and `aedile policy keygen`.

use std::{
    fs::OpenOptions,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use aedile_policies::signature::{self, TrustedKey};
use anyhow::Context;
use ed25519_dalek::{
    SigningKey,
    pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes, spki::der::pem::LineEnding},
};
use jiff::{Timestamp, Unit};
use serde_json::{Value, json};

use super::files;
use crate::{
    capped,
    exit::{Exit, Usage},
    manifests::{self, Kind},
    options::Options,
    output,
    words::count,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An Ed25519 private key in PEM, from `aedile policy keygen` or OpenSSL
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct KeygenArgs {
    /// Where to write the private key; an existing file is never replaced
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Args {
    pub fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let manifests = manifests::load(files(options)?)?;
        let key = read_key(&self.key)?;
        let now = Timestamp::now().round(Unit::Millisecond)?;
        let mut policies = Vec::new();
        for (name, document) in manifests.documents(Kind::Policy) {
            // As it was written: the loader has turned the claims of its own copy into paths.
            let mut policy = document.to_json();
            for (annotation, value) in signature::sign(name, &policy["spec"], now, &key)? {
                policy["metadata"]["annotations"][annotation] = Value::String(value);
            }
            policies.push(policy);
        }
        if policies.is_empty() {
            return Err(Usage("the manifests have no Policy to sign".into()).into());
        }

        if options.json {
            output::json(&json!({"apiVersion": "v1", "kind": "List", "items": policies}))?;
        } else {
            let documents = policies.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?;
            let text = documents.join("---\n");
            output::print(text.strip_suffix('\n').unwrap_or(&text))?;
        }
        output::note(format_args!(
            "{} made with {}",
            count(policies.len() as u64, "signature"),
            TrustedKey::from(&key)
        ));
        Ok(Exit::Success)
    }
}

pub fn read_key(path: &Path) -> Result<SigningKey, Usage> {
    let pem = capped::short_file(path)
        .map_err(|error| Usage(format!("cannot read {}: {error}", path.display())))?;
    SigningKey::from_pkcs8_pem(encoding_rs::UTF_8.decode(&pem).0.trim()).map_err(|_| {
        Usage(format!(
            "{} is not an unencrypted Ed25519 private key; `aedile policy keygen` makes one",
            path.display()
        ))
    })
}

impl KeygenArgs {
    pub fn run(self, options: &Options) -> anyhow::Result<Exit> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).context("the system has no random numbers to give")?;
        // Without the public half, which is the form that OpenSSL reads.
        let pem = KeypairBytes { secret_key: seed, public_key: None }.to_pkcs8_pem(LineEnding::LF)?;
        let mut file = (OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.out))
            .map_err(|error| Usage(format!("cannot create {}: {error}", self.out.display())))?;
        (file.write_all(pem.as_bytes()).and_then(|()| file.sync_all()))
            .with_context(|| format!("cannot write {}", self.out.display()))?;

        let public = TrustedKey::from(&SigningKey::from_bytes(&seed));
        if options.json { output::json(&json!({"publicKey": public})) } else { output::print(public) }?;
        Ok(Exit::Success)
    }
}
