//! Serves an axum router over TLS, and tells its handlers who is calling.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use axum::{Router, serve::Listener};
use hyper::{Request, body::Incoming, service::Service};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::pki_types::CertificateDer;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::pki::{self, Credentials, Identity, Trust};

/// The port on which a pod serves TLS.
pub const PORT: u16 = 8443;

const MAX_CONNECTIONS: usize = 8192;
const MAX_REQUESTS_PER_CONNECTION: u32 = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_EVERY: Duration = Duration::from_secs(20);
/// How long requests in flight may take after shutdown began. Kubernetes allows a pod 30 seconds.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// The other end of a connection. Handlers get it as `Extension<Arc<Peer>>`.
#[derive(Debug)]
pub struct Peer {
    /// Set only for a certificate from the release's own authority.
    pub identity: Option<Identity>,
    /// What the peer presented and has the key for. Nobody has vouched for it.
    pub(crate) chain: Vec<CertificateDer<'static>>,
}

/// Who may complete a handshake.
#[derive(Clone, Copy, Debug)]
pub enum Callers {
    /// Holders of a certificate from the release's authority.
    Components,
    /// Everybody: the routes authenticate.
    Anyone,
}

/// Listens on every address, in both IP families where the host has both.
pub async fn listen(port: u16) -> io::Result<TcpListener> {
    let addresses: [SocketAddr; 2] =
        [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
    TcpListener::bind(&addresses[..]).await
}

/// Serves HTTP/2 and HTTP/1.1 until `shutdown`, then lets the requests in flight finish.
pub async fn serve(
    mut listener: TcpListener,
    credentials: &Credentials,
    callers: Callers,
    router: Router,
    shutdown: CancellationToken,
) -> Result<(), pki::Error> {
    let trust = credentials.trust().clone();
    let clients = match callers {
        Callers::Components => trust.require_certificate(),
        Callers::Anyone => trust.request_certificate(),
    };
    let acceptor = TlsAcceptor::from(Arc::new(credentials.server_config(clients)?));
    let server = Arc::new(Server { acceptor, trust, router, shutdown });

    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = server.shutdown.cancelled() => break,
            Some(_) = connections.join_next() => {}
            (stream, address) = Listener::accept(&mut listener), if connections.len() < MAX_CONNECTIONS => {
                let server = server.clone();
                connections.spawn(async move {
                    if let Err(error) = server.connection(stream).await {
                        tracing::debug!(%address, %error, "a connection ended badly");
                    }
                });
            }
        }
    }
    drop(listener);
    let drained = async { while connections.join_next().await.is_some() {} };
    if timeout(DRAIN_TIMEOUT, drained).await.is_err() {
        tracing::warn!("cutting off requests that are still in flight");
    }
    Ok(())
}

struct Server {
    acceptor: TlsAcceptor,
    trust: Trust,
    router: Router,
    shutdown: CancellationToken,
}

impl Server {
    async fn connection(&self, stream: TcpStream) -> Result<(), axum::BoxError> {
        stream.set_nodelay(true)?;
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
        let Some(stream) = self.shutdown.run_until_cancelled(handshake).await else { return Ok(()) };
        let stream = stream??;
        let session = stream.get_ref().1;
        let chain = session.peer_certificates().unwrap_or_default().to_vec();
        let peer = Arc::new(Peer { identity: self.trust.identify(&chain), chain });

        let router = TowerToHyperService::new(self.router.clone());
        let service = hyper::service::service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer.clone());
            router.call(request)
        });

        // Naming the protocol starts its timeouts at once; detecting it would wait for ever on silence.
        let http = auto::Builder::new(TokioExecutor::new());
        let mut http =
            if session.alpn_protocol() == Some(b"h2") { http.http2_only() } else { http.http1_only() };
        http.http1().timer(TokioTimer::new()).header_read_timeout(HANDSHAKE_TIMEOUT);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(PING_EVERY)
            .max_concurrent_streams(MAX_REQUESTS_PER_CONNECTION);
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        match self.shutdown.run_until_cancelled(connection.as_mut()).await {
            Some(ended) => ended,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    }
}
