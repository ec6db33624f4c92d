//! Three substrates, three folders, a ledger and a node.

use std::{collections::BTreeMap, fs, path::PathBuf, sync::Arc, time::Duration};

use aedile_crds::{Class, Phase, PolicySpec};
use aedile_ledger::{
    Config, Event, Ledger, OperatorApi, RunId, SecretKey, UserApi,
    anchor::FileAnchor,
    api::{self, EVERY_POOL, Enrolment, RunView, Submission},
    entry::Answer,
    verify::verify,
};
use aedile_node::{Node, Options, Secrets, Site};
use aedile_policies::{
    Form, Placement,
    catalog::{Resources, compile, config_maps::ConfigMaps},
};
use aedile_stub::{Reply, Request, Stub};
use prometheus::Registry;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::link::Link;

pub const IBAN: &str = "DE89 3704 0044 0532 0130 00";

/// Only there so that a broken test fails instead of hanging.
const PATIENCE: Duration = Duration::from_secs(90);

const POLICY: &str = "
namespaceSelector: {}
folders:
  - {name: matters, class: restricted, writable: true, volume: {hostPath: {path: ROOT/matters}}}
  - {name: wiki, class: internal, volume: {hostPath: {path: ROOT/wiki}}}
  - {name: tenders, class: public, writable: true, volume: {hostPath: {path: ROOT/tenders}}}
classification:
  default: public
  rules:
    - {class: confidential, detectors: [iban, email], paths: ['/tenders/bids/**']}
    - {class: restricted, terms: [Project Heron], sealed: true}
placement:
  - {class: restricted, allow: [inside]}
  - {class: internal, allow: [inside, eu], prefer: [quality]}
  - {class: public, allow: [inside, eu, outside], prefer: [quality]}
tools: {allow: ['file_*']}
";

const AGENT: &str = "
mission: Help.
tools: ['file_*']
folders: [{name: matters, write: true}, {name: wiki}, {name: tenders, write: true}]
consents: [write]
";

pub struct World {
    pub inside: Stub,
    pub eu: Stub,
    pub outside: Stub,
    pub ledger: Ledger,
    pub registry: Registry,
    /// The specs of the one Policy, the one Agent and the Substrates. Edit them, then `publish`.
    pub policy: Value,
    pub agent: Value,
    pub substrates: Value,
    /// Specs by name.
    pub workflows: Value,
    /// The specs of more Agents, by name.
    pub others: Value,
    pub config_maps: ConfigMaps,
    root: TempDir,
}

pub struct Worker {
    pub node: Node,
    pub link: Arc<Link>,
}

pub fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_yaml::from_str(text).unwrap()
}

/// Makes these calls one after the other, and then answers with the last result.
pub fn script(calls: &[(&str, Value)]) -> impl Fn(&Request) -> Reply + Send + Sync + Clone + use<> {
    let calls: Vec<_> =
        calls.iter().map(|(tool, arguments)| ((*tool).to_owned(), arguments.clone())).collect();
    move |request| {
        let results = request.tool_results();
        match calls.get(results.len()) {
            Some((tool, arguments)) => Reply::call(tool, arguments.clone()),
            None => Reply::say(results.last().map_or("Nothing to do.", String::as_str)),
        }
    }
}

