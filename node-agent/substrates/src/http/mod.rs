//! All outbound HTTP: who is trusted, what is proxied, how long to wait and how much to read.

mod address;
mod body;
mod errors;
mod outbound;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

pub use body::read_start;
pub(crate) use body::{events, is_json, read};
pub use errors::{causes, reason_for, refusal};
pub(crate) use errors::{reported, transport};
use outbound::Chosen;
pub use outbound::Outbound;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, StatusCode, redirect};
use url::Url;

use crate::{Failure, Reason, Secret, lock};

const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";
const MAX_REDIRECTS: usize = 10;
/// Shorter than the five seconds after which llama-server and vLLM close an idle connection, so that no
/// call is sent down one that is about to close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// How this process reaches other servers. It has no `Debug`, because a proxy's URL can hold a password.
#[derive(Clone)]
pub struct Network {
    /// Carries HTTPS, in a tunnel. Plain HTTP never takes a proxy, which could read it.
    pub https_proxy: Option<String>,
    pub no_proxy: String,
    /// Where a model's `repo` is looked for, in place of the public hub.
    pub hub: Option<String>,
    pub connect_timeout: Duration,
    /// The longest silence, before a reply or within one.
    pub read_timeout: Duration,
    pub probe_timeout: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            https_proxy: None,
            no_proxy: String::new(),
            hub: None,
            connect_timeout: Duration::from_secs(10),
            read_timeout: Duration::from_secs(300),
            probe_timeout: Duration::from_secs(5),
        }
    }
}

