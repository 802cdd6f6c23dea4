//! Opens the TCP connection for an origin, directly or through the proxy.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;
use tower_service::Service;

use crate::descriptors::connection_permit;
use crate::resolver::Resolver;
use crate::{Error, Policy, Proxy, WebOrigin};

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Dialer {
    resolver: Resolver,
    proxy: Option<Proxy>,
    /// Origins that get secrets. A proxy's error page may quote its request to the handler.
    guarded: Arc<[WebOrigin]>,
    patience: Duration,
}

/// A connection that holds its permit until it is closed.
#[derive(Debug)]
pub struct Dialed {
    stream: TokioIo<TcpStream>,
    /// The other end is the proxy, which reads each request.
    is_relayed: bool,
    _permit: SemaphorePermit<'static>,
}

impl Dialer {
    pub fn new(policy: &Policy, resolver: Resolver) -> Self {
        let with_headers = policy.secret_headers.iter().map(|(origin, _)| origin);
        let with_secrets = with_headers.chain(policy.oauth.iter().map(|(origin, _)| origin));
        let guarded = with_secrets.filter(|_| policy.is_for_handler).cloned().collect();
        Self { resolver, proxy: policy.proxy.clone(), guarded, patience: policy.timeout }
    }

    /// The proxy, if it gets this origin's requests themselves and not a tunnel.
    pub fn relay_for(&self, origin: &WebOrigin) -> Option<&Proxy> {
        self.proxy_for(origin).filter(|_| {
            !origin.secure && !self.resolver.public_only && !self.guarded.contains(origin)
        })
    }

    fn proxy_for(&self, origin: &WebOrigin) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|proxy| proxy.carries(origin))
    }

    async fn dial(self, uri: Uri) -> Result<Dialed, Failure> {
        let origin = WebOrigin::of(&uri).ok_or(Error::BadUrl)?;
        let _permit = connection_permit().await?;
        let Some(proxy) = self.proxy_for(&origin) else {
            let stream = self.connect(uri, self.resolver.clone()).await?;
            return Ok(Dialed { stream, is_relayed: false, _permit });
        };
        let target = self.target(&origin).await?;
        let any_address = Resolver { public_only: false, ..self.resolver };
        let mut stream =
            self.connect(proxy.address.clone(), any_address).await.map_err(|error| {
                let cause = error.source().map(ToString::to_string).unwrap_or_default();
                format!("the proxy cannot be reached: {error}: {cause}")
            })?;
        let is_relayed = self.relay_for(&origin).is_some();
        if !is_relayed {
            let tunnel = timeout(self.patience, proxy.tunnel(stream.inner_mut(), &target));
            tunnel.await.map_err(|_| Error::Timeout)??;
        }
        Ok(Dialed { stream, is_relayed, _permit })
    }

    /// What the proxy is told to reach. Given a name that only a wildcard allows, it might find
    /// another address than the host has checked, so it is given the address.
    async fn target(&self, origin: &WebOrigin) -> Result<String, Failure> {
        let is_address = origin.host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if is_address || !self.resolver.public_only {
            return Ok(format!("{}:{}", origin.host, origin.port));
        }
        let addresses = self.resolver.clone().call(origin.host.parse()?).await?;
        // Every proxy has IPv4.
        let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or("the name has no address")?;
        Ok(SocketAddr::new(address.ip(), origin.port).to_string())
    }

    async fn connect(&self, uri: Uri, resolver: Resolver) -> Result<TokioIo<TcpStream>, Failure> {
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(self.patience));
        Ok(tcp.call(uri).await?)
    }
}

impl Service<Uri> for Dialer {
    type Response = Dialed;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Dialed, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().dial(uri))
    }
}

impl Connection for Dialed {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.is_relayed)
    }
}

impl Read for Dialed {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, into)
    }
}

impl Write for Dialed {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