pub fn read(path: &str) -> (&'static str, Value) {
    ("file_read", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("file_write", json!({"path": path, "content": content}))
}

impl World {
    pub async fn new() -> Self {
        Self::with_lease(Duration::from_secs(15)).await
    }

    pub async fn with_lease(lease: Duration) -> Self {
        let root = TempDir::new().unwrap();
        let (inside, eu, outside) = (Stub::start().await, Stub::start().await, Stub::start().await);
        let substrate = |format: &str, stub: &Stub, class: &str, quality: u32| json!({"jurisdiction": "test", "maxClass": class, "quality": quality, format: {"baseUrl": stub.url(), "model": "m"}});
        let anchor = Arc::new(FileAnchor::new(root.path().join("checkpoints")));
        let config =
            Config { lease, ..Config::new(root.path().join("ledger.db"), SecretKey::generate(), anchor) };
        let registry = Registry::new();
        for folder in ["matters", "wiki", "tenders"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Self {
            substrates: json!({
                "inside": substrate("openai", &inside, "restricted", 40),
                "eu": substrate("openai", &eu, "internal", 70),
                "outside": substrate("anthropic", &outside, "public", 95),
            }),
            policy: yaml(&POLICY.replace("ROOT", root.path().to_str().unwrap())),
            agent: yaml(AGENT),
            workflows: json!({}),
            others: json!({}),
            config_maps: ConfigMaps::default(),
            ledger: Ledger::open(config, &registry).await.unwrap(),
            inside,
            eu,
            outside,
            registry,
            root,
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path.trim_start_matches('/'))
    }

    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Adds a placement rule, or replaces the one for its class.
    pub fn place(&mut self, rule: &str) {
        let (rule, rules) = (yaml::<Value>(rule), self.policy["placement"].as_array_mut().unwrap());
        rules.retain(|known| known["class"] != rule["class"]);
        rules.push(rule);
    }

    pub fn classify(&mut self, rule: &str) {
        self.policy["classification"]["rules"].as_array_mut().unwrap().push(yaml(rule));
    }

    pub fn all_answer(&self, answer: impl Fn(&Request) -> Reply + Send + Sync + Clone + 'static) {
        [&self.inside, &self.eu, &self.outside].iter().for_each(|stub| stub.answer(answer.clone()));
    }

    pub async fn publish(&self) {
        let policy: PolicySpec = serde_json::from_value(self.policy.clone()).unwrap();
        let resources = Resources {
            substrates: serde_json::from_value(self.substrates.clone()).unwrap(),
            policies: BTreeMap::from([("p".into(), policy.into())]),
            agents: (self.others.as_object().unwrap().iter().chain([(&"clerk".to_owned(), &self.agent)]))
                .map(|(name, spec)| {
                    (("legal".into(), name.clone()), serde_json::from_value(spec.clone()).unwrap())
                })
                .collect(),
            workflows: (self.workflows.as_object().unwrap().iter())
                .map(|(name, spec)| {
                    (("legal".into(), name.clone()), serde_json::from_value(spec.clone()).unwrap())
                })
                .collect(),
            config_maps: self.config_maps.clone(),
            ..Resources::default()
        };
        self.ledger.publish(compile(&resources).catalog).await.unwrap();
    }

    /// Publishes, and starts a node. Only the first one's metrics are in `registry`.
    pub async fn start(&self) -> Worker {
        self.publish().await;
        let first = !self.metrics().contains("aedile_node_runs");
        let key = SecretKey::generate();
        let enrolment = Enrolment {
            node: "n".into(),
            key: key.public(),
            pool: EVERY_POOL.into(),
            identity: "test".into(),
            address: None,
        };
        self.ledger.enrol(enrolment).await.unwrap();
        let link = Link::new(self.ledger.node(key.public()));
        let options = Options {
            ledger: link.clone(),
            key,
            secrets: Secrets::directory(self.path("secrets")),
            site: Site::Embedded { state: self.path("state") },
            only: None,
            registry: if first { self.registry.clone() } else { Registry::new() },
        };
        Worker { node: Node::start(options).await.unwrap(), link }
    }

    pub fn metrics(&self) -> String {
        prometheus::TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap()
    }

    pub async fn submit(&self, message: &str, class: Option<Class>) -> RunId {
        let (namespace, agent, by) = ("legal".into(), "clerk".into(), "test".into());
        let submission =
            Submission { namespace, agent, message: message.into(), class, by, ..Submission::default() };
        UserApi::submit(&self.ledger, submission).await.unwrap().run
    }

    /// Submits a run of the workflow `main`.
    pub async fn launch(&self, inputs: Value) -> RunId {
        let (namespace, agent, by) = ("legal".into(), "workflow/main".into(), "test".into());
        let submission =
            Submission { namespace, agent, message: inputs.to_string(), by, ..Submission::default() };
        UserApi::submit(&self.ledger, submission).await.unwrap().run
    }

    /// Submits a run and follows it until it stops.
    pub async fn ask(&self, message: &str) -> RunView {
        self.stopped(self.submit(message, None).await).await
    }

    pub async fn resume(&self, run: RunId) -> RunView {
        self.ledger.resume(run, "test").await.unwrap();
        self.stopped(run).await
    }

    /// The one request that the run, or one under it, waits on.
    pub async fn request(&self, run: RunId) -> api::Request {
        self.until(run, |phase| phase == Phase::Waiting).await;
        let filter = api::RequestFilter { run: Some(run), ..Default::default() };
        let [request] = self.ledger.requests(filter, true).await.unwrap().try_into().unwrap();
        request
    }

    pub async fn settle(&self, run: RunId, answer: Answer) -> RunView {
        self.ledger.answer(run, answer, "ada").await.unwrap();
        self.stopped(run).await
    }

    pub async fn stopped(&self, run: RunId) -> RunView {
        self.until(run, |phase| !matches!(phase, Phase::Pending | Phase::Running)).await
    }

    pub async fn until(&self, run: RunId, reached: impl Fn(Phase) -> bool) -> RunView {
        let follow = async {
            let mut view = self.ledger.run(run, true).await.unwrap();
            while !reached(view.phase) {
                view = self.ledger.wait(run, view.revision, PATIENCE, true).await.unwrap();
            }
            view
        };
        match tokio::time::timeout(PATIENCE, follow).await {
            Ok(view) => view,
            Err(_) => panic!("the run is stuck after {:#?}", self.events(run).await),
        }
    }

    pub async fn events(&self, run: RunId) -> Vec<Event> {
        self.ledger
            .entries(run, 0, false)
            .await
            .unwrap()
            .into_iter()
            .map(|logged| logged.entry.event)
            .collect()
    }

    /// Each placement and permission of a run, such as `internal eu` or `file_read Allowed`.
    pub async fn decisions(&self, run: RunId) -> Vec<String> {
        let describe = |event| match event {
            Event::Inference { label, facts, placement, .. } => {
                let form =
                    if facts.form == Form::Whole { String::new() } else { format!("{:?} ", facts.form) };
                Some(match placement {
                    Placement::Placed(name) => format!("{form}{} {name}", label.class()),
                    other => format!("{form}{} {other:?}", label.class()).replace('"', ""),
                })
            }
            Event::Tool { facts, permission, .. } => {
                Some(format!("{} {permission:?}", facts.tool.unwrap_or_default()))
            }
            _ => None,
        };
        self.events(run).await.into_iter().filter_map(describe).collect()
    }

    pub async fn assert_verifies(&self) {
        let (export, key) =
            (self.ledger.export("legal").await.unwrap(), self.ledger.verifier_key().await.unwrap());
        verify(export, &key, None).await.unwrap().unwrap();
    }
}