impl Network {
    /// Reads `HTTPS_PROXY`, `NO_PROXY` and `HF_ENDPOINT`, or else their lower-case forms.
    pub fn from_env() -> Self {
        let variable = |name: &str| {
            let names = [name.to_owned(), name.to_lowercase()];
            names.iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.is_empty())
        };
        Self {
            https_proxy: variable("HTTPS_PROXY"),
            no_proxy: variable("NO_PROXY").unwrap_or_default(),
            hub: variable("HF_ENDPOINT"),
            ..Self::default()
        }
    }

    /// No proxy and no trust store, whose loading would be most of a cold start.
    fn direct(&self) -> ClientBuilder {
        self.base().tls_certs_only([])
    }

    /// The system's trust store and the proxy.
    fn outward(&self) -> Result<ClientBuilder, Failure> {
        let Some(proxy) = &self.https_proxy else { return Ok(self.base()) };
        let proxy = Proxy::https(proxy)
            .map_err(|_| Failure::because(Reason::Misconfigured, "HTTPS_PROXY is not a valid URL"))?;
        let exempt = NoProxy::from_string(&format!("{LOOPBACK},{}", self.no_proxy));
        Ok(self.base().proxy(proxy.no_proxy(exempt)))
    }

    fn base(&self) -> ClientBuilder {
        reqwest::Client::builder()
            .user_agent(concat!("aedile/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .referer(false)
            .redirect(redirect::Policy::custom(within_origin))
            .connect_timeout(self.connect_timeout)
            .read_timeout(self.read_timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
    }

    /// For weights, which carry no material and which hubs serve from other hosts.
    pub(crate) fn download_client(&self) -> Result<reqwest::Client, Failure> {
        build(self.outward()?.redirect(redirect::Policy::custom(without_downgrade)))
    }
}

/// Only 307 and 308 keep the method and the body.
fn within_origin(attempt: redirect::Attempt) -> redirect::Action {
    let faithful =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    follow_if(faithful && same, attempt)
}

fn without_downgrade(attempt: redirect::Attempt) -> redirect::Action {
    let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
    follow_if(!was_secure || attempt.url().scheme() == "https", attempt)
}

fn follow_if(allowed: bool, attempt: redirect::Attempt) -> redirect::Action {
    if allowed && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

fn build(builder: ClientBuilder) -> Result<reqwest::Client, Failure> {
    builder.build().map_err(|error| Failure::because(Reason::Misconfigured, errors::causes(&error)))
}

pub(crate) fn parse_url(url: &str) -> Result<Url, Failure> {
    Url::parse(url)
        .map_err(|error| Failure::because(Reason::Misconfigured, format!("the URL is not valid: {error}")))
}

/// A connection pool that is built on first use, and again when the private CA is rotated.
pub(crate) struct Client {
    network: Arc<Network>,
    chosen: Chosen,
    peer: Option<Peer>,
    plain: Pool,
    secure: Pool,
}

type Pool = Mutex<Option<(Option<Secret>, reqwest::Client)>>;

/// Another of aedile's pods: dialled by address, verified by name.
pub(crate) struct Peer {
    pub tls: rustls::ClientConfig,
    pub name: String,
    pub address: SocketAddr,
}

impl Client {
    pub fn new(network: Arc<Network>) -> Self {
        Self {
            network,
            chosen: Chosen::ByPolicy,
            peer: None,
            plain: Pool::default(),
            secure: Pool::default(),
        }
    }

    pub fn to_peer(network: Arc<Network>, peer: Peer) -> Self {
        Self { peer: Some(peer), ..Self::new(network) }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn for_url(&self, url: &Url, private_ca: Option<Secret>) -> Result<reqwest::Client, Failure> {
        let secure = url.scheme() == "https";
        let pool = if secure { &self.secure } else { &self.plain };
        let mut pool = lock(pool);
        if let Some((_, client)) = pool.as_ref().filter(|(built_with, _)| *built_with == private_ca) {
            return Ok(client.clone());
        }
        let builder = match &self.peer {
            Some(Peer { tls, name, address }) => self
                .network
                .base()
                .tls_backend_preconfigured(tls.clone())
                .resolve(name, *address)
                // A lost node closes no connection, and its silence looks like a slow model's.
                .http2_keep_alive_interval(self.network.connect_timeout),
            None if secure => self.network.outward()?.tls_certs_merge(certificates(private_ca.as_ref())?),
            None => self.network.direct(),
        };
        let client =
            build(self.chosen.apply(builder, self.network.https_proxy.as_deref().filter(|_| secure)))?;
        *pool = Some((private_ca, client.clone()));
        Ok(client)
    }
}

fn certificates(pem: Option<&Secret>) -> Result<Vec<Certificate>, Failure> {
    let Some(pem) = pem else { return Ok(Vec::new()) };
    Certificate::from_pem_bundle(pem.expose().as_bytes())
        .ok()
        .filter(|certificates| !certificates.is_empty())
        .ok_or_else(|| Failure::because(Reason::SecretUnusable, "caSecretRef holds no PEM certificate"))
}

#[cfg(test)]
mod tests {
    use aedile_stub::{Stub, TestCa};

    use super::*;
    use crate::tests::TestProxy;

    #[tokio::test]
    async fn no_proxy_exempts_a_domain_with_its_subdomains() {
        let ca = TestCa::generate();
        let stub = Stub::start_tls(ca.server("llm.corp.test")).await;
        let cases = [("", 1), ("rp.test", 1), ("other.test, corp.test", 0), (".corp.test", 0), ("*", 0)];
        for (no_proxy, tunnels) in cases {
            let proxy = TestProxy::to(stub.address()).await;
            let network =
                Network { https_proxy: Some(proxy.url()), no_proxy: no_proxy.into(), ..Network::default() };
            let roots = certificates(Some(&Secret::new(ca.pem()))).unwrap();
            let builder =
                network.outward().unwrap().tls_certs_only(roots).resolve("llm.corp.test", stub.address());
            let response = build(builder).unwrap().get("https://llm.corp.test/").send().await.unwrap();
            assert_eq!(response.status(), 200);
            assert_eq!(proxy.requests().len(), tunnels, "NO_PROXY={no_proxy}");
        }
    }
}
