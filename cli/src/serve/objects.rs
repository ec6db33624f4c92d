//! The Run objects of the manifests, which the operator would submit on a cluster.

use aedile_crds::RunSpec;
use aedile_ledger::{
    Digest, OperatorApi,
    api::{RunObject, Submission},
};

use crate::{
    manifests::{Identity, Manifests},
    output,
    session::local_user,
};

/// Each starts once, however often it is served. One that asks for something else is a new run.
pub async fn start(manifests: &Manifests, ledger: &dyn OperatorApi) -> anyhow::Result<()> {
    for (id, spec) in &manifests.runs {
        let started = match ledger.submit(submission(id, spec)?).await {
            Ok(view) if spec.cancel => ledger.cancel(view.run, &local_user()).await,
            started => started,
        };
        if let Err(error) = started {
            output::warn(format_args!("the Run {}/{} was not started: {error}", id.namespace, id.name));
        }
    }
    Ok(())
}

fn submission(Identity { namespace, name, .. }: &Identity, spec: &RunSpec) -> anyhow::Result<Submission> {
    let (agent, message, class) = (spec.target().to_string(), spec.text(), spec.class);
    let uid = Digest::leaf(&serde_json::to_vec(&(name, &agent, &message, class))?).to_string();
    let object = Some(RunObject { name: name.clone(), uid });
    Ok(Submission {
        namespace: namespace.clone(),
        agent,
        message,
        class,
        by: local_user(),
        object,
        ..Submission::default()
    })
}
