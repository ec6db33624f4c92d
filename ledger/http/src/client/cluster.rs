//! Reaches a release's ledger with nothing but a kubeconfig.

use std::sync::Arc;

use aedile_ledger::{Error, UserApi};
use futures::FutureExt;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::Api;

use super::{
    connection::{Dial, invalid},
    user::User,
};
use crate::{
    explain,
    pki::{Keys, Trust},
    tls,
};

const TRUST: &str = "aedile-trust";
const LEDGER_POD: &str = "aedile-ledger-0";

/// Calls the ledger in `namespace` through a port-forward of the API server. No local port is opened.
pub async fn through_cluster(config: kube::Config, namespace: &str) -> Result<Arc<dyn UserApi>, Error> {
    let cluster = kube::Client::try_from(config.clone()).map_err(|error| invalid(explain(&error)))?;
    let trust = read_trust(&cluster, namespace).await?;
    Ok(Arc::new(User::new(port_forward(Api::namespaced(cluster, namespace)), &trust, &config)?))
}

async fn read_trust(cluster: &kube::Client, namespace: &str) -> Result<Trust, Error> {
    let found = Api::<ConfigMap>::namespaced(cluster.clone(), namespace).get(TRUST).await;
    let absent = || {
        format!(
            "cannot read the ConfigMap {TRUST} in the namespace {namespace:?}; \
             if aedile is installed in another, name it with --system-namespace"
        )
    };
    let object = found.map_err(|error| match error {
        kube::Error::Api(status) if status.code == 401 => Error::Unauthenticated(status.message),
        kube::Error::Api(status) if status.code == 403 => Error::Forbidden(absent()),
        kube::Error::Api(status) if status.code == 404 => Error::Unavailable(absent()),
        error => Error::Unavailable(format!("cannot reach the cluster: {}", explain(&error))),
    })?;
    let pem = object.data.and_then(|mut data| data.remove(Keys::CA_CERTIFICATE)).unwrap_or_default();
    Ok(Trust::from_pem(&pem)?)
}

fn port_forward(pods: Api<Pod>) -> Dial {
    Arc::new(move || {
        let pods = pods.clone();
        async move {
            let mut forward = pods.portforward(LEDGER_POD, &[tls::PORT]).await.map_err(not_forwarded)?;
            let stream =
                forward.take_stream(tls::PORT).ok_or_else(|| invalid("the port was not forwarded"))?;
            Ok(Box::new(stream) as _)
        }
        .boxed()
    })
}

fn not_forwarded(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            Error::Forbidden(format!("reaching the ledger takes `pods/portforward` on the pod {LEDGER_POD}"))
        }
        error => {
            Error::Unavailable(format!("cannot forward a port to the pod {LEDGER_POD}: {}", explain(&error)))
        }
    }
}
