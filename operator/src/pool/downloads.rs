//! How far each model pool's download is. No node-agent runs in a pod yet, so its log says.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::LogParams};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::{POOL_LABEL, model::PREPARE};
use crate::context::{Context, update};

const READ_EVERY: Duration = Duration::from_secs(3);
/// So that a download costs at most twenty writes of its status.
const STEP_PERCENT: u64 = 5;

/// By pool, words such as `35% of 9.0 GB`.
pub type Downloads = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Line {
    bytes: u64,
    total: u64,
}

pub async fn follow(context: Arc<Context>) {
    let api = Api::<Pod>::namespaced(context.client.clone(), &context.config.namespace);
    let last_line =
        LogParams { container: Some(PREPARE.to_owned()), tail_lines: Some(1), ..LogParams::default() };
    loop {
        let mut pods = context.cluster.pods.all();
        pods.retain(|pod| is_downloading(pod));
        pods.sort_by_key(|pod| pod.name_any());
        let one_of_each: BTreeMap<_, _> = pods
            .iter()
            .filter_map(|pod| Some((pod.labels().get(POOL_LABEL)?.clone(), pod.name_any())))
            .collect();
        let (api, last_line) = (&api, &last_line);
        let reads = one_of_each.into_iter().map(|(pool, pod)| async move {
            let line = timeout(READ_EVERY, api.logs(&pod, last_line)).await.ok()?.ok()?;
            Some((pool, words(&line)?))
        });
        update(&context.downloads, join_all(reads).await.into_iter().flatten().collect());
        sleep(READ_EVERY).await;
    }
}

fn is_downloading(pod: &Pod) -> bool {
    let mut containers = pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten());
    containers
        .any(|one| one.name == PREPARE && one.state.as_ref().is_some_and(|state| state.running.is_some()))
}

fn words(line: &str) -> Option<String> {
    let Line { bytes, total } = serde_json::from_str(line).ok()?;
    let percent = bytes.saturating_mul(100).checked_div(total)? / STEP_PERCENT * STEP_PERCENT;
    Some(match total {
        ..1_000_000_000 => format!("{percent}% of {} MB", total.div_ceil(1_000_000)),
        _ => format!("{percent}% of {:.1} GB", total as f64 / 1e9),
    })
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn progress_is_given_in_steps() {
        let line = r#"{"message":"downloading weights","bytes":3400000000,"total":9000000000}"#;
        assert_eq!(words(line).unwrap(), "35% of 9.0 GB");
        assert_eq!(words(r#"{"bytes":0,"total":0}"#).or(words("error: no")), None);
    }
}
