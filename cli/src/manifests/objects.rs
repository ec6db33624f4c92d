//! The kinds that the loader knows, and taking one document into the manifests.

use std::collections::BTreeMap;

use aedile_crds::{API_VERSION, AgentSpec, GROUP, PolicySpec, RunSpec, SubstrateSpec, WorkflowSpec};
use aedile_policies::catalog::config_maps::{CONTENTS_LABEL, PACKAGE, SKILL};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{DEFAULT_NAMESPACE, Data, Document, Manifests, Problem, Shapes, suggest, yaml::Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Namespace,
    Secret,
    ConfigMap,
    Substrate,
    Policy,
    Agent,
    Workflow,
    Run,
    /// Not a resource: `aedile policy test` alone reads it.
    PolicyTest,
}

const KINDS: [(Kind, &str, &str); 9] = [
    (Kind::Namespace, "Namespace", "v1"),
    (Kind::Secret, "Secret", "v1"),
    (Kind::ConfigMap, "ConfigMap", "v1"),
    (Kind::Substrate, "Substrate", API_VERSION),
    (Kind::Policy, "Policy", API_VERSION),
    (Kind::Agent, "Agent", API_VERSION),
    (Kind::Workflow, "Workflow", API_VERSION),
    (Kind::Run, "Run", API_VERSION),
    (Kind::PolicyTest, "PolicyTest", "cli.aedile.dev/v1alpha1"),
];

/// What tells one object from another. On a cluster, every Secret that aedile reads is in the release's
/// namespace, and so is every ConfigMap but a package. Those have no namespace here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Identity {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, namespace: String::new(), name: name.to_owned() }
    }

    /// None, if the document is for another program.
    pub(super) fn of(document: &Document) -> Result<Option<Self>, Problem> {
        let Some(kind) = kind_of(document)? else { return Ok(None) };
        let metadata = |key| document.root.get("metadata")?.get(key)?.text();
        let given = metadata("namespace").filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAMESPACE);
        let namespace = match kind {
            Kind::Agent | Kind::Workflow | Kind::Run => given,
            Kind::ConfigMap if contents(document) == Some(PACKAGE) => given,
            _ => "",
        };
        let name = metadata("name").unwrap_or_default();
        let rule = "lower-case letters, digits, dashes and dots";
        if !is_object_name(name) {
            return Err(document.problem("metadata.name", format!("every object needs a name, of {rule}")));
        }
        if !namespace.is_empty() && !is_object_name(namespace) {
            return Err(document.problem("metadata.namespace", format!("must be {rule}")));
        }
        Ok(Some(Self { kind, namespace: namespace.to_owned(), name: name.to_owned() }))
    }
}

/// What a ConfigMap's label says that it holds.
fn contents(document: &Document) -> Option<&str> {
    document.root.get("metadata")?.get("labels")?.get(CONTENTS_LABEL)?.text()
}

/// Skipping a Policy or a Namespace over a slip in its first two lines would loosen the rules in silence.
fn kind_of(document: &Document) -> Result<Option<Kind>, Problem> {
    let required =
        |key| document.root.get(key).and_then(Node::text).ok_or_else(|| document.problem(key, "is required"));
    let (version, name) = (required("apiVersion")?, required("kind")?);
    let group = version.split('/').next().unwrap_or_default().to_lowercase();
    let ours = group.contains("aedile") || strsim::damerau_levenshtein(&group, GROUP) <= 2;
    let has_group = version.contains('/');
    let misspelt = KINDS.iter().any(|(_, known, expected)| {
        version == *expected && strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()) <= 2
    });
    match KINDS.iter().find(|(_, known, _)| *known == name) {
        Some((kind, _, expected)) if version == *expected => Ok(Some(*kind)),
        Some((_, _, expected)) if ours || !has_group => {
            Err(document.problem("apiVersion", format!("must be {expected} for a {name}")))
        }
        None if ours || misspelt => {
            Err(document
                .problem("kind", format!("unknown kind; {}", suggest(name, &KINDS.map(|kind| kind.1)))))
        }
        _ => Ok(None),
    }
}

