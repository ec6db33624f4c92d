//! The two ports, as a model pool's relay and the kubelet use them.

use std::{fs, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use aedile_ledger::{Error, SecretKey};
use aedile_ledger_http::{
    client, health,
    pki::{Authority, Credentials, Identity, Keys, Server},
    tls::{self, Callers, Peer},
};
use axum::{Extension, Router, routing::get};
use prometheus::{IntCounter, Registry};
use tokio::{
    io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
};
use tokio_rustls::TlsConnector;
use tokio_util::sync::CancellationToken;

fn authority() -> Authority {
    Keys::generate().unwrap().authority().unwrap()
}

fn node_of(pool: &str) -> Identity {
    Identity::Node { id: SecretKey::generate().public(), pool: pool.into() }
}

async fn loopback() -> (SocketAddr, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    (listener.local_addr().unwrap(), listener)
}

async fn relay(authority: &Authority, router: Router, shutdown: CancellationToken) -> SocketAddr {
    let (credentials, (address, listener)) =
        (authority.credentials(node_of("model-a")).unwrap(), loopback().await);
    tokio::spawn(
        async move { tls::serve(listener, &credentials, Callers::Components, router, shutdown).await },
    );
    address
}

async fn fetch(mut stream: impl AsyncRead + AsyncWrite + Unpin, path: &str) -> io::Result<String> {
    stream
        .write_all(format!("GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\r\n").as_bytes())
        .await?;
    let mut response = String::new();
    stream.read_to_string(&mut response).await.map(|_| response)
}

async fn call(address: SocketAddr, credentials: &Credentials, pool: &str) -> io::Result<String> {
    let mut config = credentials.client_config(Server::Pool(pool)).unwrap();
    config.alpn_protocols.clear();
    let stream = TcpStream::connect(address).await?;
    fetch(TlsConnector::from(Arc::new(config)).connect(address.ip().into(), stream).await?, "/").await
}

#[tokio::test]
async fn a_relay_and_its_caller_know_each_other_by_pool() {
    let authority = authority();
    let who = get(async |Extension(peer): Extension<Arc<Peer>>| format!("{:?}", peer.identity));
    let address = relay(&authority, Router::new().route("/", who), CancellationToken::new()).await;
    let identity = node_of("shared");
    let caller = authority.credentials(identity.clone()).unwrap();

    assert!(call(address, &caller, "model-a").await.unwrap().ends_with(&format!("Some({identity:?})")));
    assert!(call(address, &caller, "model-b").await.unwrap_err().to_string().contains("not valid for name"));
    let as_ledger = client::operator(&format!("https://{address}"), &caller).unwrap().fleet().await;
    assert!(matches!(as_ledger, Err(Error::Unavailable(why)) if why.contains("not valid for name")));

    let key = SecretKey::generate();
    let foreign = self::authority().issue(&identity, &key.public()).unwrap();
    let foreign = Credentials::new(authority.trust().clone(), &key, foreign).unwrap();
    assert!(call(address, &foreign, "model-a").await.is_err());
}

#[tokio::test]
async fn a_request_in_flight_outlasts_the_shutdown() {
    let (authority, shutdown, release) = (authority(), CancellationToken::new(), Arc::new(Notify::new()));
    let (stopping, released) = (shutdown.clone(), release.clone());
    let slow = get(async move || {
        stopping.cancel();
        released.notified().await;
        "finished"
    });
    let address = relay(&authority, Router::new().route("/", slow), shutdown.clone()).await;
    let caller = authority.credentials(node_of("shared")).unwrap();
    let (response, ()) = tokio::join!(call(address, &caller, "model-a"), async {
        while TcpStream::connect(address).await.is_ok() {
            shutdown.cancelled().await;
        }
        release.notify_one();
    });
    assert!(response.unwrap().ends_with("finished"));
}

#[tokio::test]
async fn alive_and_ready_are_two_questions() {
    let (registry, ready, (address, listener)) =
        (Registry::new(), CancellationToken::new(), loopback().await);
    registry.register(Box::new(IntCounter::new("aedile_things_total", "Things.").unwrap())).unwrap();
    let is_ready = ready.clone();
    let router = health::router(registry, move || is_ready.is_cancelled());
    tokio::spawn(health::serve(listener, router, CancellationToken::new()));
    let get = async |path| fetch(TcpStream::connect(address).await.unwrap(), path).await.unwrap();

    assert!(get("/healthz").await.starts_with("HTTP/1.1 200"));
    assert!(get("/readyz").await.starts_with("HTTP/1.1 503"));
    ready.cancel();
    assert!(get("/readyz").await.starts_with("HTTP/1.1 200"));
    assert!(get("/metrics").await.contains("aedile_things_total 0"));
}

/// Writes a new certificate for `localhost`, and returns a client that trusts only that one.
fn renew(folder: &Path) -> reqwest::Client {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    fs::write(folder.join("tls.crt"), format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n"))).unwrap();
    fs::write(folder.join("tls.key"), made.signing_key.serialize_pem()).unwrap();
    let root = reqwest::Certificate::from_der(made.cert.der()).unwrap();
    reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap()
}

#[tokio::test]
async fn apps_get_a_renewed_certificate_without_a_restart() {
    let (folder, (address, listener)) = (tempfile::tempdir().unwrap(), loopback().await);
    let (first, url) = (renew(folder.path()), format!("https://localhost:{}/", address.port()));
    let router = Router::new().route("/", get(async || "ok"));
    let scenario = async {
        first.get(&url).send().await.unwrap();
        let second = renew(folder.path());
        while second.get(&url).send().await.is_err() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        ended = tls::serve_apps(listener, Some(folder.path()), router, CancellationToken::new()) => panic!("{ended:?}"),
        done = tokio::time::timeout(Duration::from_secs(120), scenario) => done.unwrap(),
    }
}

#[tokio::test]
async fn without_a_certificate_apps_speak_either_version_of_plain_http() {
    let (address, listener) = loopback().await;
    let router = Router::new().route("/", get(async || "ok"));
    tokio::spawn(tls::serve_apps(listener, None, router, CancellationToken::new()));
    assert!(fetch(TcpStream::connect(address).await.unwrap(), "/").await.unwrap().ends_with("ok"));
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build();
    assert_eq!(client.unwrap().get(format!("http://{address}/")).send().await.unwrap().status(), 200);
}
