//! Assuming a role, through AWS's Security Token Service.

use std::time::SystemTime;

use penstock_http::Method;

use crate::credentials::Call;
use crate::signature::query;
use crate::{Credentials, Env, Iam, Signature};

const VERSION: (&str, &str) = ("Version", "2011-06-15");

pub async fn assume_role(
    iam: &Iam,
    env: Env<'_>,
    role: &str,
    credentials: &Credentials,
) -> Result<Credentials, String> {
    let session = session_name(env);
    let mut parameters =
        vec![("Action", "AssumeRole"), VERSION, ("RoleArn", role), ("RoleSessionName", &session)];
    parameters.extend(iam.external_id.as_deref().map(|id| ("ExternalId", id)));
    let signature =
        Signature { credentials, region: &iam.region, service: "sts", at: SystemTime::now() };
    let url = signature.presign(&origin(iam, env), &parameters);
    credentials_from(Call { url: &url, proxy: iam.proxy.clone(), ..Call::default() }, role).await
}

pub async fn assume_role_with_web_identity(
    iam: &Iam,
    env: Env<'_>,
    role: &str,
    token: &str,
) -> Result<Credentials, String> {
    let (session, action) = (session_name(env), ("Action", "AssumeRoleWithWebIdentity"));
    let call = Call {
        method: Method::POST,
        url: &origin(iam, env),
        header: Some(("content-type", "application/x-www-form-urlencoded")),
        body: query(&[
            action,
            VERSION,
            ("RoleArn", role),
            ("RoleSessionName", &session),
            ("WebIdentityToken", token),
        ]),
        proxy: iam.proxy.clone(),
    };
    credentials_from(call, role).await
}

async fn credentials_from(call: Call<'_>, role: &str) -> Result<Credentials, String> {
    let found = call
        .send()
        .await
        .and_then(|reply| Credentials::from_reply(|name| element(&reply, name), "SessionToken"));
    found.map_err(|why| format!("the role {role} cannot be assumed: {why}"))
}

/// The same each time. It is part of the principal, which a broker lets no connection change.
fn session_name(env: Env<'_>) -> String {
    env("AWS_ROLE_SESSION_NAME").unwrap_or("penstock".to_owned())
}

fn origin(Iam { region, .. }: &Iam, env: Env<'_>) -> String {
    let usual = || {
        format!(
            "https://sts.{region}.amazonaws.com{}",
            if region.starts_with("cn-") { ".cn" } else { "" }
        )
    };
    env("AWS_ENDPOINT_URL_STS").unwrap_or_else(usual).trim_end_matches('/').to_owned()
}

/// The text of an XML element. Those that are read here hold nothing that needs an escape.
pub fn element(xml: &str, name: &str) -> Option<String> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.trim().to_owned())
}