fn is_object_name(name: &str) -> bool {
    let is_label = |label: &str| {
        let allowed = label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        allowed && !label.is_empty() && !label.starts_with('-') && !label.ends_with('-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

#[derive(Deserialize, JsonSchema)]
pub struct Resource<S> {
    #[serde(rename = "metadata")]
    _metadata: ObjectMeta,
    pub spec: S,
}

#[derive(Deserialize, JsonSchema)]
struct Namespace {
    metadata: ObjectMeta,
    #[serde(default, rename = "spec")]
    _spec: serde_json::Value,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Secret {
    #[serde(rename = "metadata")]
    _metadata: ObjectMeta,
    #[serde(rename = "type")]
    _type: String,
    #[serde(rename = "immutable")]
    _immutable: bool,
    data: BTreeMap<String, String>,
    string_data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ConfigMap {
    #[serde(rename = "metadata")]
    _metadata: ObjectMeta,
    #[serde(rename = "immutable")]
    _immutable: bool,
    binary_data: BTreeMap<String, String>,
    data: BTreeMap<String, String>,
}

impl Manifests {
    pub(super) fn take(
        &mut self,
        id: &Identity,
        document: &Document,
        shapes: &mut Shapes,
    ) -> Result<(), Vec<Problem>> {
        let name = id.name.clone();
        match id.kind {
            Kind::Namespace => {
                let labels = shapes.read::<Namespace>(document)?.metadata.labels;
                self.resources.namespaces.insert(name, labels.unwrap_or_default());
            }
            Kind::Secret => {
                let Secret { data, string_data, .. } = shapes.read(document)?;
                self.secrets.insert(name, decode(document, ("data", data), ("stringData", string_data))?);
            }
            Kind::ConfigMap => {
                let ConfigMap { binary_data, data, .. } = shapes.read(document)?;
                let data = decode(document, ("binaryData", binary_data), ("data", data))?;
                let files = |data: Data| data.into_iter().map(|(key, bytes)| (key, bytes.into())).collect();
                let labelled = &mut self.resources.config_maps;
                match contents(document) {
                    Some(SKILL) => drop(labelled.skills.insert(name, files(data))),
                    Some(PACKAGE) => {
                        drop(labelled.packages.insert((id.namespace.clone(), name), files(data)))
                    }
                    _ => drop(self.config_maps.insert(name, data)),
                }
            }
            Kind::Substrate => {
                self.resources
                    .substrates
                    .insert(name, shapes.read::<Resource<SubstrateSpec>>(document)?.spec);
            }
            Kind::Policy => {
                self.resources
                    .policies
                    .insert(name, shapes.read::<Resource<PolicySpec>>(document)?.spec.into());
            }
            Kind::Agent => {
                let spec = shapes.read::<Resource<AgentSpec>>(document)?.spec;
                self.resources.agents.insert((id.namespace.clone(), name), spec.into());
            }
            Kind::Workflow => {
                let spec = shapes.read::<Resource<WorkflowSpec>>(document)?.spec;
                self.resources.workflows.insert((id.namespace.clone(), name), spec);
            }
            Kind::Run => {
                let spec = shapes.read::<Resource<RunSpec>>(document)?.spec;
                spec.validate().map_err(|faults| {
                    faults
                        .into_iter()
                        .map(|fault| document.problem(&fault.path, fault.message))
                        .collect::<Vec<_>>()
                })?;
                self.runs.insert(id.clone(), spec);
            }
            Kind::PolicyTest => {}
        }
        Ok(())
    }
}

type Field = (&'static str, BTreeMap<String, String>);

/// The keys of a Secret or ConfigMap. Plain text wins over base64, as it does on a cluster.
fn decode(document: &Document, base64: Field, plain: Field) -> Result<Data, Vec<Problem>> {
    let decoded = (base64.1.into_iter())
        .map(|(key, text)| (base64.0, key, BASE64.decode(text.replace(['\r', '\n'], "")).ok()));
    let given = plain.1.into_iter().map(|(key, text)| (plain.0, key, Some(text.into_bytes())));
    let (mut data, mut problems) = (Data::new(), Vec::new());
    for (field, key, value) in decoded.chain(given) {
        let mut refuse =
            |message: String| problems.push(document.problem(&format!("{field}.{key}"), message));
        match value {
            _ if !is_key(&key) => {
                refuse("a key is letters, digits, '-', '_' and '.', and does not start with '..'".into())
            }
            None => refuse(format!("is not base64; plain text goes under {}", plain.0)),
            Some(value) => drop(data.insert(key, value)),
        }
    }
    if problems.is_empty() { Ok(data) } else { Err(problems) }
}

/// A key becomes the name of a file.
fn is_key(key: &str) -> bool {
    let allowed = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    allowed && key.len() <= 253 && !matches!(key, "" | ".") && !key.starts_with("..")
}
