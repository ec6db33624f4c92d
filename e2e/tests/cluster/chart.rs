//! The chart as it is rendered, and the files that go with it.

use std::{collections::BTreeSet, fs};

use aedile_e2e::{Call, cached, eventually, manifest, repository, shell_commands};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    stand_in::{manage_inside, model_pods},
    tools::{SYSTEM, helm_template, kubectl, rendered, text},
};

fn every_option() -> Value {
    let tls = json!({"issuerRef": {"name": "corp"}, "dnsNames": ["ai.example.com"]});
    json!({
        "imageRegistry": "registry.example.com/mirror",
        "caConfigMap": "corp-ca",
        "gateway": {"mcp": true, "tls": tls},
        "ledger": {"tls": tls, "ingress": {"host": "ai.example.com", "className": "nginx", "secretName": "ai"}},
        "monitoring": {"podMonitor": true, "alerts": true, "dashboards": true, "labels": {"release": "metrics"}},
        "tracing": {"endpoint": "http://collector:4318"},
    })
}

#[tokio::test]
async fn the_chart_renders_the_same_every_time_and_only_names_the_private_registry() {
    let first = helm_template(&every_option()).ok().await;
    assert_eq!(helm_template(&every_option()).ok().await, first);
    assert!(!first.contains("kind: Secret\n"));
    for public in ["ghcr.io", "docker.io", "\"aedile:"] {
        assert!(!first.contains(public), "{public}");
    }
}

#[tokio::test]
async fn the_manuals_install_runs_the_image_that_it_builds_and_pushes() {
    for page in ["README.md", "docs/install.md"] {
        let commands = shell_commands(&fs::read_to_string(repository(page)).unwrap());
        let after = |start| commands.iter().find_map(|command| command.strip_prefix(start)).expect(start);
        let image = after("docker push ");
        // `e2e/images/build.sh` builds the tests' image from the same file.
        assert_eq!(after("docker build "), format!("-f images/Containerfile -t {image} ."), "{page}");

        let chart = repository("charts/aedile");
        let words = after("helm install ").split_whitespace();
        let words = words.map(|word| if word == "charts/aedile" { chart.to_str().unwrap() } else { word });
        let objects = words.fold(Call::new("helm").arg("template"), Call::arg).ok().await;
        let images: BTreeSet<_> =
            objects.lines().filter_map(|line| line.trim().strip_prefix("image: \"")).collect();
        assert_eq!(images, [format!("{image}\"").as_str()].into(), "{page}");
        assert!(objects.contains(&format!("namespace: {SYSTEM}")), "{page}");
    }
}

#[tokio::test]
async fn a_wrong_value_is_refused_by_name() {
    for (values, name) in [
        (json!({"gateway": {"mpc": true}}), "mpc"),
        (json!({"tracing": {"sampleRatio": 2}}), "sampleRatio"),
        (json!({"gateway": {"tls": {"dnsNames": ["a"]}}}), "gateway.tls.issuerRef"),
        (json!({"ledger": {"replicas": 2}}), "ledger.postgres.secretName"),
    ] {
        assert!(helm_template(&values).fails().await.contains(name));
    }
}

#[tokio::test]
async fn plain_kubectl_apply_takes_the_crds_twice() {
    let cluster = Cluster::shared().await;
    let mut crds = rendered(&json!({})).await;
    crds.retain(|object| object["kind"] == "CustomResourceDefinition");
    assert_eq!(crds.len(), 5);
    // Under another group, which is not served, so that the release's own stay as they are.
    for crd in &mut crds {
        crd["metadata"]["name"] = json!(text(&crd["metadata"]["name"]).replace("aedile.dev", "copy.example"));
        crd["spec"]["group"] = json!("copy.example");
        crd["spec"]["versions"][0]["served"] = json!(false);
    }
    cluster.apply(&crds).await;
    crds.iter_mut().for_each(|crd| crd["spec"]["versions"][0]["deprecated"] = json!(true));
    let said = kubectl("apply --filename -").input(manifest(&crds)).ok().await;
    assert_eq!(said.matches("configured").count(), 5, "{said}");
}

