use aedile_crds::{Invalid, PolicySpec, SecretKeyRef, SubstrateSpec, Volume};

use crate::{Config, cluster::Inventory, keys::KEYS_SECRET, status::Outcome};

/// The Secrets and volumes that a spec names, each with the path of its field.
#[derive(Default)]
pub struct References<'a> {
    secrets: Vec<(String, &'a SecretKeyRef)>,
    volumes: Vec<(String, Volume)>,
}

impl<'a> References<'a> {
    pub fn of_policy(spec: &'a PolicySpec) -> Self {
        let folders = spec.folders.iter().enumerate();
        Self {
            secrets: spec.secrets(),
            volumes: folders
                .map(|(index, folder)| (format!("spec.folders[{index}].volume"), folder.volume.clone()))
                .collect(),
        }
    }

    pub fn of_substrate(spec: &'a SubstrateSpec) -> Self {
        let mut references = Self::default();
        for (api, endpoint) in [("openai", &spec.openai), ("anthropic", &spec.anthropic)] {
            let Some(endpoint) = endpoint else { continue };
            for (field, secret) in
                [("apiKeySecretRef", &endpoint.api_key_secret_ref), ("caSecretRef", &endpoint.ca_secret_ref)]
            {
                references
                    .secrets
                    .extend(secret.as_ref().map(|secret| (format!("spec.{api}.{field}"), secret)));
            }
        }
        if let Some((engine, server)) = spec.server() {
            let path = |field| format!("spec.{}.{field}", engine.field());
            let token = server.model.token_secret_ref.as_ref();
            references.secrets.extend(token.map(|token| (path("model.tokenSecretRef"), token)));
            for (field, volume) in [
                ("model.volume", server.model.volume.clone()),
                ("cache", server.cache.clone().map(Volume::from)),
            ] {
                references.volumes.extend(volume.map(|volume| (path(field), volume)));
            }
        }
        references
    }

    /// Refuses what no pool may mount, whether or not it exists.
    pub fn permitted(&self, config: &Config) -> Result<(), Invalid> {
        let refuse =
            |path: &str, message: &str| Err(Invalid { path: path.to_owned(), message: message.to_owned() });
        let own = [
            KEYS_SECRET,
            &config.ledger_secret,
            &config.ledger_tls_secret,
            &config.node_agent.gateway_secret,
        ];
        if let Some((path, _)) = self.secrets.iter().find(|(_, secret)| own.contains(&secret.name.as_str())) {
            return refuse(path, "that Secret is the ledger's or the gateway's");
        }
        for (path, volume) in &self.volumes {
            if volume.host_path.is_some() {
                return refuse(path, "hostPath works only in embedded mode; on a cluster, use a claim");
            }
            if volume
                .persistent_volume_claim
                .as_ref()
                .is_some_and(|claim| claim.claim_name == config.ledger_claim)
            {
                return refuse(path, "that claim holds the ledger");
            }
        }
        Ok(())
    }

    pub fn unresolved(&self, inventory: &Inventory) -> Option<Outcome> {
        let secrets = self.secrets.iter().map(|(path, secret)| (path, inventory.missing_secret(secret)));
        let volumes = self.volumes.iter().map(|(path, volume)| (path, inventory.missing_volume(volume)));
        Outcome::unresolved(
            secrets.chain(volumes).filter_map(|(path, missing)| Some(format!("{path}: {}", missing?))),
        )
    }
}
