//! What manifests put in a state folder. Other commands may be using it at the same time.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::Path,
};

use aedile_policies::catalog::{Catalog, compile};
use anyhow::Context;
use tempfile::{NamedTempFile, TempDir};

use super::{
    Data, Identity, Kind, Manifests,
    references::{host_path, volumes},
};

impl Manifests {
    /// The catalog for embedded mode, in which every volume is an absolute `hostPath`. ConfigMaps
    /// become folders under `STATE/configmaps`, and each `cache` claim a link under `STATE/claims`.
    pub fn catalog(&self, state: &Path) -> anyhow::Result<Catalog> {
        self.install(state).with_context(|| format!("cannot write to {}", state.display()))
    }

    fn install(&self, state: &Path) -> io::Result<Catalog> {
        fs::create_dir_all(state.join("configmaps"))?;
        let state = state.canonicalize()?;
        let config_maps = state.join("configmaps");

        let mut resources = self.resources.clone();
        let mut mounted = Vec::new();
        for (_, _, volume) in volumes(&mut resources) {
            let Some(name) = volume.config_map.take().map(|map| map.name) else { continue };
            *volume = host_path(&config_maps.join(&name))?;
            if let Some(data) = self.config_maps.get(&name) {
                write_config_map(&state, &config_maps.join(&name), data)?;
                mounted.push(name);
            }
        }
        remove_others(&config_maps, |name| mounted.iter().any(|kept| kept == name))?;

        for (name, spec) in &resources.substrates {
            if let Some(claim) = spec.server().and_then(|(_, server)| server.cache.as_ref()) {
                let folder =
                    self.documents[&Identity::new(Kind::Substrate, name)].beside(&claim.claim_name)?;
                link_claim(&state.join("claims"), &claim.claim_name, &folder)?;
            }
        }
        Ok(compile(&resources).catalog)
    }
}

/// Drafts are made outside the folder, where no agent can come across them.
fn write_config_map(state: &Path, folder: &Path, data: &Data) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (key, content) in data {
        let file = folder.join(key);
        if fs::read(&file).ok().as_ref() != Some(content) {
            let mut draft = NamedTempFile::new_in(state)?;
            draft.write_all(content)?;
            draft.as_file().sync_all()?;
            draft.persist(file)?;
        }
    }
    remove_others(folder, |key| data.contains_key(key))
}

fn remove_others(folder: &Path, keep: impl Fn(&str) -> bool) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().to_str().is_some_and(&keep) {
            let remove = if entry.path().is_dir() { fs::remove_dir_all } else { fs::remove_file };
            match remove(entry.path()) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removed => removed?,
            }
        }
    }
    Ok(())
}

fn link_claim(claims: &Path, name: &str, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::create_dir_all(claims)?;
    let scratch = TempDir::new_in(claims)?;
    let draft = scratch.path().join(name);
    std::os::unix::fs::symlink(folder, &draft)?;
    fs::rename(draft, claims.join(name))
}
