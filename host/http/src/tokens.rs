//! The token that all requests with the same credentials share, and when it is renewed.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http::HeaderValue;
use parking_lot::Mutex;

use crate::{Error, Issuer, OAuth};

/// An origin that refuses every token must not cost a token for each request.
const REPLACE_INTERVAL: Duration = Duration::from_secs(5);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);

type Fetch = Shared<BoxFuture<'static, Result<HeaderValue, Error>>>;

pub struct Tokens {
    issuer: Issuer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The header, and until when it is used.
    token: Option<(HeaderValue, SystemTime)>,
    /// An origin has refused it, so requests wait to see if there is another.
    is_refused: bool,
    /// The last fetch. If it failed, that is the answer until the next.
    fetch: Option<Fetch>,
    is_fetching: bool,
    next_fetch: Option<SystemTime>,
    failures: u32,
    next_replacement: Option<SystemTime>,
}

impl Tokens {
    /// So that neither a second processor nor a deploy asks for another token.
    pub fn shared(oauth: &OAuth) -> Arc<Self> {
        static ALL: Mutex<Vec<Weak<Tokens>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock();
        all.retain(|tokens| tokens.strong_count() > 0);
        let found =
            all.iter().filter_map(Weak::upgrade).find(|tokens| tokens.issuer.oauth == *oauth);
        found.unwrap_or_else(|| {
            let new =
                Arc::new(Self { issuer: Issuer::new(oauth.clone()), state: Mutex::default() });
            all.push(Arc::downgrade(&new));
            new
        })
    }

    /// The `Authorization` header. Nobody waits for a renewal while the old token lasts.
    pub async fn current(self: &Arc<Self>) -> Result<HeaderValue, Error> {
        let (fetch, old) = {
            let (mut state, now) = (self.state.lock(), SystemTime::now());
            if !state.is_fetching && state.next_fetch.is_none_or(|due| due <= now) {
                (state.is_fetching, state.fetch) = (true, Some(self.clone().start_fetch()));
            }
            match state.token.clone().filter(|(_, until)| now < *until) {
                Some((header, _)) if !state.is_refused => return Ok(header),
                old => (state.fetch.clone().expect("the first call has started one"), old),
            }
        };
        // One path's 401 while the issuer is down must not stop all other requests.
        fetch.await.or_else(|error| old.map(|(header, _)| header).ok_or(error))
    }

    /// An origin has refused this token. Returns whether [`current`](Self::current) gives another.
    pub fn replace(&self, refused: &HeaderValue) -> bool {
        let (mut state, now) = (self.state.lock(), SystemTime::now());
        if state.is_refused || state.token.as_ref().is_none_or(|(header, _)| header != refused) {
            return true;
        } else if state.failures > 0 || state.next_replacement.is_some_and(|due| now < due) {
            // After a failure the issuer is asked again anyway, and nobody is to wait for that.
            return false;
        }
        (state.is_refused, state.next_fetch) = (true, None);
        state.next_replacement = Some(now + REPLACE_INTERVAL);
        true
    }

    /// In a task of its own, since the call that first needs it may be cancelled.
    fn start_fetch(self: Arc<Self>) -> Fetch {
        let task = tokio::spawn(async move {
            let fetched = self.issuer.fetch().await;
            let (mut state, now) = (self.state.lock(), SystemTime::now());
            (state.is_fetching, state.is_refused) = (false, false);
            let token = fetched.map_err(|why| {
                tracing::warn!("{why}");
                let delay = Duration::from_millis(500) * (1 << state.failures.min(8));
                state.failures += 1;
                state.next_fetch = Some(now + delay.min(MAX_RETRY_DELAY));
                Error::Failed(why)
            })?;
            let mut header = HeaderValue::try_from(format!("Bearer {}", token.value))
                .expect("a token is one word");
            header.set_sensitive(true);
            // The last twentieth is left for a request to arrive.
            let life = token.expires.duration_since(now).unwrap_or_default();
            state.token = Some((header.clone(), token.expires - life / 20));
            (state.next_fetch, state.failures) = (Some(now + life * 3 / 4), 0);
            Ok(header)
        });
        task.map(|ended| ended.unwrap_or_else(|error| Err(Error::Failed(error.to_string()))))
            .boxed()
            .shared()
    }
}
