//! Pools of connections, in HTTP/2 where the server offers it.

use std::error::Error as StdError;
use std::sync::Arc;
use std::time::Duration;

use hyper_openssl::client::legacy::HttpsConnector;
use hyper_util::client::legacy::connect::Connected;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use openssl::error::ErrorStack;
use openssl::ssl::{SslConnector, SslMethod};
use parking_lot::Mutex;

use crate::body::Bounded;
use crate::dialer::Dialer;
use crate::resolver::{NotPublic, Resolver};
use crate::{Error, Policy, WebOrigin};

/// How long an idle connection is kept. Some servers hang up after 5 s, and a request that is sent
/// just as they do so would fail.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The size of each connection's buffer, which also limits a response's status line and headers.
pub const BUFFER_BYTES: usize = 64 << 10;
/// A pool has one HTTP/2 connection for an origin, and servers commonly allow 100 requests on it.
/// hyper would [hold back](was_held_back) the one that fills it.
const REQUESTS_A_POOL: usize = 99;
/// A busy HTTP/2 connection is never idle, so only a ping finds that it is dead.
const PING_INTERVAL: Duration = Duration::from_secs(10);

/// Each open request holds a reference to its pool.
pub type Pool = Arc<hyper_util::client::legacy::Client<HttpsConnector<Dialer>, Bounded>>;

pub struct Connections {
    pub dialer: Dialer,
    connector: HttpsConnector<Dialer>,
    plain: Pool,
    secure: Mutex<Vec<Pool>>,
}

impl Connections {
    pub fn new(policy: &Policy, resolver: Resolver) -> Result<Self, ErrorStack> {
        let mut tls = SslConnector::builder(SslMethod::tls_client())?;
        for authority in &policy.authorities {
            tls.cert_store_mut().add_cert(authority.clone())?;
        }
        if policy.http2 {
            tls.set_alpn_protos(b"\x02h2\x08http/1.1")?;
        }
        let (dialer, identities) = (Dialer::new(policy, resolver), policy.identities.clone());
        let mut connector = HttpsConnector::with_connector(dialer.clone(), tls)?;
        connector.set_callback(move |connection, uri| {
            let origin = WebOrigin::of(uri);
            let own = identities.iter().find(|(other, _)| Some(other) == origin.as_ref());
            own.map_or(Ok(()), |(_, identity)| identity.present(connection))
        });
        Ok(Self { dialer, plain: pool(&connector), secure: Mutex::default(), connector })
    }

    /// Hold it until the response has been read.
    pub fn pool_for(&self, origin: &WebOrigin) -> Pool {
        if !origin.secure {
            return self.plain.clone();
        }
        let mut pools = self.secure.lock();
        let has_room = pools.iter().find(|pool| Arc::strong_count(pool) <= REQUESTS_A_POOL);
        has_room.cloned().unwrap_or_else(|| pools.push_mut(pool(&self.connector)).clone())
    }
}

fn pool(connector: &HttpsConnector<Dialer>) -> Pool {
    let window = 2 * BUFFER_BYTES as u32;
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http1_max_buf_size(BUFFER_BYTES)
        .http2_max_header_list_size(BUFFER_BYTES as u32)
        .http2_max_send_buf_size(BUFFER_BYTES)
        .http2_initial_stream_window_size(window)
        // So that responses which nobody reads cannot hold up the others.
        .http2_initial_connection_window_size(window * REQUESTS_A_POOL as u32)
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_INTERVAL)
        .build(connector.clone());
    Arc::new(pool)
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Whether the server has said that it did nothing with the request, as it does for those that are
/// under way when it retires an HTTP/2 connection.
pub fn was_turned_away(error: &(dyn StdError + 'static)) -> bool {
    causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>()).any(|error| {
        let is_retired = error.is_go_away() && error.reason() == Some(h2::Reason::NO_ERROR);
        error.is_remote() && (is_retired || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    })
}

/// Whether an HTTP/2 connection closed while the request waited for room on it. Its headers may have
/// gone out at the last moment, and some servers act on those alone.
pub fn was_held_back(error: &hyper_util::client::legacy::Error) -> bool {
    error.connect_info().is_some_and(Connected::is_negotiated_h2)
        && causes(error).filter_map(|cause| cause.downcast_ref()).any(hyper::Error::is_canceled)
}

pub fn explain(error: &(dyn StdError + 'static), origin: &WebOrigin) -> Error {
    let mut text = origin.to_string();
    for cause in causes(error) {
        if let Some(ours) = cause.downcast_ref::<Error>() {
            return ours.clone();
        } else if cause.is::<NotPublic>() {
            return Error::Private(origin.clone());
        }
        // Some errors repeat their cause in their own text.
        if !text.contains(&cause.to_string()) {
            text += &format!(": {cause}");
        }
    }
    Error::Failed(text)
}
