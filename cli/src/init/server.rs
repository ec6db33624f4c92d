//! The model server that starter manifests name.

use std::{fmt, net::IpAddr, str::FromStr, time::Duration};

use aedile_substrates::http::read_start;
use anyhow::{Context, ensure};
use reqwest::{Url, redirect};
use serde::Deserialize;

use crate::{output, words};

const USUAL_PORTS: [(&str, u16); 3] = [("llama-server", 8080), ("ollama", 11434), ("vllm", 8000)];
const MAX_LIST_MIB: usize = 8;
const PATIENCE: Duration = Duration::from_secs(10);

/// The base URL of an API in OpenAI's format.
#[derive(Clone, Debug)]
pub struct Server(Url);

#[derive(Deserialize)]
struct Models {
    /// Ollama without a model says null.
    data: Option<Vec<Model>>,
}

#[derive(Deserialize)]
struct Model {
    id: String,
}

impl FromStr for Server {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        let usual = USUAL_PORTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(given));
        let address = usual.map_or_else(|| given.to_owned(), |(_, port)| format!("http://127.0.0.1:{port}"));
        let mut url = (Url::parse(&address).ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or("give llama-server, ollama, vllm, or a URL such as http://gpu.example.com:8000")?;
        if url.authority().contains('@') || url.query().is_some() || url.fragment().is_some() {
            return Err("give the URL without a user, a query or a fragment; a key belongs in a Secret");
        }
        let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(if path.is_empty() { "/v1" } else { &path });
        Ok(Self(url))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Server {
    pub fn is_on_this_machine(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    pub async fn first_model(&self) -> anyhow::Result<String> {
        let listed = self.models().await.with_context(|| {
            format!(
                "cannot list the models at {self}; start your server, name it with --server, or give --model"
            )
        })?;
        // The list does not say which models only embed, but their names usually do.
        let mut models = listed.into_iter().filter(|name| !name.to_lowercase().contains("embed"));
        let first = (models.next())
            .with_context(|| format!("{self} lists no model to talk to; load one, or give --model"))?;
        let others: Vec<_> = models.take(10).map(|name| output::line(&name)).collect();
        if !others.is_empty() {
            output::note(format_args!("The server also has {}.", words::list(others)));
        }
        Ok(first)
    }

    async fn models(&self) -> anyhow::Result<Vec<String>> {
        let client = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let client = if self.0.scheme() == "http" { client.tls_certs_only([]) } else { client };
        let answer = client.timeout(PATIENCE).build()?.get(format!("{self}/models")).send().await?;
        let (list, more) = read_start(answer.error_for_status()?, MAX_LIST_MIB << 20).await?;
        ensure!(!more, "the list is over {MAX_LIST_MIB} MiB");
        let Models { data } = serde_json::from_slice(&list)?;
        Ok(data.into_iter().flatten().map(|model| model.id).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_a_name_or_a_url_as_people_paste_it() {
        for (given, url, is_local) in [
            ("llama-server", "http://127.0.0.1:8080/v1", true),
            ("Ollama", "http://127.0.0.1:11434/v1", true),
            ("vllm", "http://127.0.0.1:8000/v1", true),
            ("http://[::1]:9/v1/", "http://[::1]:9/v1", true),
            ("https://llm.example.com/api/chat/completions", "https://llm.example.com/api", false),
        ] {
            let server: Server = given.parse().unwrap();
            assert_eq!((server.to_string().as_str(), server.is_on_this_machine()), (url, is_local));
        }
        for refused in ["olama", "localhost:8080", "http://me:key@example.com", "http://example.com/?key=1"] {
            assert!(refused.parse::<Server>().is_err(), "{refused}");
        }
    }
}
