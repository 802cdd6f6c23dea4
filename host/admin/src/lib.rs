//! The admin listener: health, readiness, metrics and status.

mod metrics;
mod routes;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use penstock_runtime::Host;
use penstock_runtime::config::AdminConfig;
use tokio::net::TcpListener;

/// Ports are taken before any group is joined, so that a clash costs no rebalance.
pub struct Listeners {
    admin: TcpListener,
    probes: Option<TcpListener>,
}

impl Listeners {
    pub async fn bind(config: &AdminConfig) -> io::Result<Self> {
        let probes = match config.probes {
            Some(address) => Some(bind(address, "probes").await?),
            None => None,
        };
        Ok(Self { admin: bind(config.listen, "listen").await?, probes })
    }

    /// Serves on the current runtime until it ends.
    pub fn serve(self, host: Arc<Host>, token: String) -> io::Result<()> {
        let open = routes::open(host.clone());
        if let Some(probes) = self.probes {
            tracing::info!(address = %probes.local_addr()?, "probes listening");
            tokio::spawn(axum::serve(probes, open.clone()).into_future());
        }
        tracing::info!(address = %self.admin.local_addr()?, "admin listening");
        tokio::spawn(
            axum::serve(self.admin, open.merge(routes::protected(host, token))).into_future(),
        );
        Ok(())
    }
}

async fn bind(address: SocketAddr, key: &str) -> io::Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let fix = format!("set `{key}` under [admin] to a free address; port 0 picks one");
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}\n  fix: {fix}"))
    })
}
