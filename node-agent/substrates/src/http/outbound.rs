//! Clients for destinations other than substrates, and the address rule on those that a model chooses.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use reqwest::{
    ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use url::{Host, Url};

use super::{Client, Network, address::is_public};
use crate::{Failure, FailureKind};

const NOT_PUBLIC: &str = "the host has a private, loopback or link-local address, and its entry in the policy does not say `private`";

/// Who chose a URL, which decides what a client does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Chosen {
    /// Any address is dialled, and a 307 or 308 within the origin is followed.
    ByPolicy,
    /// No redirect is followed, because the caller must judge each.
    ByModel { private: bool },
}

pub struct Outbound {
    named: Client,
    public: Client,
    private: Client,
}

impl Outbound {
    pub fn new(network: &Network) -> Self {
        let network = Arc::new(network.clone());
        let client = |chosen| Client { chosen, ..Client::new(network.clone()) };
        Self {
            named: client(Chosen::ByPolicy),
            public: client(Chosen::ByModel { private: false }),
            private: client(Chosen::ByModel { private: true }),
        }
    }

    /// For a URL that a policy or a Secret gives.
    pub fn named(&self, url: &Url) -> Result<reqwest::Client, Failure> {
        self.named.for_url(url, None)
    }

    /// For one request to a URL that a model or a web page gives. It follows no redirect, and unless
    /// `private`, dials only public addresses.
    pub async fn chosen(&self, url: &Url, private: bool) -> Result<reqwest::Client, Failure> {
        if private {
            return self.private.for_url(url, None);
        }
        let proxied = url.scheme() == "https" && self.public.network.https_proxy.is_some();
        let checked = match url.host() {
            // An address is dialled without a word to the resolver.
            Some(Host::Ipv4(address)) => require_public([address.into()]),
            Some(Host::Ipv6(address)) => require_public([address.into()]),
            // The proxy will look the name up again. If it gets another answer, the server there
            // has no certificate for the name, so no request is sent to it.
            Some(Host::Domain(name)) if proxied => look_up(name, true).await.map(drop),
            Some(Host::Domain(_)) | None => Ok(()),
        };
        checked.map_err(|why| Failure::new(FailureKind::Rejected, why))?;
        self.public.for_url(url, None)
    }
}

impl Chosen {
    /// `proxy` is the one that this client uses.
    pub(super) fn apply(self, builder: ClientBuilder, proxy: Option<&str>) -> ClientBuilder {
        match self {
            Self::ByPolicy => builder,
            Self::ByModel { private: true } => builder.redirect(redirect::Policy::none()),
            Self::ByModel { private: false } => {
                let proxy =
                    proxy.and_then(|proxy| Some(proxy.parse::<http::Uri>().ok()?.host()?.to_lowercase()));
                builder.redirect(redirect::Policy::none()).dns_resolver(PublicOnly { proxy })
            }
        }
    }
}

/// What is dialled is what this returns, so a name cannot change its address after the check.
struct PublicOnly {
    /// The proxy's own name, which is usually a private one.
    proxy: Option<String>,
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let public_only = self.proxy.as_deref() != Some(name.as_str());
        Box::pin(async move { Ok(Box::new(look_up(name.as_str(), public_only).await?.into_iter()) as Addrs) })
    }
}

async fn look_up(name: &str, public_only: bool) -> Result<Vec<SocketAddr>, String> {
    let found = tokio::net::lookup_host((name, 0)).await;
    let found: Vec<_> =
        found.map_err(|error| format!("the host's name does not resolve: {error}"))?.collect();
    if public_only {
        require_public(found.iter().map(SocketAddr::ip))?;
    }
    Ok(found)
}

fn require_public(addresses: impl IntoIterator<Item = IpAddr>) -> Result<(), String> {
    if addresses.into_iter().all(is_public) { Ok(()) } else { Err(NOT_PUBLIC.to_owned()) }
}

#[cfg(test)]
mod tests {
    use aedile_stub::Stub;

    use super::*;
    use crate::{http::causes, tests::TestProxy};

    async fn get(outbound: &Outbound, url: &str, private: bool) -> Result<u16, String> {
        let url = Url::parse(url).unwrap();
        let client = outbound.chosen(&url, private).await.map_err(|failure| failure.text)?;
        Ok(client.get(url).send().await.map_err(|error| causes(&error))?.status().as_u16())
    }

    #[tokio::test]
    async fn a_local_server_is_reached_under_no_spelling_unless_its_host_is_private() {
        let (stub, outbound) = (Stub::start().await, Outbound::new(&Network::default()));
        let url = |host: &str| format!("http://{host}:{}/", stub.address().port());
        // A connection that is kept open must not carry the other client's requests.
        assert_eq!(get(&outbound, &url("localhost"), true).await, Ok(200));
        for host in
            ["localhost", "LocalHost", "127.0.0.1", "127.1", "0x7f000001", "2130706433", "[::ffff:127.0.0.1]"]
        {
            let refusal = get(&outbound, &url(host), false).await.unwrap_err();
            assert!(refusal.contains(NOT_PUBLIC), "{host}: {refusal}");
        }
        assert_eq!(stub.requests().len(), 1);
    }

    #[tokio::test]
    async fn a_proxy_is_no_way_round_the_rule() {
        let stub = Stub::start().await;
        let proxy = TestProxy::to(stub.address()).await;
        let by_name = proxy.url().replace("127.0.0.1", "localhost");
        let outbound = Outbound::new(&Network { https_proxy: Some(by_name), ..Network::default() });
        for origin in ["https://localhost", "http://localhost", "https://127.0.0.1"] {
            let refusal = get(&outbound, &format!("{origin}:{}/", stub.address().port()), false).await;
            assert!(refusal.unwrap_err().contains(NOT_PUBLIC), "{origin}");
        }
        assert!(proxy.requests().is_empty() && stub.requests().is_empty());

        // The proxy's own address is private, and it is dialled all the same.
        let url = Url::parse("https://site.test/").unwrap();
        outbound.public.for_url(&url, None).unwrap().get(url).send().await.unwrap_err();
        assert!(proxy.requests()[0].starts_with("CONNECT site.test:443"));
    }
}
