//! The loader: manifest files in, the resources that the operator would have read out.
//!
//! Files become [`Document`]s that remember their lines, [`Shapes`] reads each as its type, and the
//! catalog's own compiler judges what they mean together. Every [`Problem`] on the way is kept.

mod document;
mod objects;
mod problem;
mod references;
mod shape;
mod state;
#[cfg(test)]
mod tests;
mod yaml;

use std::{collections::BTreeMap, path::PathBuf};

use aedile_crds::{PolicySpec, RunSpec};
use aedile_policies::catalog::{Compiled, ProblemKind, Resources, Subject, compile};

pub use self::{
    document::Document,
    objects::{Identity, Kind, Resource},
    problem::{Problem, refuse, suggest},
    shape::Shapes,
};
use crate::exit::Usage;

pub const DEFAULT_NAMESPACE: &str = "default";

/// The keys of a Secret or ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

/// It has no `Debug`, because it holds Secrets.
#[derive(Default)]
pub struct Manifests {
    pub resources: Resources,
    /// What `resources` mean. ConfigMaps are not folders yet: see [`Manifests::catalog`].
    pub compiled: Compiled,
    /// By name. They are never written anywhere.
    pub secrets: BTreeMap<String, Data>,
    /// Only `aedile serve` starts them.
    pub runs: BTreeMap<Identity, RunSpec>,
    pub errors: Vec<Problem>,
    config_maps: BTreeMap<String, Data>,
    documents: BTreeMap<Identity, Document>,
    /// Volumes that are not there.
    absent: Vec<Problem>,
}

/// Reads files and folders, and fails with every error in them.
pub fn load(paths: &[PathBuf]) -> Result<Manifests, Usage> {
    let manifests = inspect(paths);
    refuse(&manifests.errors).map(|()| manifests)
}

/// Reads what can be read, and leaves the errors to the caller.
pub fn inspect(paths: &[PathBuf]) -> Manifests {
    let mut manifests = Manifests::default();
    manifests.resources.namespaces.insert(DEFAULT_NAMESPACE.to_owned(), BTreeMap::new());
    let mut shapes = Shapes::default();
    for document in document::read(paths, &mut manifests.errors) {
        if let Err(errors) = manifests.add(document, &mut shapes) {
            manifests.errors.extend(errors);
        }
    }
    manifests.anchor_volumes();
    manifests.compiled = compile(&manifests.resources);
    manifests.errors.extend(manifests.compiler_problems(ProblemKind::Invalid));
    manifests.errors.sort();
    manifests
}

impl Manifests {
    /// References to what is absent or not allowed. They stop only the runs that need it.
    pub fn warnings(&self) -> Vec<Problem> {
        let mut warnings =
            [self.compiler_problems(ProblemKind::Unresolved), self.absent_secrets(), self.absent.clone()]
                .concat();
        warnings.sort();
        warnings
    }

    pub fn policies(&self) -> impl Iterator<Item = (&str, &PolicySpec)> {
        self.resources
            .policies
            .iter()
            .filter_map(|(name, source)| Some((name.as_str(), source.spec.as_ref().ok()?)))
    }

    /// The objects of one kind as they were written, by name.
    pub fn documents(&self, kind: Kind) -> impl Iterator<Item = (&str, &Document)> {
        self.documents
            .iter()
            .filter(move |(id, _)| id.kind == kind)
            .map(|(id, document)| (id.name.as_str(), document))
    }

    pub fn document(&self, id: &Identity) -> &Document {
        &self.documents[id]
    }

    fn add(&mut self, document: Document, shapes: &mut Shapes) -> Result<(), Vec<Problem>> {
        let Some(id) = Identity::of(&document).map_err(|problem| vec![problem])? else { return Ok(()) };
        if let Some(first) = self.documents.get(&id) {
            let message = format!("{:?} \"{}\" is already defined at {}", id.kind, id.name, first.position());
            return Err(vec![document.problem("metadata.name", message)]);
        }
        let taken = self.take(&id, &document, shapes);
        self.documents.insert(id, document);
        taken
    }

    fn compiler_problems(&self, kind: ProblemKind) -> Vec<Problem> {
        let problems = self.compiled.problems.iter().filter(|problem| problem.kind == kind);
        let located = problems.map(|problem| {
            let id = match &problem.subject {
                Subject::Substrate(name) => Identity::new(Kind::Substrate, name),
                Subject::Policy(name) => Identity::new(Kind::Policy, name),
                Subject::Workflow { namespace, name } => {
                    Identity { namespace: namespace.clone(), ..Identity::new(Kind::Workflow, name) }
                }
                Subject::Agent { namespace, name } => {
                    Identity { namespace: namespace.clone(), ..Identity::new(Kind::Agent, name) }
                }
            };
            self.document(&id).problem(&problem.path, &problem.message)
        });
        located.collect()
    }
}
