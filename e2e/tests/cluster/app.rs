//! An app that calls the gateway with its ServiceAccount's token.

use aedile_e2e::{Team, eventually};
use serde_json::json;

use crate::tools::{SYSTEM, kubectl};

pub struct App {
    pub client: reqwest::Client,
    pub scheme: &'static str,
    token: String,
}

impl App {
    /// Returns once its first call has been answered.
    pub async fn of(team: &Team) -> Self {
        let namespace = &team.name;
        let in_namespace = |words: &str| kubectl(words).arg("--namespace").arg(namespace).ok();
        in_namespace("create serviceaccount app").await;
        in_namespace(&format!(
            "create rolebinding app --clusterrole aedile-runner --serviceaccount {namespace}:app"
        ))
        .await;
        let token = in_namespace("create token app").await.trim().to_owned();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client");
        let app = Self { client, scheme: "http", token };
        app.until_served().await;
        app
    }

    pub async fn until_served(&self) {
        eventually("the gateway", async || self.chat("hello").await, Result::is_ok).await.ok();
    }

    /// One attempt. The error has the status and the body, or what broke.
    pub async fn chat(&self, message: &str) -> Result<(), String> {
        let url =
            format!("{}://aedile-gateway.{SYSTEM}.svc.cluster.local:8080/v1/chat/completions", self.scheme);
        let body = json!({"model": "auto", "stream": true, "max_tokens": 16, "messages": [{"role": "user", "content": message}]});
        let sent = self.client.post(url).bearer_auth(&self.token).json(&body).send().await;
        let response = sent.map_err(|error| format!("{error:?}"))?;
        match (response.status(), response.text().await) {
            (status, Ok(text)) if status.is_success() && text.contains("[DONE]") => Ok(()),
            (status, text) => Err(format!("{status}: {text:?}")),
        }
    }
}
