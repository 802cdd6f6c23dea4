//! Sends a request if the policy allows it, with the secrets of its origin.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use openssl::error::ErrorStack;
use tokio::time::{Instant, timeout_at};

use crate::body::{Body, Bounded, whole};
use crate::cache::Cache;
use crate::connections::{Connections, explain, was_held_back, was_turned_away};
use crate::descriptors::request_permit;
use crate::repeatable::Repeatable;
use crate::resolver::{Lookup, Resolver, is_public, system_lookup};
use crate::tokens::Tokens;
use crate::{Error, Policy, WebOrigin, decoding, proxy};

/// Some services refuse a request that has none.
const DEFAULT_USER_AGENT: &str = concat!("penstock/", env!("CARGO_PKG_VERSION"));
/// How much of a streamed body is kept, in case its request has to be sent again.
const REPEATABLE_BYTES: usize = 256 << 10;
/// A busy server may retire one connection after another.
const MAX_TURNED_AWAY: u32 = 20;

/// Answers requests in place of their servers, in a test. It never sees a secret header.
pub type StandIn = Arc<dyn Fn(Request<Bytes>) -> Result<Response<Bytes>, Error> + Send + Sync>;

pub struct Client {
    pub policy: Policy,
    /// The connections to origins that the policy names exactly, whose addresses may be private.
    named: Option<Connections>,
    /// The connections to origins that only a wildcard allows. They are separate, so that such a
    /// request never gets a connection that was made without the check for a public address.
    wildcard: Option<Connections>,
    tokens: Vec<(WebOrigin, Arc<Tokens>)>,
    cache: Option<Cache>,
}

/// A request that is allowed.
struct Route<'a> {
    origin: WebOrigin,
    connections: &'a Connections,
    /// For the response's last byte.
    deadline: Instant,
    decodes: bool,
}

impl Client {
    pub fn new(policy: Policy) -> Result<Self, ErrorStack> {
        Self::with_lookup(policy, system_lookup)
    }

    fn with_lookup(policy: Policy, lookup: Lookup) -> Result<Self, ErrorStack> {
        let make = |public_only: bool| {
            let needed =
                policy.allowed.iter().any(|pattern| pattern.exact().is_none() == public_only);
            needed.then(|| Connections::new(&policy, Resolver { lookup, public_only })).transpose()
        };
        let tokens =
            policy.oauth.iter().map(|(origin, oauth)| (origin.clone(), Tokens::shared(oauth)));
        let (tokens, cache) = (tokens.collect(), policy.cache.map(Cache::new));
        Ok(Self { named: make(false)?, wildcard: make(true)?, tokens, cache, policy })
    }

