//! The resource types of aedile.dev and their validation.
//!
//! A [`Substrate`] is a place where inference can run. A [`Policy`] says, for the namespaces it
//! selects, which [`Class`] of material may go to which of them. An [`Agent`] narrows what the
//! policies allow, a [`Workflow`] declares steps over agents, and a [`Run`] is one execution of either.
//!
//! Every spec refuses unknown keys, and its `validate` repeats what the API server checks, because
//! embedded mode has no API server. Doc comments on fields are what `kubectl explain` prints.

mod agent;
mod budget;
mod class;
pub mod definitions;
mod json;
mod llama;
pub mod managed;
mod package;
mod pod;
mod policy;
mod run;
mod schedule;
mod selector;
mod status;
mod substrate;
mod validation;
mod vllm;
mod weights;
mod workflow;

pub use agent::*;
pub use budget::*;
pub use class::*;
pub use json::*;
pub use managed::{Engine, Managed, ModelServer};
pub use package::*;
pub use pod::*;
pub use policy::*;
pub use run::*;
pub use schedule::*;
pub use selector::*;
pub use status::*;
pub use substrate::*;
pub use validation::Invalid;
pub use weights::ModelSource;
pub use workflow::*;

/// The API group of every resource.
pub const GROUP: &str = "aedile.dev";
/// The `apiVersion` of every resource.
pub const API_VERSION: &str = "aedile.dev/v1alpha1";
/// The namespace label that names an organisation.
pub const ORG_LABEL: &str = "aedile.dev/org";
/// The annotation that holds a Policy's signature.
pub const SIGNATURE_ANNOTATION: &str = "aedile.dev/signature";
/// The annotation that holds the time at which a Policy was signed.
pub const SIGNED_AT_ANNOTATION: &str = "aedile.dev/signed-at";

// Unset fields are never serialised, so a field added later changes no digest and no signature.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
