//! OAuth 2's client credentials grant.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use serde_json::Value;

use crate::{Endpoint, Error, basic_login};

const MAX_TOKEN_BYTES: usize = 32 << 10;
/// For a token that does not say.
const USUAL_LIFETIME: Duration = Duration::from_secs(300);
const MAX_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// How to get a token. It holds a secret, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct OAuth {
    pub issuer: Endpoint,
    pub client_id: String,
    pub client_secret: String,
    /// Such as `scope` and `audience`.
    pub parameters: Vec<(String, String)>,
    /// `None` tries each.
    pub client_auth: Option<ClientAuth>,
}

/// Where the client's id and secret go.
#[derive(Clone, Copy, PartialEq)]
pub enum ClientAuth {
    /// In a Basic header, form-encoded first, as the standard has it.
    Basic,
    /// In a Basic header as they are, which is what many issuers expect.
    BasicRaw,
    Body,
}

/// It is a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub expires: SystemTime,
}

/// Asks one issuer for tokens, and remembers in which way it takes the secret.
pub struct Issuer {
    pub oauth: OAuth,
    last_way: AtomicUsize,
}

impl Issuer {
    pub fn new(oauth: OAuth) -> Self {
        Self { oauth, last_way: AtomicUsize::new(0) }
    }

    /// The error never holds a secret.
    pub async fn fetch(&self) -> Result<Token, String> {
        let origin = self.oauth.issuer.origin();
        self.try_ways().await.map_err(|cause| format!("no token from {origin}: {cause}"))
    }

    async fn try_ways(&self) -> Result<Token, String> {
        let OAuth { client_id, client_secret, client_auth, .. } = &self.oauth;
        let differs = [client_id, client_secret].iter().any(|text| form_encoded(text) != **text);
        let all = [
            Some(ClientAuth::Basic),
            differs.then_some(ClientAuth::BasicRaw),
            Some(ClientAuth::Body),
        ];
        let ways = client_auth.map_or_else(|| all.into_iter().flatten().collect(), |way| vec![way]);
        let (first, mut refusal) = (self.last_way.load(Relaxed), None);
        for index in (first..ways.len()).chain(0..first) {
            let asked = SystemTime::now();
            let (status, reply) = self.ask(ways[index]).await.map_err(Error::for_endpoint)?;
            let code = reply["error"].as_str().filter(|code| self.is_fit_to_show(code));
            let said = format!(
                "it answers {status}{}",
                code.map(|code| format!(" ({code})")).unwrap_or_default()
            );
            match (status, code) {
                (200, _) => {
                    self.last_way.store(index, Relaxed);
                    return read_token(&reply, asked);
                }
                (_, Some("invalid_scope" | "invalid_target")) => {
                    return Err(format!("{said}; check `scope` and `audience`"));
                }
                (400 | 401 | 403, _) => _ = refusal.get_or_insert(said),
                _ => return Err(said),
            }
        }
        Err(format!("{}; check `client_id` and `client_secret`", refusal.unwrap_or_default()))
    }

    async fn ask(&self, way: ClientAuth) -> Result<(u16, Value), Error> {
        let OAuth { issuer, client_id, client_secret, parameters, .. } = &self.oauth;
        let mut headers = vec![
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ];
        let mut fields = vec![("grant_type", "client_credentials")];
        fields.extend(parameters.iter().map(|(name, value)| (&**name, &**value)));
        match way {
            ClientAuth::Basic => headers.push((
                AUTHORIZATION,
                basic_login(form_encoded(client_id), form_encoded(client_secret)),
            )),
            ClientAuth::BasicRaw => {
                headers.push((AUTHORIZATION, basic_login(client_id, client_secret)))
            }
            ClientAuth::Body => {
                fields.extend([("client_id", &**client_id), ("client_secret", client_secret)])
            }
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let (status, reply) =
            issuer.send(&issuer.client()?, Method::POST, "", (headers, form.into())).await?;
        Ok((status, serde_json::from_slice(&reply).unwrap_or_default()))
    }

    /// An issuer may repeat the request in its answer.
    fn is_fit_to_show(&self, code: &str) -> bool {
        let is_word = code.len() <= 40 && code.bytes().all(|c| c.is_ascii_lowercase() || c == b'_');
        is_word && !code.contains(&self.oauth.client_secret)
    }
}

impl Token {
    /// A token that came with no lifetime. If it is a JWT, it has its own.
    pub fn of_unknown_age(value: &str) -> Result<Self, String> {
        let expires = expiry_of_jwt(value).unwrap_or_else(|| SystemTime::now() + USUAL_LIFETIME);
        Self::new(value, expires)
    }

    fn new(value: &str, expires: SystemTime) -> Result<Self, String> {
        let now = SystemTime::now();
        if !(1..=MAX_TOKEN_BYTES).contains(&value.len())
            || !value.bytes().all(|c| c.is_ascii_graphic())
        {
            return Err("the token is empty, over 32 KiB, or not one word of ASCII".to_owned());
        } else if expires <= now {
            return Err("the token has expired; check this machine's clock".to_owned());
        }
        Ok(Self { value: value.to_owned(), expires: expires.min(now + MAX_LIFETIME) })
    }
}

fn read_token(reply: &Value, asked: SystemTime) -> Result<Token, String> {
    let value = reply["access_token"]
        .as_str()
        .ok_or("its answer has no `access_token`; check `token_url`")?;
    let seconds = &reply["expires_in"];
    match seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok()).and_then(duration) {
        Some(lifetime) => Token::new(value, asked + lifetime),
        None => Token::of_unknown_age(value),
    }
}

fn expiry_of_jwt(token: &str) -> Option<SystemTime> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Some(SystemTime::UNIX_EPOCH + duration(seconds)?)
}

/// Some issuers give 0 for a token that does not end.
fn duration(seconds: f64) -> Option<Duration> {
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(1e12)))
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
