//! The keys for reaching Kafka and HTTP servers, and for logging in to them.

use std::collections::BTreeMap;

use penstock_settings::Choices;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Choice, Count, Names, Pairs, Period, Size, Switch};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Kafka {
    /// Brokers, each as host:port.
    pub brokers: Option<Names>,
    /// librdkafka properties for every client.
    #[serde(default)]
    pub properties: Pairs,
    /// A client's properties file, as providers hand it out. `properties` overrides it.
    pub properties_file: Option<String>,
    /// Log in with OAuth client credentials.
    pub oauth: Option<OAuth>,
    /// Log in with the token in this file, which is read again as it changes.
    pub token_file: Option<String>,
    /// Log in to Amazon MSK with IAM.
    pub aws_iam: Option<Switch<AwsIam>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct AwsIam {
    /// Left out, it is taken from the brokers' names.
    pub region: Option<String>,
    /// A profile in the shared credentials file, in place of every other source.
    pub profile: Option<String>,
    /// A role to assume.
    pub role_arn: Option<String>,
    /// The external id that the role asks for.
    pub external_id: Option<String>,
    /// The URL of an HTTP proxy, for requests to STS.
    pub proxy: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Http {
    /// For one request, to the last byte of its response.
    pub timeout: Option<Period>,
    /// For a request or a response.
    pub max_body: Option<Size>,
    /// Requests in one call.
    pub max_requests: Option<Count>,
    /// Certificates to trust beside the system's, in PEM.
    pub ca_file: Option<String>,
    /// Headers that the host adds, by origin.
    #[serde(default)]
    pub secret_headers: BTreeMap<String, Pairs>,
    /// Client credentials for tokens that the host adds, by origin.
    #[serde(default)]
    pub oauth: BTreeMap<String, OAuth>,
    /// Client certificates, by origin.
    #[serde(default)]
    pub client_certs: BTreeMap<String, ClientCert>,
    /// The URL of an HTTP proxy.
    pub proxy: Option<String>,
    /// Origins that are reached without the proxy.
    #[serde(default)]
    pub no_proxy: Names,
    /// Offer HTTP/2 to servers with TLS.
    pub http2: Option<Choice<bool>>,
    /// Keeps responses to GET, and merges identical requests.
    pub cache: Option<Switch<Cache>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Cache {
    /// The memory for responses.
    pub size: Option<Size>,
    /// The longest that a response is kept.
    pub ttl: Option<Period>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct OAuth {
    /// The issuer's token endpoint.
    pub token_url: String,
    /// The client's id.
    pub client_id: String,
    /// The client's secret.
    pub client_secret: String,
    /// Scopes, with spaces between them.
    pub scope: Option<String>,
    /// For issuers that ask for one.
    pub audience: Option<String>,
    /// Further fields of the request.
    #[serde(default)]
    pub parameters: Pairs,
    /// How the secret is sent. Left out, each way is tried.
    pub client_auth: Option<Choice<ClientAuth>>,
    /// Certificates to trust for the issuer, in PEM.
    pub ca_file: Option<String>,
    /// The URL of an HTTP proxy for the issuer.
    pub proxy: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct ClientCert {
    /// The certificate and its chain, in PEM.
    pub cert_file: String,
    /// The private key, in PEM. Left out, it is in `cert_file`.
    pub key_file: Option<String>,
    /// For a key that is encrypted.
    pub key_password: Option<String>,
}

#[derive(Clone, Copy)]
pub struct ClientAuth(pub penstock_http::ClientAuth);

impl Choices for ClientAuth {
    const CHOICES: &'static [(&'static str, Self)] = &[
        ("basic", Self(penstock_http::ClientAuth::Basic)),
        ("basic-raw", Self(penstock_http::ClientAuth::BasicRaw)),
        ("body", Self(penstock_http::ClientAuth::Body)),
    ];
}
