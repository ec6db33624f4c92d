//! A served ledger, and each kind of caller.

use std::{net::SocketAddr, path::Path, sync::Arc};

use aedile_crds::{Class, ORG_LABEL, Phase, PolicySpec};
use aedile_ledger::{
    Batch, Config, Entry, Error, Event, Ledger, OperatorApi, Payload, Record, RunId, SecretKey,
    api::{ClaimRequest, Submission},
    entry::Stop,
};
use aedile_ledger_http::{
    ConfigMapAnchor,
    client::{self, Enrolled, NativeApi},
    pki::{Authority, Identity, Keys},
    server,
};
use aedile_policies::{
    Health, Label, Placement, PlacementFacts,
    catalog::{Resources, compile},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::api_server::{ApiServer, OWN_AUDIENCE};

pub const MAX_PENDING: u64 = 5;
pub const ANSWER: &str = "The fee is \"4,200 €\".\n";
pub const SHARED_POOL: &str = "system:serviceaccount:aedile-system:aedile-pool-shared";

/// The namespaces `cases` and `tenders` are the organisation `legal`; `sales` is its own.
pub struct Release {
    pub cluster: ApiServer,
    pub ledger: Ledger,
    pub keys: Keys,
    pub authority: Authority,
    address: SocketAddr,
    server: Option<(CancellationToken, JoinHandle<()>)>,
    folder: TempDir,
}

impl Release {
    pub async fn start() -> Self {
        let (cluster, keys, folder) =
            (ApiServer::default(), Keys::generate().unwrap(), TempDir::new().unwrap());
        cluster.put_config_map("aedile-checkpoints", Value::Null);
        let ledger = open(&cluster, &keys, &folder.path().join("ledger.db")).await;
        let (authority, address) = (keys.authority().unwrap(), ([127, 0, 0, 1], 0).into());
        let mut release = Self { cluster, ledger, keys, authority, address, server: None, folder };
        release.serve().await;
        release.operator().publish(compile(&resources()).catalog).await.unwrap();
        release
    }

    /// Goes back to the database as it was before one more run finished in `cases`.
    pub async fn lose_a_run(&mut self) {
        let backup = self.folder.path().join("backup.db");
        aedile_ledger::backup(&self.folder.path().join("ledger.db"), &backup).await.unwrap();
        self.finished_run("cases").await;
        self.stop_serving().await;
        self.ledger.close().await.unwrap();
        self.ledger = open(&self.cluster, &self.keys, &backup).await;
        self.serve().await;
    }

    pub async fn serve(&mut self) {
        let listener = TcpListener::bind(self.address).await.unwrap();
        self.address = listener.local_addr().unwrap();
        let (ledger, authority, stop) =
            (self.ledger.clone(), self.authority.clone(), CancellationToken::new());
        let served = server::serve(
            listener,
            ledger,
            authority,
            None,
            self.cluster.client(),
            "aedile-system".into(),
            stop.clone(),
        );
        self.server = Some((stop, tokio::spawn(async { served.await.unwrap() })));
    }

    pub async fn stop_serving(&mut self) {
        let (stop, served) = self.server.take().unwrap();
        stop.cancel();
        served.await.unwrap();
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }

    pub fn operator(&self) -> Arc<dyn OperatorApi> {
        client::operator(&self.url(), &self.authority.credentials(Identity::Operator).unwrap()).unwrap()
    }

    /// Enrols with a token that the cluster says is `user`'s and for `audience`.
    pub async fn enrol(
        &self,
        user: Value,
        audience: &'static str,
        key: &SecretKey,
    ) -> Result<Enrolled, Error> {
        let token = RunId::generate().to_string();
        let file = self.folder.path().join(&token);
        std::fs::write(&file, format!("{token}\n")).unwrap();
        self.cluster.contents().tokens.insert(token, (user, audience));
        client::enrol(&self.url(), self.authority.trust().clone(), &file, key, None).await
    }

    pub async fn node(&self, key: &SecretKey) -> Enrolled {
        self.enrol(pod(SHARED_POOL), "aedile", key).await.unwrap()
    }

    /// A user with a bearer token, and with rights such as `get runs/log cases`.
    pub fn user(&self, name: &str, rights: &[&str]) -> Arc<dyn NativeApi> {
        let token = format!("token-of-{name}");
        self.cluster.contents().tokens.insert(token.clone(), (json!({"username": name}), OWN_AUDIENCE));
        self.cluster.contents().grants.extend(rights.iter().map(|right| format!("{name} {right}")));
        self.user_of(json!({"token": token})).unwrap()
    }

    /// Plain HTTP calls of `/api/v1`, as a user with these rights.
    pub fn http(&self, name: &str, rights: &[&str]) -> Http {
        self.user(name, rights);
        let authority = reqwest::Certificate::from_pem(self.keys.ca_certificate.as_bytes()).unwrap();
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([authority]).http2_prior_knowledge();
        Http {
            client: client.resolve("aedile-ledger", self.address).build().unwrap(),
            origin: format!("https://aedile-ledger:{}", self.address.port()),
            token: format!("token-of-{name}"),
        }
    }

    /// Whoever this `user` section of a kubeconfig makes.
    pub fn user_of(&self, section: Value) -> Result<Arc<dyn NativeApi>, Error> {
        client::user(&self.url(), self.authority.trust(), &self.kubeconfig(section))
    }

    pub fn kubeconfig(&self, user: Value) -> kube::Config {
        let mut config = kube::Config::new(self.url().parse().unwrap());
        (config.auth_info, config.root_cert) = (parse(user), Some(Vec::new()));
        config
    }

    /// A run in `namespace` that a node has taken to its answer.
    pub async fn finished_run(&self, namespace: &str) -> RunId {
        let run = self.operator().submit(submission(namespace)).await.unwrap().run;
        self.finish(namespace, run).await;
        run
    }

    pub async fn finish(&self, namespace: &str, run: RunId) {
        let key = SecretKey::generate();
        let node = self.node(&key).await.ledger;
        let policy = node.catalog(None, Default::default()).await.unwrap().unwrap().policies[namespace];
        let request = ClaimRequest { max: 1, only: Some(run), ..ClaimRequest::default() };
        let claim = node.claim(request).await.unwrap().remove(0);

        let label = Label::from_source("default", Class::Internal);
        let facts = PlacementFacts { health: [("local".into(), Health::Up(1))].into(), ..Default::default() };
        let placement = Placement::Placed("local".into());
        let events = [
            (Event::Inference { policy, label: label.clone(), facts, placement }, None),
            (
                Event::Result { label, usage: None, failure: None },
                Payload::new(&json!({"text": ANSWER})).ok(),
            ),
            (Event::Stopped(Stop { detail: Some(2), ..Stop::new(Phase::Succeeded, Class::Internal) }), None),
        ];
        let records = (1..).zip(events).map(|(seq, (event, payload))| {
            Record::new(Entry::of_run(namespace, claim.lease, seq, event), payload).unwrap()
        });
        let batch = Batch::sign(&key, &claim.org, records.collect());
        assert!(node.append(batch.clone()).await.unwrap().covers(&batch));
    }
}

pub struct Http {
    pub client: reqwest::Client,
    pub origin: String,
    pub token: String,
}

impl Http {
    pub fn call(&self, method: &str, path: &str) -> reqwest::RequestBuilder {
        let method = method.to_uppercase().parse().unwrap();
        self.client.request(method, format!("{}/api/v1{path}", self.origin)).bearer_auth(&self.token)
    }
}

async fn open(cluster: &ApiServer, keys: &Keys, database: &Path) -> Ledger {
    let anchor = Arc::new(ConfigMapAnchor::new(cluster.client(), "aedile-system"));
    let mut config = Config::new(database, keys.signing_key().unwrap(), anchor);
    (config.lease, config.max_pending) = (config.lease * 1000, MAX_PENDING);
    Ledger::open(config, &Default::default()).await.unwrap()
}

pub fn pod(account: &str) -> Value {
    json!({"username": account, "extra": {"authentication.kubernetes.io/pod-name": ["pod-1"]}})
}

pub fn submission(namespace: &str) -> Submission {
    let (agent, message, by) = ("reader".into(), "What is the fee?".into(), "someone".into());
    Submission { namespace: namespace.into(), agent, message, by, ..Submission::default() }
}

/// The `user` section of a kubeconfig with this certificate and key.
pub fn with_certificate(certificate_pem: &str, key_pem: &str) -> Value {
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(certificate_pem),
        "client-key-data": BASE64_STANDARD.encode(key_pem),
    })
}

fn parse<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn resources() -> Resources {
    let endpoint = json!({"baseUrl": "http://model.invalid/v1", "model": "m"});
    let substrate = parse(json!({"jurisdiction": "eu", "maxClass": "restricted", "openai": endpoint}));
    let policy: PolicySpec =
        parse(json!({"namespaceSelector": {}, "placement": [{"class": "restricted", "allow": ["local"]}]}));
    let legal = |name: &str| (name.to_owned(), [(ORG_LABEL.to_owned(), "legal".to_owned())].into());
    let agent =
        |namespace: &str| ((namespace.to_owned(), "reader".to_owned()), parse(json!({"mission": "Read."})));
    Resources {
        namespaces: ["cases", "tenders"].map(legal).into(),
        substrates: [("local".into(), substrate)].into(),
        policies: [("base".into(), policy.into())].into(),
        agents: ["cases", "tenders", "sales"].map(agent).into(),
        ..Resources::default()
    }
}
