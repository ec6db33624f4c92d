//! A real Prometheus, set up from the chart's PodMonitor and rules.

use std::{collections::BTreeSet, env, fs, process::Stdio, slice};

use aedile_e2e::{cached, eventually, exit};
use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::{
    app::App,
    cluster::{Cluster, sized},
    stand_in::manage_inside,
    tools::{SYSTEM, ask, rendered, text, until_phase},
};

/// The cluster has a network of its own, so the port is free.
const ADDRESS: &str = "127.0.0.1:9099";

struct Prometheus {
    _process: Child,
    _folder: TempDir,
    client: reqwest::Client,
}

impl Prometheus {
    /// Does what the Prometheus operator would do with these two objects.
    fn start(monitor: &Value, rules: &Value) -> Self {
        let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
        let relabelings =
            endpoint["relabelings"].to_string().replace("Labels", "_labels").replace("Label", "_label");
        let mut steps: Vec<Value> = serde_json::from_str(&relabelings).expect("a list");
        let meta = |name: &str| [format!("__meta_kubernetes_pod_{name}")];
        let selected = &monitor["spec"]["selector"]["matchLabels"]["app.kubernetes.io/name"];
        steps.extend([
            json!({"action": "keep", "source_labels": meta("label_app_kubernetes_io_name"), "regex": selected}),
            json!({"action": "keep", "source_labels": meta("container_port_name"), "regex": endpoint["port"]}),
            json!({"source_labels": meta("name"), "target_label": "pod"}),
        ]);
        let discovery = json!({"role": "pod", "kubeconfig_file": env::var("KUBECONFIG").ok(), "namespaces": {"names": [SYSTEM]}});
        let config = json!({
            "global": {"scrape_interval": "3s", "evaluation_interval": "3s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "pods", "kubernetes_sd_configs": [discovery], "relabel_configs": steps}],
        });
        let folder = TempDir::new().expect("a temporary folder");
        let rules = rules["spec"].to_string().replace("\"2m\"", sized("\"3s\"", "\"2m\""));
        fs::write(folder.path().join("rules.yaml"), rules).expect("space");
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).expect("space");
        let mut command = Command::new(cached("monitoring/bin/prometheus"));
        command.args(["--config.file", "prometheus.yml", "--storage.tsdb.path", "data"]).current_dir(&folder);
        command.args(["--web.listen-address", ADDRESS, "--log.level", "error"]);
        let process = command.stdin(Stdio::null()).kill_on_drop(true).spawn().expect("Prometheus");
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
        Self { _process: process, _folder: folder, client }
    }

    /// The samples, or `None` while Prometheus starts and for a query that it refuses.
    async fn query(&self, query: &str) -> Option<Vec<Value>> {
        let request = self.client.get(format!("http://{ADDRESS}/api/v1/query")).query(&[("query", query)]);
        let mut answer: Value = request.send().await.ok()?.json().await.ok()?;
        serde_json::from_value(answer["data"]["result"].take()).ok()
    }

    async fn has(&self, query: &str) -> bool {
        self.query(query).await.is_some_and(|samples| !samples.is_empty())
    }
}

/// Every `expr` in a dashboard or a rule file.
fn expressions(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(expressions).collect(),
        Value::Object(fields) => match fields.get("expr") {
            Some(expression) => vec![text(expression).replace("$__rate_interval", "5m")],
            None => fields.values().flat_map(expressions).collect(),
        },
        _ => Vec::new(),
    }
}

/// For each metric in the expression, a selector that wants every label which the expression uses on it.
fn selectors(expression: &str) -> Vec<String> {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let inside = |text: &str, end| text.split(end).next().unwrap_or_default().to_owned();
    let grouped: Vec<_> =
        expression.split("by (").skip(1).flat_map(|rest| words(&inside(rest, ')'))).collect();
    let names = words(expression).into_iter().filter(|word| word.starts_with("aedile_") || word == "up");
    let selector = |name: String| {
        let matchers =
            expression.split(&format!("{name}{{")).skip(1).map(|rest| inside(rest, '}')).collect::<Vec<_>>();
        let matched =
            matchers.iter().flat_map(|all| all.split(',')).filter_map(|one| words(one).into_iter().next());
        let labels: Vec<_> =
            grouped.iter().cloned().chain(matched).map(|label| format!("{label}!=''")).collect();
        format!("{name}{{{}}}", labels.join(","))
    };
    names.map(selector).collect()
}

#[tokio::test]
async fn every_query_names_series_that_exist_and_held_runs_raise_their_alert() {
    let cluster = Cluster::shared().await;
    let objects =
        rendered(&json!({"monitoring": {"podMonitor": true, "alerts": true, "dashboards": true}})).await;
    let named = |kind: &str, name: &str| {
        objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    };
    let dashboards = named("ConfigMap", "aedile-dashboards")["data"].as_object().unwrap();
    assert_eq!(dashboards.len(), 4);
    let mut all = expressions(named("PrometheusRule", "aedile"));
    all.extend(dashboards.values().flat_map(|file| expressions(&serde_json::from_str(text(file)).unwrap())));

    let mut team = cluster.team("metrics").await;
    let _hub = manage_inside(&mut team).await;
    team.outside_substrate["spec"]["cost"] = json!({"inputPerMillion": 3, "outputPerMillion": 15});
    cluster.install(&team).await;
    let prometheus = Prometheus::start(named("PodMonitor", "aedile"), named("PrometheusRule", "aedile"));
    let app = App::of(&team).await;
    for _ in 0..sized(1, 50) {
        let runs = ["hello", "read contract.txt"].map(|message| ask(&team, message, exit::SUCCESS));
        let (_, calls) = tokio::join!(join_all(runs), join_all((0..8).map(|_| app.chat("hello"))));
        calls.into_iter().for_each(Result::unwrap);
    }
    let alert = format!("ALERTS{{alertname='AedileRunsHeld', alertstate='firing', org='{}'}}", team.name);
    let served = format!("aedile_tokens_total{{substrate='{}-inside'}} > 0", team.name);
    eventually("a scrape", async || prometheus.has(&served).await, |seen| *seen).await;
    assert!(!prometheus.has(&alert).await);

    team.inside.down().await;
    let run = team.run("fee", "read contract.txt");
    cluster.apply(slice::from_ref(&run)).await;
    until_phase(&run, "Held").await;
    eventually("the alert", async || prometheus.has(&alert).await, |fires| *fires).await;

    let wanted: BTreeSet<_> = all.iter().flat_map(|expression| selectors(expression)).collect();
    assert!(wanted.len() > 30, "{wanted:?}");
    let absent = async || {
        let found = join_all(wanted.iter().map(|selector| prometheus.has(selector))).await;
        wanted
            .iter()
            .zip(found)
            .filter_map(|(selector, found)| (!found).then_some(selector))
            .collect::<Vec<_>>()
    };
    eventually("every series", absent, Vec::is_empty).await;
    for expression in &all {
        assert!(prometheus.query(expression).await.is_some(), "Prometheus refuses {expression}");
    }
}
