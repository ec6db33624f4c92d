//! The Python packages that a namespace's agents and workflows name.

use std::collections::BTreeMap;

use aedile_crds::{AgentSpec, JsonObject, PackageRef, WorkflowSpec};
use aedile_packages::{Caps, Error, Manifest, Package, TOOL_PREFIX};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use super::{NamespaceCatalog, Problem, ProblemKind, Subject, config_maps::ConfigMaps};
use crate::{Material, names_tool};

/// Every node of a namespace's pool is sent its packages, and all catalogs go in one request.
const MAX_BYTES_IN_A_NAMESPACE: usize = 8 << 20;

/// A package from a ConfigMap, as the catalog carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub sha256: String,
    base64: String,
}

impl Archive {
    pub fn read(&self) -> Result<Package, Error> {
        let bytes = BASE64.decode(&self.base64).map_err(|error| Error::Damaged(error.to_string()))?;
        Package::read(bytes.into(), Caps::CONFIG_MAP, Some(&self.sha256))
    }
}

/// Whether `package` is the one that `reference` means, and one that may run under this policy.
pub fn accept(package: &Package, reference: &PackageRef, material: &Material) -> Result<(), String> {
    if reference.sha256.as_ref().is_some_and(|wanted| !wanted.eq_ignore_ascii_case(&package.sha256)) {
        return Err(Error::WrongDigest(package.sha256.clone()).refusal());
    }
    package.check_signers(&material.package_signers).map_err(Error::refusal)
}

/// Puts the packages into `entry`, and gives each Python workflow the inputs that its function takes.
/// One that is downloaded is checked by the node that runs it.
pub(super) fn admit(namespace: &str, entry: &mut NamespaceCatalog, config_maps: &ConfigMaps) -> Vec<Problem> {
    let Ok(policy) = &entry.policy else { return Vec::new() };
    let mut shelf = Shelf { namespace, config_maps, material: &policy.material, read: BTreeMap::new() };
    let mut problems = Vec::new();
    let mut report = |subject: &Subject, (path, message)| {
        problems.push(Problem { subject: subject.clone(), kind: ProblemKind::Unresolved, path, message });
    };
    for (name, spec) in entry.agents.iter().filter(|(_, spec)| !spec.packages.is_empty()) {
        let subject = Subject::Agent { namespace: namespace.to_owned(), name: name.clone() };
        shelf.agent(spec).into_iter().for_each(|fault| report(&subject, fault));
    }
    for (name, spec) in &mut entry.workflows {
        if let Err(message) = shelf.workflow(name, spec) {
            let subject = Subject::Workflow { namespace: namespace.to_owned(), name: name.clone() };
            report(&subject, ("spec.package".to_owned(), message));
        }
    }
    let carried =
        |package: Package| Archive { base64: BASE64.encode(package.archive()), sha256: package.sha256 };
    entry.packages = shelf.read.into_iter().map(|(name, package)| (name, package.map(carried))).collect();
    problems
}

struct Shelf<'a> {
    namespace: &'a str,
    config_maps: &'a ConfigMaps,
    material: &'a Material,
    read: BTreeMap<String, Result<Package, String>>,
}

impl Shelf<'_> {
    /// Each fault's path and message.
    fn agent(&mut self, spec: &AgentSpec) -> Vec<(String, String)> {
        let (mut faults, mut tools, mut all_known) = (Vec::new(), Vec::new(), true);
        for (index, reference) in spec.packages.iter().enumerate() {
            match self.manifest(reference) {
                Ok(Some(manifest)) => {
                    tools.extend(manifest.tools.keys().map(|tool| format!("{TOOL_PREFIX}{tool}")))
                }
                unread => {
                    faults.extend(unread.err().map(|why| (format!("spec.packages[{index}]"), why)));
                    all_known = false;
                }
            }
        }
        for (index, pattern) in
            spec.tools.iter().enumerate().filter(|(_, tool)| tool.starts_with(TOOL_PREFIX))
        {
            if all_known && !tools.iter().any(|tool| names_tool(&spec.tools[index..=index], tool)) {
                faults.push((
                    format!("spec.tools[{index}]"),
                    format!("no package of the agent has \"{pattern}\""),
                ));
            }
        }
        faults
    }

    fn workflow(&mut self, name: &str, spec: &mut WorkflowSpec) -> Result<(), String> {
        let Some(reference) = &spec.package else { return Ok(()) };
        let Some(manifest) = self.manifest(reference)? else { return Ok(()) };
        let (_, function) = manifest.workflow(name)?;
        if spec.inputs.0.is_empty() {
            spec.inputs = JsonObject(function.parameters.clone());
        }
        Ok(())
    }

    fn manifest(&mut self, reference: &PackageRef) -> Result<Option<&Manifest>, String> {
        let Some(name) = &reference.config_map else {
            let url = reference.url.as_deref().and_then(|url| url::Url::parse(url).ok());
            let host = url.as_ref().and_then(url::Url::host_str).unwrap_or_default();
            let listed = !self.material.host_rules(host).is_empty();
            return if listed {
                Ok(None)
            } else {
                Err("no Policy of this namespace lists its host".to_owned())
            };
        };
        if !self.read.contains_key(name) {
            self.read.insert(name.clone(), self.load(name));
        }
        let package = self.read[name].as_ref()?;
        accept(package, reference, self.material).map(|()| Some(&package.manifest))
    }

    fn load(&self, name: &str) -> Result<Package, String> {
        let files: Vec<_> = self.config_maps.package(self.namespace, name)?.values().collect();
        let [archive] = files[..] else {
            return Err(format!("ConfigMap \"{name}\" must have one key, which holds the archive"));
        };
        let package = Package::read(archive.clone(), Caps::CONFIG_MAP, None).map_err(Error::refusal)?;
        let held: usize = self.read.values().flatten().map(|package| package.archive().len()).sum();
        if held + archive.len() > MAX_BYTES_IN_A_NAMESPACE {
            let limit = MAX_BYTES_IN_A_NAMESPACE >> 20;
            return Err(format!(
                "the namespace has over {limit} MiB of packages in ConfigMaps; name this one by url"
            ));
        }
        Ok(package)
    }
}
