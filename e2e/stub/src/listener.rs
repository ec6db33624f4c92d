//! A port that can be closed and opened again.

use std::{net::SocketAddr, sync::Arc};

use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::oneshot,
    task::{JoinHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

pub(crate) struct Listener {
    /// Bound but never listening, so that no other test is given the port while it is closed.
    reservation: TcpSocket,
    tls: Option<TlsAcceptor>,
    router: Router,
    /// Dropping the sender stops the task.
    serving: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    pub fn reserve(address: SocketAddr, tls: Option<Arc<rustls::ServerConfig>>, router: Router) -> Self {
        Self { reservation: bind(address), tls: tls.map(TlsAcceptor::from), router, serving: None }
    }

    pub fn address(&self) -> SocketAddr {
        self.reservation.local_addr().expect("a bound socket has an address")
    }

    pub fn open(&mut self) {
        if self.serving.is_none() {
            let socket = bind(self.address()).listen(4096).expect("the stub's port is free");
            let (stop, stopped) = oneshot::channel();
            let task = tokio::spawn(accept(socket, self.tls.clone(), self.router.clone(), stopped));
            self.serving = Some((stop, task));
        }
    }

    pub async fn close(&mut self) {
        if let Some((stop, task)) = self.serving.take() {
            drop(stop);
            task.await.expect("the stub does not panic");
        }
    }
}

fn bind(address: SocketAddr) -> TcpSocket {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
    let socket = socket.expect("a socket can be made");
    socket.set_reuseaddr(true).expect("a new socket takes options");
    socket.set_nodelay(true).expect("a new socket takes options");
    socket.bind(address).expect("the stub's address is free");
    socket
}

async fn accept(
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    mut stopped: oneshot::Receiver<()>,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stopped => break,
            Some(_) = connections.join_next() => {}
            accepted = socket.accept() => if let Ok((stream, _)) = accepted {
                connections.spawn(connect(stream, tls.clone(), router.clone()));
            },
        }
    }
    drop(socket);
    connections.shutdown().await;
}

async fn connect(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    match tls {
        None => serve(stream, router).await,
        Some(tls) => {
            if let Ok(stream) = tls.accept(stream).await {
                serve(stream, router).await;
            }
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    // Broken connections are part of many scripts.
    let _ = auto::Builder::new(TokioExecutor::new())
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
        .await;
}
