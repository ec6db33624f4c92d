//! Reaches a release's ledger with nothing but a kubeconfig.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use aedile_ledger::Error;
use futures::FutureExt;
use k8s_openapi::api::{
    core::v1::{ConfigMap, Pod},
    discovery::v1::EndpointSlice,
};
use kube::{Api, api::ListParams};

use super::{
    NativeApi,
    connection::{Dial, invalid},
    user::{User, tunnel::Tunnel},
};
use crate::{
    explain,
    pki::{Keys, Trust},
    tls,
};

const TRUST: &str = "aedile-trust";
const SERVICE: &str = "aedile-ledger";

/// Calls the ledger in `namespace` through a port-forward of the API server. No local port is opened.
pub async fn through_cluster(config: kube::Config, namespace: &str) -> Result<Arc<dyn NativeApi>, Error> {
    Ok(Arc::new(reach(config, namespace).await?))
}

impl Tunnel {
    /// By the same way as [`through_cluster`].
    pub async fn through_cluster(config: kube::Config, namespace: &str) -> Result<Self, Error> {
        reach(config, namespace).await.map(Self)
    }
}

async fn reach(config: kube::Config, namespace: &str) -> Result<User, Error> {
    let cluster = kube::Client::try_from(config.clone()).map_err(|error| invalid(explain(&error)))?;
    let trust = read_trust(&cluster, namespace).await?;
    User::new(port_forward(cluster, namespace), &trust, &config)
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

/// Each connection goes to the next replica, so that one which has just died is not tried twice in a row.
fn port_forward(cluster: kube::Client, namespace: &str) -> Dial {
    let pods = Api::<Pod>::namespaced(cluster.clone(), namespace);
    let (slices, turn) = (Api::namespaced(cluster, namespace), AtomicUsize::new(0));
    Arc::new(move || {
        let (pods, slices, turn) = (pods.clone(), slices.clone(), turn.fetch_add(1, Ordering::Relaxed));
        async move {
            let mut ready = ready_replicas(&slices).await?;
            let first = turn.checked_rem(ready.len()).unwrap_or(0);
            ready.rotate_left(first);
            let mut failure = Error::Unavailable(format!("no pod of the Service {SERVICE} is ready"));
            for pod in ready {
                match pods.portforward(&pod, &[tls::PORT]).await {
                    Ok(mut forward) => {
                        let stream = forward.take_stream(tls::PORT);
                        return Ok(
                            Box::new(stream.ok_or_else(|| invalid("the port was not forwarded"))?) as _
                        );
                    }
                    Err(error) => {
                        failure = not_reached(&format!("`pods/portforward` on the pod {pod}"), error)
                    }
                }
            }
            Err(failure)
        }
        .boxed()
    })
}

async fn ready_replicas(slices: &Api<EndpointSlice>) -> Result<Vec<String>, Error> {
    let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={SERVICE}"));
    let slices =
        slices.list(&of_service).await.map_err(|error| not_reached("`list endpointslices`", error))?;
    let endpoints = slices.items.into_iter().flat_map(|slice| slice.endpoints);
    let ready =
        endpoints.filter(|endpoint| endpoint.conditions.as_ref().and_then(|it| it.ready) != Some(false));
    let names: BTreeSet<_> = ready.filter_map(|endpoint| endpoint.target_ref?.name).collect();
    Ok(names.into_iter().collect())
}

fn not_reached(step: &str, error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            Error::Forbidden(format!("reaching the ledger takes {step}"))
        }
        error => Error::Unavailable(format!("{step} failed: {}", explain(&error))),
    }
}
