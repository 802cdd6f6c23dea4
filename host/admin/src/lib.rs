//! The admin listener: health, readiness, metrics, the API and the dashboard.

mod api;
mod auth;
mod dashboard;
mod listener;
mod metrics;
mod named_metrics;
mod openapi;
mod probes;
mod tickets;

use std::io;
use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use penstock_config::AdminConfig;
use penstock_runtime::Host;

pub use crate::auth::Tokens;
use crate::listener::Listener;
use crate::tickets::Tickets;

/// Ports are taken before any group is joined, so that a clash costs no rebalance.
pub struct Listeners {
    admin: Listener,
    probes: Option<Listener>,
}

impl Listeners {
    pub async fn bind(config: &AdminConfig) -> io::Result<Self> {
        let probes = match config.probes {
            Some(address) => Some(Listener::bind(address, "probes", None).await?),
            None => None,
        };
        Ok(Self {
            admin: Listener::bind(config.listen, "listen", config.tls.as_ref()).await?,
            probes,
        })
    }

    /// Serves on the current runtime until it ends.
    pub fn serve(self, host: Arc<Host>, tokens: Tokens) -> io::Result<()> {
        let open = probes::routes().with_state(host.clone());
        if let Some(probes) = self.probes {
            tracing::info!(address = %probes.address()?, "probes listening");
            tokio::spawn(probes.serve(open.clone()));
        }
        let tickets = Arc::new(Tickets::default());
        let api = api::routes(tickets.clone())
            .layer(from_fn_with_state(Arc::new(tokens), auth::authorize))
            .with_state(host);
        tracing::info!(address = %self.admin.address()?, "admin listening");
        let pages = open.merge(dashboard::routes()).merge(tickets::routes(tickets));
        tokio::spawn(self.admin.serve(pages.nest(penstock_api::BASE, api)));
        Ok(())
    }
}

pub use listener::check_tls;
