//! Whether a pool is rolled out, and if not, why. Messages name no pod and count no restarts, so a
//! pool that keeps failing in the same way does not keep changing a status.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{ContainerStatus, Pod, PodCondition},
};
use kube::ResourceExt;

use super::{
    Desired, POOL_LABEL, Rejections, Workload, downloads::Downloads, model::PREPARE,
    workload::REVISION_ANNOTATION,
};
use crate::status::{Outcome, State, reason};

#[derive(Default)]
pub struct Rollouts {
    pub pods: Vec<Arc<Pod>>,
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    pub rejections: Rejections,
    pub downloads: Downloads,
}

impl Rollouts {
    pub fn obstacles(&self, pools: &Desired) -> BTreeMap<String, Outcome> {
        let mut pods = BTreeMap::<&str, Vec<&Pod>>::new();
        for pod in self.pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            pods.entry(pod.labels().get(POOL_LABEL).map_or("", String::as_str)).or_default().push(pod);
        }
        let obstacles = pools.iter().filter_map(|(name, pool)| {
            let obstacle = match pool {
                Ok(workload) => self.obstacle(workload, pods.remove(name.as_str()).unwrap_or_default())?,
                Err(missing) => missing.clone(),
            };
            let message = format!("pool {name}: {}", obstacle.message);
            Some((name.clone(), Outcome::new(obstacle.state, obstacle.reason, message)))
        });
        obstacles.collect()
    }

    /// Rolled out means that a pod of this revision is ready and no older one is. It does not mean
    /// all pods, or one lost node would stop every Run.
    fn obstacle(&self, workload: &Workload, pods: Vec<&Pod>) -> Option<Outcome> {
        let (mut current, older): (Vec<_>, Vec<_>) = pods
            .into_iter()
            .partition(|pod| pod.annotations().get(REVISION_ANNOTATION) == Some(&workload.revision));
        let is_ready = |pod: &&Pod| condition(pod, "Ready").is_some_and(|ready| ready.status == "True");
        if current.iter().any(is_ready) && !older.iter().any(is_ready) {
            return None;
        }
        if let Some(why) = self.rejections.get(&workload.pool) {
            return Some(Outcome::new(
                State::Blocked,
                "PoolRejected",
                format!("the API server refused it: {why}"),
            ));
        }
        if self.daemon_sets.iter().any(|set| has_no_nodes(set, workload)) {
            return Some(Outcome::new(
                State::Stalled,
                "NoNodes",
                "no node matches its nodeSelector and tolerations",
            ));
        }
        current.sort_by_key(|pod| &pod.metadata.name);
        let trouble = current.into_iter().find_map(|pod| trouble(pod, self.downloads.get(&workload.pool)));
        Some(
            trouble
                .unwrap_or_else(|| Outcome::new(State::Progressing, "RollingOut", "its pods are starting")),
        )
    }
}

fn has_no_nodes(set: &DaemonSet, workload: &Workload) -> bool {
    let annotations =
        set.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref()?.annotations.as_ref());
    let is_current = annotations.and_then(|all| all.get(REVISION_ANNOTATION)) == Some(&workload.revision);
    let status = set.status.as_ref().filter(|status| status.observed_generation == set.metadata.generation);
    is_current && status.is_some_and(|status| status.desired_number_scheduled == 0)
}

fn condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == type_)
}

fn trouble(pod: &Pod, download: Option<&String>) -> Option<Outcome> {
    if let Some(unscheduled) = condition(pod, "PodScheduled").filter(|scheduled| scheduled.status == "False")
    {
        return Some(Outcome::new(
            State::Blocked,
            "Unschedulable",
            unscheduled.message.clone().unwrap_or_default(),
        ));
    }
    let status = pod.status.as_ref()?;
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    containers
        .filter(|container| !container.ready)
        .find_map(|container| container_trouble(container, download))
}

fn container_trouble(container: &ContainerStatus, download: Option<&String>) -> Option<Outcome> {
    let (name, state) = (&container.name, container.state.as_ref()?);
    let failing = |message: String| Some(Outcome::new(State::Blocked, "PodFailing", message));
    match state.waiting.as_ref().and_then(|waiting| waiting.reason.as_deref()) {
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => {
            failing(format!("the image {} cannot be pulled", container.image))
        }
        Some("CreateContainerConfigError" | "CreateContainerError") => {
            failing(format!("container {name} cannot be created; `kubectl describe pod` says why"))
        }
        // A download that is resumed after a failure is news again once it moves.
        _ if name == PREPARE
            && state.running.is_some()
            && (download.is_some() || container.restart_count == 0) =>
        {
            let progress = download.map(|words| format!(": {words}")).unwrap_or_default();
            Some(Outcome::new(
                State::Progressing,
                reason::LOADING,
                format!("the weights are being fetched{progress}"),
            ))
        }
        _ if container.restart_count > 0 => failing(match last_error(container) {
            Some(error) => error.to_owned(),
            None => format!("container {name} has stopped; its log says why"),
        }),
        _ => None,
    }
}

/// Only `prepare` is quoted: it has seen no material.
fn last_error(container: &ContainerStatus) -> Option<&str> {
    let states = container.state.iter().chain(&container.last_state).filter(|_| container.name == PREPARE);
    let mut lines =
        states.filter_map(|state| state.terminated.as_ref()?.message.as_ref()).flat_map(|log| log.lines());
    lines.find_map(|line| line.strip_prefix("error: "))
}