    /// Sends a request, and follows no redirect. `patience` limits the wait for the response's
    /// headers, but cannot extend it beyond the policy's timeout.
    pub async fn send(
        &self,
        mut request: Request<Body>,
        patience: Option<Duration>,
        stand_in: Option<StandIn>,
    ) -> Result<Response<Body>, Error> {
        let origin = WebOrigin::of(request.uri()).ok_or(Error::BadUrl)?;
        let connections = self.route(&origin)?;
        // CONNECT would open a tunnel, and TRACE would echo the secret headers.
        if [Method::CONNECT, Method::TRACE]
            .iter()
            .any(|method| request.method().as_str().eq_ignore_ascii_case(method.as_str()))
        {
            return Err(Error::BadMethod);
        }
        // The pool names the host by the URL, in the way of each protocol.
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        *request.uri_mut() = Uri::try_from(format!("{origin}{path}")).map_err(|_| Error::BadUrl)?;
        let headers = request.headers_mut();
        headers.remove(HOST);
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(DEFAULT_USER_AGENT));
        let (start, timeout) = (Instant::now(), self.policy.timeout);
        let decodes = decoding::offer(headers);
        let route = Route { origin, connections, deadline: start + timeout, decodes };
        let response = async {
            match (stand_in, &self.cache) {
                (Some(answer), _) => {
                    let (head, body) = request.into_parts();
                    let body = self.bound_request(body, &route).collect().await?.to_bytes();
                    self.bound_response(
                        answer(Request::from_parts(head, body))?.map(whole),
                        &route,
                        (),
                    )
                }
                (None, Some(cache)) => {
                    cache.answer(request, |request| self.log_in_and_send(request, &route)).await
                }
                (None, None) => self.log_in_and_send(request, &route).await,
            }
        };
        let head_deadline = start + patience.map_or(timeout, |patience| patience.min(timeout));
        timeout_at(head_deadline, response).await.map_err(|_| Error::Timeout)?
    }

    /// Sends it again only if the server has done nothing with it, or if its method allows that.
    async fn log_in_and_send(
        &self,
        request: Request<Body>,
        route: &Route<'_>,
    ) -> Result<Response<Body>, Error> {
        let (mut head, body) = request.into_parts();
        for (_, secrets) in self.policy.secret_headers.iter().filter(|(to, _)| *to == route.origin)
        {
            head.headers.extend(secrets.clone());
        }
        let relay = route.connections.dialer.relay_for(&route.origin);
        if let Some(login) = relay.and_then(|proxy| proxy.login.clone()) {
            head.headers.insert(PROXY_AUTHORIZATION, login);
        }
        let tokens =
            self.tokens.iter().find(|(to, _)| *to == route.origin).map(|(_, tokens)| tokens);
        if tokens.is_none() && !route.origin.secure {
            return self.send_once(head, body, route).await.map_err(|(error, _)| error);
        }
        let whole_body = Repeatable::new(body, REPEATABLE_BYTES);
        let mut body = whole_body.read().expect("nothing has been read");
        let (mut may_renew, mut turned_away) = (true, 0);
        loop {
            let token = match tokens {
                Some(tokens) => Some((tokens, tokens.current().await?)),
                None => None,
            };
            if let Some((_, token)) = &token {
                head.headers.insert(AUTHORIZATION, token.clone());
            }
            let result = self.send_once(head.clone(), body, route).await;
            let goes_again = match (&result, &token) {
                (Ok(response), Some((tokens, token)))
                    if response.status() == StatusCode::UNAUTHORIZED =>
                {
                    std::mem::take(&mut may_renew) && tokens.replace(token)
                }
                (Err((_, true)), _) => {
                    turned_away += 1;
                    turned_away <= MAX_TURNED_AWAY
                }
                _ => false,
            };
            match goes_again.then(|| whole_body.read()).flatten() {
                Some(again) => body = again,
                None => return result.map_err(|(error, _)| error),
            }
        }
    }

    /// With an error comes whether the request may go again.
    async fn send_once(
        &self,
        head: Parts,
        body: Body,
        route: &Route<'_>,
    ) -> Result<Response<Body>, (Error, bool)> {
        let (permit, origin) = (request_permit().await, route.origin.clone());
        let pool = route.connections.pool_for(&origin);
        let is_idempotent = head.method.is_idempotent();
        let response =
            pool.request(Request::from_parts(head, self.bound_request(body, route))).await;
        let response = response.map_err(|error| {
            let may_go_again = was_turned_away(&error) || (is_idempotent && was_held_back(&error));
            (explain(&error, &origin), may_go_again)
        })?;
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
            && route.connections.dialer.relay_for(&origin).is_some()
        {
            // A handler might take it for the origin's judgement of the record.
            return Err((Error::Failed(format!("{origin}: {}", proxy::REFUSES_LOGIN)), false));
        }
        let response =
            response.map(|body| body.map_err(move |error| explain(&error, &origin)).boxed_unsync());
        self.bound_response(response, route, (permit, pool)).map_err(|error| (error, false))
    }

    fn bound_request(&self, body: Body, route: &Route<'_>) -> Bounded {
        Bounded::new(body, self.policy.max_body, Error::RequestTooLarge, route.deadline)
    }

    /// The body keeps `held` until it ends.
    fn bound_response(
        &self,
        response: Response<Body>,
        route: &Route<'_>,
        held: impl Send + 'static,
    ) -> Result<Response<Body>, Error> {
        let max_body = self.policy.max_body;
        if response.body().size_hint().lower() > max_body {
            return Err(Error::ResponseTooLarge);
        }
        let response = if route.decodes { decoding::decode(response) } else { response };
        Ok(response.map(|body| {
            let mut body = Bounded::new(body, max_body, Error::ResponseTooLarge, route.deadline);
            body.held = Some(Box::new(held));
            body.boxed_unsync()
        }))
    }

    fn route(&self, origin: &WebOrigin) -> Result<&Connections, Error> {
        let mut matching = self.policy.allowed.iter().filter(|pattern| pattern.matches(origin));
        let connections = if matching.clone().any(|pattern| pattern.exact().is_some()) {
            self.named.as_ref()
        } else if matching.next().is_none() {
            None
        } else if origin
            .host
            .trim_matches(['[', ']'])
            .parse()
            .is_ok_and(|literal| !is_public(literal))
        {
            // A literal IP address is dialled without asking the resolver, so it is checked here.
            return Err(Error::Private(origin.clone()));
        } else {
            self.wildcard.as_ref()
        };
        connections.ok_or_else(|| Error::NotAllowed(origin.clone()))
    }
}

#[cfg(test)]
mod tests;
