//! A real llama-server as a sidecar.

use std::fs;

use aedile_e2e::{
    CANARY, Call, GEOGRAPHY_TEMPLATE, Report, eventually, exit, model, repository, tell_the_demo,
};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    observability::health_metrics_and_logs,
    tools::{SYSTEM, aedile, cluster_script, current, list, name_of, page, text},
};

fn volume_of(claim: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": format!("{SYSTEM}.{claim}")}})
}

#[tokio::test]
async fn the_demo_answers_from_the_real_model() {
    let cluster = Cluster::shared().await;
    let demo = Call::new("kubectl").words("apply --dry-run=client --output json --filename");
    let mut demo: Value = demo.arg(repository("examples/demo")).exits(0).await.json();
    cluster.remove_later(demo["items"].take().as_array().unwrap());
    cluster.remove_later(&[volume_of("weights")]);

    tell_the_demo("cluster").await;
}

#[tokio::test]
async fn a_sidecar_uses_its_chat_template_logs_no_prompt_and_is_restarted_when_it_dies() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("sidecar").await;
    let weights = tempfile::tempdir().unwrap();
    fs::copy(model(), weights.path().join("tiny.gguf")).unwrap();
    cluster_script(&format!("fill-claim {SYSTEM} {}", team.name)).arg(weights.path()).ok().await;
    cluster.remove_later(&[volume_of(&team.name)]);
    let source = json!({"path": "tiny.gguf", "volume": {"persistentVolumeClaim": {"claimName": team.name}}});
    team.manage_inside(json!({"model": source, "chatTemplate": GEOGRAPHY_TEMPLATE}));
    cluster.apply(&[team.claim()]).await;
    cluster.install(&team).await;

    // Internal steps queue, so the answer comes whenever the model does.
    let assert_answers = async || {
        let run = aedile(&team, "run --json --class internal reviewer").arg(CANARY);
        let report: Report = run.exits(exit::SUCCESS).await.json();
        assert!(report.answer_has("Paris"), "{report:?}");
    };
    assert_answers().await;

    let pool = format!("aedile.dev/pool=model-{}", name_of(&team.inside_substrate));
    let pod = list(&format!("pods --namespace {SYSTEM} --selector {pool}")).await.remove(0);
    page(&pod, "/sidecar/healthz").await;
    let observed = health_metrics_and_logs(&pod).await;
    assert!(!observed.contains(CANARY) && !observed.contains("Paris"), "{observed}");

    let container = text(&sidecar(&pod)["containerID"]).trim_start_matches("containerd://").to_owned();
    let node = text(&pod["spec"]["nodeName"]);
    cluster_script(&format!("node-exec {node} ctr tasks kill --signal KILL {container}")).ok().await;
    assert_answers().await;
    eventually("a restart", async || sidecar(&current(&pod).await), |status| status["restartCount"] == 1)
        .await;
}

fn sidecar(pod: &Value) -> Value {
    let statuses = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].as_array());
    let mut statuses = statuses.into_iter().flatten().flatten();
    statuses.find(|status| text(&status["image"]).contains("llama")).expect("a llama-server").clone()
}
