//! The copy of an agent or a workflow that a run keeps from its start.

use aedile_crds::{Definitions, Target, WorkflowSpec};
use aedile_workflows::Inputs;
use serde::de::DeserializeOwned;

use crate::Error;
use crate::entry::Submitted;
use crate::store::{Db, definitions};

/// How many agents an error lists.
const AGENTS_LISTED: u32 = 20;

/// The payload of a run of `target`, without its text.
pub(super) async fn snapshot(db: &mut Db, namespace: &str, target: &str) -> Result<Submitted, Error> {
    let root = match Target::parse(target) {
        agent @ Target::Agent(_) => {
            return Ok(Submitted { agent: spec(db, namespace, agent).await?, ..Submitted::default() });
        }
        Target::Workflow(name) => name.to_owned(),
    };
    let (mut gathered, mut pending) =
        (Definitions { root, ..Definitions::default() }, vec![target.to_owned()]);
    while let Some(next) = pending.pop() {
        match Target::parse(&next) {
            agent @ Target::Agent(name) if !gathered.agents.contains_key(name) => {
                gathered.agents.insert(name.to_owned(), spec(db, namespace, agent).await?);
            }
            workflow @ Target::Workflow(name) if !gathered.workflows.contains_key(name) => {
                let workflow: WorkflowSpec = spec(db, namespace, workflow).await?;
                pending.extend(workflow.targets().map(|target| target.to_string()));
                gathered.workflows.insert(name.to_owned(), workflow);
            }
            _ => {}
        }
    }
    Ok(Submitted { workflow: Some(gathered), ..Submitted::default() })
}

async fn spec<T: DeserializeOwned>(db: &mut Db, namespace: &str, target: Target<'_>) -> Result<T, Error> {
    if let Some(spec) = definitions::spec(db, namespace, target).await? {
        return Ok(spec);
    }
    let known = definitions::names(db, namespace, AGENTS_LISTED).await?;
    Err(Error::UnknownAgent { namespace: namespace.to_owned(), agent: target.to_string(), known })
}

/// So that a mistake in them starts no run.
pub(super) fn check_inputs(submitted: &Submitted) -> Result<(), Error> {
    let Some(workflow) = submitted.workflow.as_ref().and_then(Definitions::spec) else { return Ok(()) };
    let inputs = Inputs::new(&workflow.inputs);
    inputs.and_then(|inputs| inputs.accept_text(&submitted.text)).map(drop).map_err(Error::Invalid)
}
