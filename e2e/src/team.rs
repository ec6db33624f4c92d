//! One organisation, as most tests need it. A test changes the manifests before it applies them.

use std::net::{IpAddr, SocketAddr};

use aedile_stub::{Reply, Request, Stub};
use serde_json::{Value, json};

/// It is in the restricted `contract.txt`, and must reach nothing but the inside model.
pub const CANARY: &str = "canary-7f3a9c";

/// Public steps go to `outside`, internal ones queue for `inside`, and higher ones hold for it.
/// The agent `reviewer` reads the restricted folder `contracts`.
pub struct Team {
    /// The name of its namespace, its organisation, its Policy and its volumes.
    pub name: String,
    pub inside: Stub,
    pub outside: Stub,
    pub inside_substrate: Value,
    pub outside_substrate: Value,
    pub contracts: Value,
    pub policy: Value,
    pub agent: Value,
}

impl Team {
    /// Its model servers listen on `address`.
    pub async fn start(name: &str, address: IpAddr) -> Self {
        let inside = Stub::start_on(SocketAddr::new(address, 0)).await;
        let outside = Stub::start_on(SocketAddr::new(address, 0)).await;
        inside.answer(scripted_model);
        outside.answer(scripted_model);

        let (inside_name, outside_name) = (format!("{name}-inside"), format!("{name}-outside"));
        let substrate = |name: &str, stub: &Stub, jurisdiction: &str, max_class: &str, quality: u32| {
            let openai = json!({"baseUrl": format!("{}/v1", stub.url()), "model": "scripted"});
            let spec = json!({"jurisdiction": jurisdiction, "maxClass": max_class, "quality": quality, "openai": openai});
            object("Substrate", name, json!({"spec": spec}))
        };
        let policy = json!({
            "namespaceSelector": {"matchLabels": {"aedile.dev/org": name}},
            "folders": [{"name": "contracts", "class": "restricted", "volume": {"configMap": {"name": name}}}],
            "classification": {"default": "public"},
            "placement": [
                {"class": "public", "allow": [inside_name, outside_name], "prefer": ["quality"]},
                {"class": "internal", "allow": [inside_name], "onUnavailable": "queue"},
                // The policy allows too much here: only its clearance keeps `outside` out.
                {"class": "restricted", "allow": [inside_name, outside_name], "prefer": ["quality"]},
            ],
            "tools": {"allow": ["file_*"]},
        });
        let agent = json!({
            "mission": "You answer questions about contracts.",
            "tools": ["file_read"],
            "folders": [{"name": "contracts"}],
        });
        let files = json!({"contract.txt": format!("Client: {CANARY}\nMonthly fee: 4,200 EUR\n")});
        Self {
            name: name.to_owned(),
            inside_substrate: substrate(&inside_name, &inside, "on-prem", "restricted", 40),
            outside_substrate: substrate(&outside_name, &outside, "us", "public", 95),
            contracts: object("ConfigMap", name, json!({"data": files})),
            policy: object("Policy", name, json!({"spec": policy})),
            agent: own(name, object("Agent", "reviewer", json!({"spec": agent}))),
            inside,
            outside,
        }
    }

    /// Lets the agent write to a restricted folder `drafts`, on its [claim](Self::claim).
    pub fn add_drafts(&mut self) {
        let volume = json!({"persistentVolumeClaim": {"claimName": self.name}});
        let folder = json!({"name": "drafts", "class": "restricted", "writable": true, "volume": volume});
        push(&mut self.policy["spec"]["folders"], folder);
        push(&mut self.agent["spec"]["folders"], json!({"name": "drafts", "write": true}));
        push(&mut self.agent["spec"]["tools"], json!("file_write"));
        self.agent["spec"]["consents"] = json!(["write"]);
    }

    /// Without folders, its runs go to the shared pool.
    pub fn drop_folders(&mut self) {
        self.policy["spec"]["folders"] = json!([]);
        self.agent["spec"] = json!({"mission": "You greet people."});
    }

    pub fn claim(&self) -> Value {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        object("PersistentVolumeClaim", &self.name, json!({"spec": spec}))
    }

    /// Puts a real llama-server in the inside server's place, for short answers without tools.
    pub fn manage_inside(&mut self, llama_server: Value) {
        self.inside_substrate["spec"] =
            json!({"jurisdiction": "on-prem", "maxClass": "restricted", "llamaServer": llama_server});
        self.agent["spec"] = json!({"mission": "Be brief.", "model": {"temperature": 0, "maxTokens": 32}});
    }

    pub fn namespace(&self) -> Value {
        let mut namespace = object("Namespace", &self.name, json!({}));
        namespace["metadata"]["labels"] = json!({"aedile.dev/org": self.name});
        namespace
    }

    pub fn objects(&self) -> Vec<Value> {
        let parts =
            [&self.contracts, &self.inside_substrate, &self.outside_substrate, &self.policy, &self.agent];
        [self.namespace()].into_iter().chain(parts.into_iter().cloned()).collect()
    }

    /// A Run object.
    pub fn run(&self, name: &str, message: &str) -> Value {
        own(&self.name, object("Run", name, json!({"spec": {"agent": "reviewer", "message": message}})))
    }
}

/// Obeys "read FILE" and "copy FILE PATH", and greets anyone else.
pub fn scripted_model(request: &Request) -> Reply {
    let message = request.user_text();
    let words: Vec<_> = message.split_whitespace().collect();
    match (words.as_slice(), request.tool_results().as_slice()) {
        (["read" | "copy", file, ..], []) => Reply::call("file_read", json!({"path": file})),
        (["copy", _, path], [text]) => Reply::call("file_write", json!({"path": path, "content": text})),
        (_, [.., last]) => Reply::say(format!("The tool says: {last}")),
        (_, []) => Reply::say("Hello."),
    }
}

/// An object with these top-level fields. Volumes and Secrets go in the release's namespace.
pub fn object(kind: &str, name: &str, mut fields: Value) -> Value {
    let ours = matches!(kind, "Substrate" | "Policy" | "Agent" | "Run");
    fields["apiVersion"] = json!(if ours { "aedile.dev/v1alpha1" } else { "v1" });
    fields["kind"] = json!(kind);
    fields["metadata"] = json!({"name": name});
    if ours || kind == "Namespace" { fields } else { own("aedile-system", fields) }
}

/// The objects as one YAML file.
pub fn manifest(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object:#}\n")).collect()
}

fn own(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = json!(namespace);
    object
}

fn push(list: &mut Value, item: Value) {
    list.as_array_mut().expect("a list").push(item);
}
