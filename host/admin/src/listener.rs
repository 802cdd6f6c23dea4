//! Accepts connections, with or without TLS, and bounds what a stranger can hold.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request};
use axum::middleware::{Next, from_fn};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_openssl::SslStream;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslAcceptor, SslFiletype, SslMethod};
use penstock_config::TlsFiles;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const MAX_CONNECTIONS: usize = 256;
/// For a handshake, and for a request's head.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 << 10;

pub struct Listener {
    socket: TcpListener,
    tls: Option<SslAcceptor>,
}

impl Listener {
    pub async fn bind(address: SocketAddr, key: &str, tls: Option<&TlsFiles>) -> io::Result<Self> {
        let socket = TcpListener::bind(address).await.map_err(|error| {
            let fix = format!("set `{key}` under [admin] to a free address; port 0 picks one");
            io::Error::new(
                error.kind(),
                format!("cannot listen on {address}: {error}\n  fix: {fix}"),
            )
        })?;
        Ok(Self { socket, tls: tls.map(acceptor).transpose()? })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub async fn serve(self, routes: Router) {
        // Oldest first, each with a mark that its running requests share.
        let mut open: Vec<(JoinHandle<_>, Arc<()>)> = Vec::new();
        loop {
            let Ok((stream, peer)) = self.socket.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            open.retain(|(task, _)| !task.is_finished());
            // Idle connections make room, so that they cannot shut a health check out.
            if open.len() >= MAX_CONNECTIONS {
                let Some(idle) = open.iter().position(|(_, mark)| Arc::strong_count(mark) == 1)
                else {
                    continue;
                };
                open.remove(idle).0.abort();
            }
            let mark = Arc::new(());
            let weak = Arc::downgrade(&mark);
            let marked = from_fn(move |request: Request, next: Next| {
                let running = weak.upgrade();
                async move { (next.run(request).await, running).0 }
            });
            let routes = routes.clone().layer(Extension(ConnectInfo(peer))).layer(marked);
            open.push((tokio::spawn(converse(stream, self.tls.clone(), routes)), mark));
            // It gets to read its request before further connections can push it out.
            tokio::task::yield_now().await;
        }
    }
}

async fn converse(stream: TcpStream, tls: Option<SslAcceptor>, routes: Router) -> Option<()> {
    let _ = stream.set_nodelay(true);
    let (stream, service) = (TokioIo::new(stream), TowerToHyperService::new(routes));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_HEAD_BYTES);
    let Some(tls) = tls else {
        return http.serve_connection(stream, service).await.ok();
    };
    let mut stream = SslStream::new(Ssl::new(tls.context()).ok()?, stream).ok()?;
    timeout(PATIENCE, Pin::new(&mut stream).accept()).await.ok()?.ok()?;
    http.serve_connection(stream, service).await.ok()
}

pub fn check_tls(files: &TlsFiles) -> io::Result<()> {
    acceptor(files).map(drop)
}

fn acceptor(files: &TlsFiles) -> io::Result<SslAcceptor> {
    let build = || {
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
        acceptor.set_certificate_chain_file(&files.certificate)?;
        acceptor.set_private_key_file(&files.key, SslFiletype::PEM)?;
        acceptor.check_private_key()?;
        Ok(acceptor.build())
    };
    build().map_err(|error: ErrorStack| {
        let cause = error.errors().iter().find_map(|error| error.reason()).unwrap_or("unreadable");
        let (certificate, key) = (files.certificate.display(), files.key.display());
        io::Error::other(format!("cannot use {certificate} and {key} for TLS: {cause}\n  fix: give `admin.tls` a certificate and its unencrypted key, both in PEM"))
    })
}
