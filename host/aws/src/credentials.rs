//! Finding credentials in the places where AWS's own tools look, and in their order.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use chrono::DateTime;
use ini::Ini;
use penstock_http::{Endpoint, HeaderMap, HeaderName, HeaderValue, Method, Proxy, read_secret};
use serde_json::Value;

use crate::{Env, Iam, sts};

const CONTAINER_ORIGIN: &str = "http://169.254.170.2";
const INSTANCE_ORIGIN: &str = "http://169.254.169.254";

/// They are secrets, so they have no `Debug`.
pub struct Credentials {
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
    pub expires: Option<SystemTime>,
}

/// A request to one of AWS's servers.
#[derive(Default)]
pub struct Call<'a> {
    pub method: Method,
    pub url: &'a str,
    pub header: Option<(&'static str, &'a str)>,
    pub body: String,
    pub proxy: Option<Proxy>,
}

pub async fn find(iam: &Iam, env: Env<'_>) -> Result<Credentials, String> {
    if iam.profile.is_none() {
        if let Some(found) = Credentials::from_fields(&|name| env(&name.to_uppercase())) {
            return Ok(found);
        } else if let Some((file, role)) =
            env("AWS_WEB_IDENTITY_TOKEN_FILE").zip(env("AWS_ROLE_ARN"))
        {
            return sts::assume_role_with_web_identity(
                iam,
                env,
                &role,
                &read_secret(file.as_ref())?,
            )
            .await;
        }
    }
    let relative = env("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
        .map(|path| format!("{CONTAINER_ORIGIN}{path}"));
    if let Some(found) = from_profile(iam.profile.clone().or_else(|| env("AWS_PROFILE")), env)? {
        Ok(found)
    } else if let Some(url) = relative.or_else(|| env("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        from_container(&url, env)
            .await
            .map_err(|why| format!("the container's AWS credentials cannot be had: {why}"))
    } else {
        from_instance(env).await.map_err(|why| {
            format!("there are no AWS credentials in the environment, in a profile, or from a role of the container or the instance ({why})")
        })
    }
}

impl Credentials {
    fn from_fields(field: &dyn Fn(&str) -> Option<String>) -> Option<Self> {
        let (key_id, secret) = (field("aws_access_key_id")?, field("aws_secret_access_key")?);
        Some(Self { key_id, secret, session_token: field("aws_session_token"), expires: None })
    }

    /// `token` is what this server calls the session token.
    pub(crate) fn from_reply(
        field: impl Fn(&str) -> Option<String>,
        token: &str,
    ) -> Result<Self, String> {
        let expires = field("Expiration").and_then(|time| DateTime::parse_from_rfc3339(&time).ok());
        let (key_id, secret) = field("AccessKeyId")
            .zip(field("SecretAccessKey"))
            .ok_or("its answer has no credentials")?;
        Ok(Self {
            key_id,
            secret,
            session_token: field(token),
            expires: expires.map(SystemTime::from),
        })
    }
}

/// A profile that was named has to be there, or the host might log in as somebody else.
fn from_profile(named: Option<String>, env: Env<'_>) -> Result<Option<Credentials>, String> {
    let name = named.as_deref().unwrap_or("default");
    let in_config = if name == "default" { name.to_owned() } else { format!("profile {name}") };
    let mut fields = Vec::new();
    for (variable, file, section) in [
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials", name),
        ("AWS_CONFIG_FILE", "config", &in_config),
    ] {
        let path = env(variable)
            .or_else(|| Some(format!("{}/.aws/{file}", env("HOME")?)))
            .map(PathBuf::from);
        if let Some(path) = path.filter(|path| path.exists()) {
            let ini = Ini::load_from_str_noescape(&read_secret(&path)?);
            let ini = ini.map_err(|error| {
                format!("{} has a fault in line {}", path.display(), error.line)
            })?;
            fields.extend(
                ini.section(Some(section))
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| (name.to_lowercase(), value.to_owned())),
            );
        }
    }
    let field =
        |name: &str| fields.iter().find(|field| field.0 == name).map(|field| field.1.clone());
    let indirect = ["role_arn", "sso_session", "sso_start_url", "credential_process"]
        .into_iter()
        .find(|key| field(key).is_some());
    match (indirect, Credentials::from_fields(&field)) {
        (Some(key), _) => Err(format!(
            "the AWS profile {name} has `{key}`, which the host does not follow; set `kafka.aws_iam.role_arn`, or use what `aws configure export-credentials --format env` prints"
        )),
        (None, None) if named.is_some() => Err(format!("there is no AWS profile {name} with keys")),
        (None, found) => Ok(found),
    }
}

async fn from_container(url: &str, env: Env<'_>) -> Result<Credentials, String> {
    let from_file = env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
        .map(|file| read_secret(file.as_ref()))
        .transpose()?;
    let token = from_file.or_else(|| env("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    from_json(
        &Call {
            url,
            header: token.as_deref().map(|token| ("authorization", token)),
            ..Call::default()
        }
        .send()
        .await?,
    )
}

async fn from_instance(env: Env<'_>) -> Result<Credentials, String> {
    if env("AWS_EC2_METADATA_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Err("AWS_EC2_METADATA_DISABLED is set".to_owned());
    }
    let origin = env("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(INSTANCE_ORIGIN.to_owned());
    let (origin, lasts) =
        (origin.trim_end_matches('/'), Some(("x-aws-ec2-metadata-token-ttl-seconds", "60")));
    let session = Call {
        method: Method::PUT,
        url: &format!("{origin}/latest/api/token"),
        header: lasts,
        ..Call::default()
    }
    .send()
    .await?;
    let (roles, header) = (
        format!("{origin}/latest/meta-data/iam/security-credentials/"),
        Some(("x-aws-ec2-metadata-token", session.trim())),
    );
    let role = Call { url: &roles, header, ..Call::default() }.send().await?;
    from_json(
        &Call { url: &format!("{roles}{}", role.trim()), header, ..Call::default() }.send().await?,
    )
}

fn from_json(reply: &str) -> Result<Credentials, String> {
    let reply: Value = serde_json::from_str(reply).unwrap_or_default();
    Credentials::from_reply(|name| reply[name].as_str().map(str::to_owned), "Token")
}

impl Call<'_> {
    /// The error has nothing of the request, and of the answer only its status and STS's code.
    pub async fn send(self) -> Result<String, String> {
        let endpoint =
            Endpoint::new(self.url, HeaderMap::new(), Vec::new(), Duration::from_secs(5));
        let mut endpoint = endpoint.map_err(|_| "its address is no URL")?;
        (endpoint.policy.proxy, endpoint.policy.max_body) = (self.proxy, 256 << 10);
        let header = self.header.map(|(name, value)| {
            HeaderValue::try_from(value).map(|value| (HeaderName::from_static(name), value))
        });
        let content = (
            Vec::from_iter(header.transpose().map_err(|_| "its token is not one line")?),
            self.body.into(),
        );
        let sent = async { endpoint.send(&endpoint.client()?, self.method, "", content).await };
        let (status, reply) = sent.await.map_err(|error| error.for_endpoint())?;
        let reply = String::from_utf8_lossy(&reply).into_owned();
        let code = sts::element(&reply, "Code")
            .filter(|code| code.len() <= 50 && code.bytes().all(|c| c.is_ascii_alphabetic()));
        match status {
            200 => Ok(reply),
            _ => {
                Err(format!("{} answers {status} {}", endpoint.origin(), code.unwrap_or_default())
                    .trim_end()
                    .to_owned())
            }
        }
    }
}
