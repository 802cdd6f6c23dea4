//! AWS's Signature Version 4, in the query of a GET.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Credentials;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Signature<'a> {
    pub credentials: &'a Credentials,
    pub region: &'a str,
    pub service: &'a str,
    pub at: SystemTime,
}

impl Signature<'_> {
    pub const LIFETIME: Duration = Duration::from_secs(900);

    /// The URL of the path `/` at `origin`.
    pub fn presign(&self, origin: &str, parameters: &[(&str, &str)]) -> String {
        let Self { credentials, region, service, at } = *self;
        let time = DateTime::<Utc>::from(at).format("%Y%m%dT%H%M%SZ").to_string();
        let scope = [&time[..8], region, service, "aws4_request"];
        let (credential, seconds) = (
            format!("{}/{}", credentials.key_id, scope.join("/")),
            Self::LIFETIME.as_secs().to_string(),
        );
        let mut all = parameters.to_vec();
        all.extend([
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-Credential", &credential),
            ("X-Amz-Date", &time),
            ("X-Amz-Expires", &seconds),
            ("X-Amz-SignedHeaders", "host"),
        ]);
        all.extend(
            credentials.session_token.as_deref().map(|token| ("X-Amz-Security-Token", token)),
        );
        all.sort_unstable();
        let (query, host) = (query(&all), origin.rsplit('/').next().unwrap_or_default());
        let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{}", hex(&sha256(b"")));
        let signed = format!(
            "{ALGORITHM}\n{time}\n{}\n{}",
            scope.join("/"),
            hex(&sha256(request.as_bytes()))
        );
        let first_key = format!("AWS4{}", credentials.secret).into_bytes();
        let signature =
            scope.into_iter().chain([&*signed]).fold(first_key, |key, text| hmac(&key, text));
        format!("{origin}/?{query}&X-Amz-Signature={}", hex(&signature))
    }
}

pub fn query(parameters: &[(&str, &str)]) -> String {
    let pairs = parameters
        .iter()
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
    Vec::from_iter(pairs).join("&")
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let signed = PKey::hmac(key).and_then(|key| {
        Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(text.as_bytes())
    });
    signed.expect("any key and any text can be signed")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
