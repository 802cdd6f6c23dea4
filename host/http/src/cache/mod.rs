//! A cache of GET responses, which also lets identical requests wait for the first of them.

mod rules;
mod store;

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use self::rules::Key;
use self::store::Store;
use crate::{Body, Error, whole};

/// A larger response is neither kept nor shared.
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub struct CacheLimits {
    pub bytes: usize,
    /// The longest that a response is kept.
    pub ttl: Duration,
}

/// Among the extensions of a response that took no request of its own.
#[derive(Clone, Copy)]
pub struct FromCache;

pub struct Cache {
    limits: CacheLimits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    store: Store,
    under_way: BTreeMap<Key, watch::Receiver<Progress>>,
}

#[derive(Clone)]
enum Progress {
    UnderWay,
    Shared(Box<Result<Response<Bytes>, Error>>),
    /// Each of those who waited needs a response of its own.
    Private,
}

/// The request that others wait for. If it is dropped, one of them takes its place.
struct First<'a> {
    cache: &'a Cache,
    key: Key,
    progress: watch::Sender<Progress>,
}

/// A request that may change what its URL gives. That may happen at any time until it is dropped.
struct Change<'a>(&'a Cache, String);

impl Cache {
    pub fn new(limits: CacheLimits) -> Self {
        Self { limits, state: Mutex::default() }
    }

    pub async fn answer<F: Future<Output = Result<Response<Body>, Error>>>(
        &self,
        request: Request<Body>,
        send: impl FnOnce(Request<Body>) -> F,
    ) -> Result<Response<Body>, Error> {
        let Some(key) = Key::of(&request) else {
            let _change =
                (!request.method().is_safe()).then(|| Change(self, request.uri().to_string()));
            return send(request).await;
        };
        let first = loop {
            let mut other = {
                let mut state = self.state.lock();
                if let Some(kept) = state.store.get(&key) {
                    return Ok(from_cache(kept));
                } else if let Some(other) = state.under_way.get(&key) {
                    other.clone()
                } else {
                    let (progress, watcher) = watch::channel(Progress::UnderWay);
                    state.under_way.insert(key.clone(), watcher);
                    break First { cache: self, key, progress };
                }
            };
            let _ = other.changed().await;
            let progress = other.borrow().clone();
            match progress {
                Progress::UnderWay => {}
                Progress::Shared(result) => return result.map(from_cache),
                Progress::Private => return send(request).await,
            }
        };
        let result = first.share(send(request)).await;
        if let Err(error) = &result {
            first.progress.send_replace(Progress::Shared(Box::new(Err(error.clone()))));
        }
        result
    }
}

impl First<'_> {
    async fn share(
        &self,
        response: impl Future<Output = Result<Response<Body>, Error>>,
    ) -> Result<Response<Body>, Error> {
        let asked = Instant::now();
        let ((mut head, mut rest), mut body) = (response.await?.into_parts(), Vec::new());
        let may_share = rules::may_share(&head);
        while may_share && body.len() <= MAX_BODY_BYTES {
            let Some(frame) = rest.frame().await else {
                let CacheLimits { bytes, ttl } = self.cache.limits;
                let lifetime = rules::lifetime(&head, ttl);
                (head.headers, head.extensions) = (copied(&head.headers), Default::default());
                let response = Response::from_parts(head, Bytes::from(body.into_boxed_slice()));
                let mut state = self.cache.state.lock();
                if !lifetime.is_zero() && self.is_current(&state) {
                    state.store.put(self.key.clone(), response.clone(), asked + lifetime, bytes);
                }
                self.progress.send_replace(Progress::Shared(Box::new(Ok(response.clone()))));
                return Ok(response.map(whole));
            };
            body.extend(frame?.into_data().unwrap_or_default());
        }
        self.progress.send_replace(Progress::Private);
        let read = stream::iter((!body.is_empty()).then(|| Ok(Frame::data(body.into()))));
        Ok(Response::from_parts(
            head,
            StreamBody::new(read.chain(BodyStream::new(rest))).boxed_unsync(),
        ))
    }

    /// False once a change to its URL may have overtaken it.
    fn is_current(&self, state: &State) -> bool {
        state
            .under_way
            .get(&self.key)
            .is_some_and(|other| other.same_channel(&self.progress.subscribe()))
    }
}

impl Drop for First<'_> {
    fn drop(&mut self) {
        let mut state = self.cache.state.lock();
        if self.is_current(&state) {
            state.under_way.remove(&self.key);
        }
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        let Self(cache, url) = self;
        let mut state = cache.state.lock();
        state.store.forget(url);
        state.under_way.retain(|key, _| key.url != *url);
    }
}

fn from_cache(mut response: Response<Bytes>) -> Response<Body> {
    response.extensions_mut().insert(FromCache);
    response.map(whole)
}

/// The headers as they arrive keep their connection's whole buffer in memory.
fn copied(headers: &HeaderMap) -> HeaderMap {
    let copy = |value: &HeaderValue| HeaderValue::from_bytes(value.as_bytes()).ok();
    headers.iter().filter_map(|(name, value)| Some((name.clone(), copy(value)?))).collect()
}