#[tokio::test]
async fn every_alert_has_a_runbook_line_and_fires_in_its_test() {
    let tests = repository("e2e/monitoring/alert-tests.yaml");
    Call::new(cached("monitoring/bin/promtool")).words("test rules").arg(&tests).ok().await;
    let (tests, objects) = (fs::read_to_string(tests).unwrap(), rendered(&every_option()).await);
    let rules = objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
    for rule in rules["spec"]["groups"][0]["rules"].as_array().unwrap() {
        assert!(rule["annotations"]["runbook"].is_string() && tests.contains(text(&rule["alert"])), "{rule}");
    }
}

#[tokio::test]
async fn argo_cd_reads_each_state() {
    let condition = |kind: &str, status: &str| format!("{{type='{kind}', status='{status}', message='m'}}");
    let (ready, unready) = (condition("Ready", "True"), condition("Ready", "False"));
    let [working, stalled] =
        ["Reconciling", "Stalled"].map(|kind| format!("{unready}, {}", condition(kind, "True")));
    for (fields, conditions, health) in [
        ("observedGeneration=-1", "", "Progressing"),
        ("observedGeneration=1", ready.as_str(), "Progressing"),
        ("observedGeneration=2", &ready, "Healthy"),
        ("observedGeneration=2", &working, "Progressing"),
        ("observedGeneration=2", &stalled, "Degraded"),
        ("observedGeneration=2, phase='Held'", &stalled, "Suspended"),
    ] {
        let script = format!(
            "obj = {{metadata={{generation=2}}, status={{{fields}, conditions={{{conditions}}}}}}}
             io.write(dofile(arg[1]).status)"
        );
        let lua = Call::new(cached("monitoring/bin/lua"))
            .arg("-")
            .arg(repository("charts/aedile/files/health.lua"));
        assert_eq!(lua.input(script).ok().await, health, "{fields} {conditions}");
    }
}

#[tokio::test]
async fn vllms_source_has_every_flag_variable_and_metric_that_aedile_uses() {
    let cluster = Cluster::shared().await;
    let mut team = cluster.team("flags").await;
    let _hub = manage_inside(&mut team).await;
    let spec = &mut team.inside_substrate["spec"];
    (spec["contextWindow"], spec["capabilities"]) = (json!(512), json!(["embeddings"]));
    // No node has that many GPUs, so the pod is never started.
    for (field, value) in [("gpus", json!(8)), ("parallel", json!(4)), ("chatTemplate", json!("x"))] {
        spec["vllm"][field] = value;
    }
    cluster.apply(std::slice::from_ref(&team.inside_substrate)).await;
    let pods = eventually("a pod", async || model_pods(&team).await, |pods| !pods.is_empty()).await;
    let server = &pods[0]["spec"]["initContainers"][1];

    let (_, version) = text(&server["image"]).rsplit_once(":v").unwrap();
    let source = |file: &str| fs::read_to_string(cached(&format!("vllm-{version}/vllm/{file}.py"))).unwrap();
    let (engine, frontend) = (source("engine/arg_utils"), source("entrypoints/common/cli_args"));
    let flags: Vec<_> =
        server["args"].as_array().unwrap().iter().filter_map(|one| text(one).strip_prefix("--")).collect();
    assert!(flags.len() > 10, "{flags:?}");
    for flag in flags {
        let field = format!("\n    {}: ", flag.replace('-', "_"));
        assert!(engine.contains(&format!("\"--{flag}\"")) || frontend.contains(&field), "--{flag}");
    }
    for name in server["env"].as_array().unwrap().iter().map(|variable| text(&variable["name"])) {
        assert!(!name.starts_with("VLLM_") || source("envs").contains(&format!("\"{name}\"")), "{name}");
    }
    let figures = fs::read_to_string(repository("node-agent/substrates/src/llama/figures.rs")).unwrap();
    for name in figures.split('"').filter(|word| word.starts_with("vllm:") && !word.contains(['{', ' '])) {
        // The client library adds these endings.
        let name = name.strip_suffix("_count").or(name.strip_suffix("_total")).unwrap_or(name);
        assert!(source("v1/metrics/loggers").contains(&format!("name=\"{name}\"")), "{name}");
    }
    crate::tools::until_unready(&team.inside_substrate, "nvidia.com/gpu").await;
}
