//! What resources refer to outside aedile's own kinds: Secrets, ConfigMaps, claims and folders.

use std::path::Path;

use aedile_crds::{HostPath, SecretKeyRef, Volume};
use aedile_policies::catalog::Resources;

use super::{Identity, Kind, Manifests, Problem};

/// Every volume, with the object and the field that name it. An invalid spec is left as it was written.
pub(super) fn volumes(resources: &mut Resources) -> Vec<(Identity, String, &mut Volume)> {
    let mut volumes = Vec::new();
    for (name, source) in &mut resources.policies {
        let valid = source.spec.iter_mut().filter(|spec| spec.validate().is_ok());
        for (index, folder) in valid.flat_map(|spec| &mut spec.folders).enumerate() {
            volumes.push((
                Identity::new(Kind::Policy, name),
                format!("spec.folders[{index}].volume"),
                &mut folder.volume,
            ));
        }
    }
    for (name, spec) in resources.substrates.iter_mut().filter(|(_, spec)| spec.validate().is_ok()) {
        for (field, server) in [("llamaServer", &mut spec.llama_server), ("vllm", &mut spec.vllm)] {
            let Some(volume) = server.as_mut().and_then(|server| server.model.volume.as_mut()) else {
                continue;
            };
            volumes.push((
                Identity::new(Kind::Substrate, name),
                format!("spec.{field}.model.volume"),
                volume,
            ));
        }
    }
    volumes
}

pub(super) fn host_path(path: &Path) -> std::io::Result<Volume> {
    let path = path.to_str().ok_or_else(|| std::io::Error::other("its path is not UTF-8"))?.to_owned();
    Ok(Volume { host_path: Some(HostPath { path }), ..Volume::default() })
}

impl Manifests {
    /// Turns claims and relative paths into absolute ones, so that a stored catalog works from anywhere.
    pub(super) fn anchor_volumes(&mut self) {
        for (owner, field, volume) in volumes(&mut self.resources) {
            let document = &self.documents[&owner];
            let (path, absent) =
                match (&volume.persistent_volume_claim, &volume.host_path, &volume.config_map) {
                    (Some(claim), None, None) => {
                        let name = &claim.claim_name;
                        (
                            name,
                            format!(
                                "claim \"{name}\" must exist on a cluster; embedded, its folder is missing:"
                            ),
                        )
                    }
                    (None, Some(host), None) => (&host.path, "there is no folder".into()),
                    (None, None, Some(map)) if !self.config_maps.contains_key(&map.name) => {
                        let message = format!("ConfigMap \"{}\" is not in these manifests", map.name);
                        self.absent.push(document.problem(&field, message));
                        continue;
                    }
                    _ => continue,
                };
            match document.beside(path).and_then(|path| Ok((host_path(&path)?, path))) {
                Ok((anchored, path)) => {
                    if !path.is_dir() {
                        self.absent.push(document.problem(&field, format!("{absent} {}", path.display())));
                    }
                    *volume = anchored;
                }
                Err(error) => {
                    self.errors.push(document.problem(&field, format!("cannot be located: {error}")))
                }
            }
        }
    }

    pub fn secret(&self, reference: &SecretKeyRef) -> Option<&[u8]> {
        self.secrets.get(&reference.name)?.get(&reference.key).map(Vec::as_slice)
    }

    pub(super) fn absent_secrets(&self) -> Vec<Problem> {
        let mut references = Vec::new();
        for (name, spec) in &self.resources.substrates {
            if let Some((engine, server)) = spec.server()
                && let Some(token) = &server.model.token_secret_ref
            {
                let path = format!("spec.{}.model.tokenSecretRef", engine.field());
                references.push((Identity::new(Kind::Substrate, name), path, token));
            }
            for (backend, endpoint) in [("openai", &spec.openai), ("anthropic", &spec.anthropic)] {
                let Some(endpoint) = endpoint else { continue };
                for (field, secret) in [
                    ("apiKeySecretRef", &endpoint.api_key_secret_ref),
                    ("caSecretRef", &endpoint.ca_secret_ref),
                ] {
                    let path = format!("spec.{backend}.{field}");
                    references.extend(
                        secret.as_ref().map(|secret| (Identity::new(Kind::Substrate, name), path, secret)),
                    );
                }
            }
        }
        for (name, spec) in self.policies() {
            let secrets = spec.secrets().into_iter();
            references
                .extend(secrets.map(|(path, secret)| (Identity::new(Kind::Policy, name), path, secret)));
        }
        let absent = references.into_iter().filter(|(_, _, secret)| self.secret(secret).is_none());
        let describe = |(owner, path, SecretKeyRef { name, key }): (Identity, String, &SecretKeyRef)| {
            let message = if self.secrets.contains_key(name) {
                format!("Secret \"{name}\" has no key \"{key}\"")
            } else {
                format!("Secret \"{name}\" is not in these manifests")
            };
            self.documents[&owner].problem(&path, message)
        };
        absent.map(describe).collect()
    }
}
