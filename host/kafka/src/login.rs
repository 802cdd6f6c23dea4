//! A processor's SASL login, which is kept current in all of its clients.
//!
//! librdkafka asks for a token only through an event, which a client that is busy with an admin call
//! never reads. So a thread of our own gets each token, and hands it to every client.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use penstock_aws::Iam;
use penstock_core::Pacer;
use penstock_http::{Issuer, OAuth, Token, read_secret};
use rdkafka::ClientConfig;

use crate::raw::Sasl;

/// How often a token's file is read, and the wall clock, which also runs through a suspend.
const TICK: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(8);
/// A broker that refuses every token must not cost one for each connection.
const REPLACE_INTERVAL: Duration = Duration::from_secs(30);

/// They are secrets, so they have no `Debug`.
#[derive(Clone, PartialEq)]
pub enum Credentials {
    Password { user: String, password: String },
    Token { source: TokenSource, extensions: Vec<(String, String)> },
}

#[derive(Clone, PartialEq)]
pub enum TokenSource {
    OAuth(Box<OAuth>),
    File(PathBuf),
    Aws(Box<Iam>),
}

#[derive(Clone)]
pub struct Login {
    /// As this configuration has them. Those in use may be from a later one.
    credentials: Credentials,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    /// Has the thread get a token now. The thread ends when this is dropped.
    renew: OnceLock<mpsc::Sender<()>>,
}

struct State {
    credentials: Credentials,
    clients: Vec<Weak<Sasl>>,
    /// The error is set only while there is no token that lasts.
    token: Option<Result<Token, String>>,
    replacements: Pacer,
}

impl PartialEq for Login {
    fn eq(&self, other: &Self) -> bool {
        self.credentials == other.credentials
    }
}

impl Login {
    /// Nothing is fetched before a client needs it.
    pub fn new(credentials: Credentials) -> Self {
        let state = State {
            credentials: credentials.clone(),
            clients: Vec::new(),
            token: None,
            replacements: Pacer::new(1, REPLACE_INTERVAL),
        };
        Self {
            credentials,
            shared: Arc::new(Shared { state: Mutex::new(state), renew: OnceLock::new() }),
        }
    }

    /// Makes this the login of the clients that have `old`, once it is [applied](Self::apply).
    pub fn succeed(&mut self, old: &Self) {
        self.shared = old.shared.clone();
    }

    /// Connections use these credentials from their next login on.
    pub fn apply(&self) {
        let mut state = self.shared.state.lock();
        if state.credentials != self.credentials {
            state.credentials = self.credentials.clone();
            state.tell_all();
            self.shared.renew.get().iter().for_each(|renew| _ = renew.send(()));
        }
    }

    pub(crate) fn configure(&self, config: &mut ClientConfig) {
        if let Credentials::Password { user, password } = &self.shared.state.lock().credentials {
            config.set("sasl.username", user).set("sasl.password", password);
        }
    }

    pub(crate) fn add(&self, client: &Arc<Sasl>) {
        let mut state = self.shared.state.lock();
        state.clients.retain(|other| other.strong_count() > 0);
        state.clients.push(Arc::downgrade(client));
        state.tell(client);
        if matches!(state.credentials, Credentials::Token { .. }) {
            self.shared.renew.get_or_init(|| {
                let ((sender, requests), shared) = (mpsc::channel(), Arc::downgrade(&self.shared));
                let thread = std::thread::Builder::new().name("login".into());
                if let Err(error) = thread.spawn(move || keep_renewing(&shared, &requests)) {
                    client.set_failure(&format!("no thread could be started for it: {error}"));
                }
                sender
            });
        }
    }

    /// A broker has refused a login. The token may have been revoked.
    pub(crate) fn was_refused(&self) {
        let mut state = self.shared.state.lock();
        if matches!(state.token, Some(Ok(_))) && state.replacements.allow(Instant::now()).is_some()
        {
            self.shared.renew.get().iter().for_each(|renew| _ = renew.send(()));
        }
    }
}

impl State {
    fn tell(&self, client: &Sasl) {
        match (&self.credentials, &self.token) {
            (Credentials::Password { user, password }, _) => client.set_password(user, password),
            (Credentials::Token { extensions, .. }, Some(Ok(token))) => {
                client.set_token(token, extensions)
            }
            (_, Some(Err(why))) => client.set_failure(why),
            (_, None) => {}
        }
    }

    fn tell_all(&self) {
        self.clients.iter().filter_map(Weak::upgrade).for_each(|client| self.tell(&client));
    }

    fn take(&mut self, fetched: Result<Token, String>) {
        match (&self.token, &fetched) {
            (Some(Ok(old)), Ok(new))
                if old.value == new.value && old.expires > SystemTime::now() + TICK => {}
            (Some(Ok(old)), Err(why)) if old.expires > SystemTime::now() => {
                tracing::warn!("the token for Kafka is not renewed yet: {why}");
            }
            _ => {
                // A client tells of this only once, and the brokers' refusals can crowd that out.
                if let Err(why) = &fetched {
                    tracing::warn!("there is no token for Kafka: {why}");
                }
                self.token = Some(fetched);
                self.tell_all();
            }
        }
    }
}

fn keep_renewing(shared: &Weak<Shared>, requests: &mpsc::Receiver<()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let (mut issuer, mut failures) = (None::<Issuer>, 0);
    while let Some(Credentials::Token { source, .. }) =
        shared.upgrade().map(|shared| shared.state.lock().credentials.clone())
    {
        let fetch = async {
            match &source {
                TokenSource::OAuth(oauth) => {
                    issuer.take_if(|issuer| issuer.oauth != **oauth);
                    issuer.get_or_insert_with(|| Issuer::new((**oauth).clone())).fetch().await
                }
                TokenSource::File(path) => Token::of_unknown_age(&read_secret(path)?)
                    .map_err(|why| format!("{}: {why}", path.display())),
                TokenSource::Aws(iam) => {
                    iam.token(&|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
                        .await
                }
            }
        };
        let fetched = runtime
            .as_ref()
            .map_err(ToString::to_string)
            .and_then(|runtime| runtime.block_on(fetch));
        let now = SystemTime::now();
        failures = if fetched.is_ok() { 0 } else { failures + 1 };
        // A connection logs in anew shortly before its token ends, and needs the next by then.
        let due = now
            + match (&fetched, &source) {
                (Ok(_), TokenSource::File(_)) => Duration::ZERO,
                (Ok(token), _) => token.expires.duration_since(now).unwrap_or_default() / 2,
                (Err(_), _) => (TICK * failures).min(MAX_RETRY_DELAY),
            };
        shared
            .upgrade()
            .into_iter()
            .zip([fetched])
            .for_each(|(shared, fetched)| shared.state.lock().take(fetched));
        while requests.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout)
            && SystemTime::now() < due
        {}
    }
}
