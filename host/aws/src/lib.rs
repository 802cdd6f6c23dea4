//! Amazon MSK's IAM login. Its token is a URL that is signed with AWS credentials, and that the broker
//! then shows to IAM. AWS's own SDK would double the time that the host takes to build.

mod credentials;
mod signature;
mod sts;

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
pub use credentials::Credentials;
use penstock_http::{Proxy, Token};
pub use signature::Signature;

/// Gives an environment variable, unless it is unset or empty.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Default, PartialEq)]
pub struct Iam {
    pub region: String,
    /// In the shared credentials file. It takes the place of every other source.
    pub profile: Option<String>,
    /// A role to assume with the credentials that are found.
    pub role_arn: Option<String>,
    pub external_id: Option<String>,
    /// For requests to STS.
    pub proxy: Option<Proxy>,
}

impl Iam {
    /// The credentials are found anew each time, since they may have been replaced.
    pub async fn token(&self, env: Env<'_>) -> Result<Token, String> {
        let mut credentials = credentials::find(self, env).await?;
        if let Some(role) = &self.role_arn {
            credentials = sts::assume_role(self, env, role, &credentials).await?;
        }
        let now = SystemTime::now();
        match credentials.expires {
            Some(end) if end <= now => Err("the AWS credentials have expired".to_owned()),
            _ => Ok(sign_token(&self.region, &credentials, now)),
        }
    }
}

/// It ends with its credentials, if that is sooner than its own end.
pub fn sign_token(region: &str, credentials: &Credentials, at: SystemTime) -> Token {
    let signature = Signature { credentials, region, service: "kafka-cluster", at };
    let url = signature.presign(
        &format!("https://kafka.{region}.amazonaws.com"),
        &[("Action", "kafka-cluster:Connect")],
    );
    let (url, end) = (
        format!("{url}&User-Agent=penstock%2F{}", env!("CARGO_PKG_VERSION")),
        at + Signature::LIFETIME,
    );
    Token {
        value: BASE64_URL_SAFE_NO_PAD.encode(url),
        expires: credentials.expires.map_or(end, |own| own.min(end)),
    }
}

/// The region in the name of one of MSK's brokers.
pub fn region_of(broker: &str) -> Option<&str> {
    let (name, _) = broker.split_once(".amazonaws.com")?;
    let (rest, region) = name.rsplit_once('.')?;
    (rest.ends_with(".kafka") || rest.ends_with(".kafka-serverless")).then_some(region)
}
