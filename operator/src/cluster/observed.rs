use std::{borrow::Cow, collections::BTreeMap, fmt::Debug, sync::Arc};

use aedile_crds::{
    Agent, AgentSpec, Condition, Invalid, Policy, PolicySpec, Run, RunSpec, RunStatus, Status, Substrate,
    SubstrateSpec, Workflow, WorkflowSpec,
};
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// One of aedile's resources.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Send + Sync + 'static {
    type Spec: Clone + Debug + DeserializeOwned + Send + Sync;
    type Status: Clone
        + Debug
        + Default
        + PartialEq
        + Serialize
        + DeserializeOwned
        + AsRef<Status>
        + Send
        + Sync;
}

impl Kind for Substrate {
    type Spec = SubstrateSpec;
    type Status = Status;
}

impl Kind for Policy {
    type Spec = PolicySpec;
    type Status = Status;
}

impl Kind for Agent {
    type Spec = Arc<AgentSpec>;
    type Status = Status;
}

impl Kind for Workflow {
    type Spec = WorkflowSpec;
    type Status = Status;
}

impl Kind for Run {
    type Spec = RunSpec;
    type Status = RunStatus;
}

/// A resource as the API server has it. Reading one never fails, so a malformed object neither
/// stops the watch nor drops out of sight.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Stored", bound = "")]
pub struct Observed<K: Kind> {
    pub metadata: ObjectMeta,
    pub spec: Result<K::Spec, Unreadable>,
    pub status: K::Status,
}

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub fault: Invalid,
    pub spec: Value,
}

#[derive(Deserialize)]
struct Stored {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

const UNKNOWN_KEY: &str = "unknown key";

impl<K: Kind> From<Stored> for Observed<K> {
    fn from(Stored { metadata, spec, status, rest }: Stored) -> Self {
        // A block that is indented too little lands beside `spec`, and must not be ignored.
        let read = match rest.into_keys().find(|key| key != "apiVersion" && key != "kind") {
            Some(path) => Err(Invalid { path, message: UNKNOWN_KEY.to_owned() }),
            None => serde_path_to_error::deserialize(&spec).map_err(fault),
        };
        let status = K::Status::deserialize(status).unwrap_or_default();
        Self { metadata, spec: read.map_err(|fault| Unreadable { fault, spec }), status }
    }
}

/// Serde's own messages quote values, which may be material.
fn fault(error: serde_path_to_error::Error<serde_json::Error>) -> Invalid {
    let message = match error.inner().to_string() {
        text if text.starts_with("unknown field") => UNKNOWN_KEY.to_owned(),
        text if text.starts_with("missing field") => text,
        _ => "the value is not one that this field takes".to_owned(),
    };
    Invalid { path: format!("spec.{}", error.path()).trim_end_matches('.').to_owned(), message }
}

impl<K: Kind> Observed<K> {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.metadata.generation.unwrap_or_default()
    }

    /// The condition, if it describes the current generation.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status
            .as_ref()
            .condition(type_)
            .filter(|condition| condition.observed_generation == self.generation())
    }

    pub fn is(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(Condition::is_true)
    }
}

impl<K: Kind> Resource for Observed<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
