//! The settings that several tables have for reaching a server: certificates, a proxy and OAuth.
//! No error quotes a URL or a secret.

use std::time::Duration;

use penstock_http::{
    Endpoint, HeaderMap, HeaderName, HeaderValue, Identity, OAuth, Policy, Proxy, X509,
    parse_authorities,
};

use crate::table::Table;
use crate::values::Pairs;
use crate::{ConfigError, Place, file};

const ISSUER_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TOKEN_REPLY_BYTES: u64 = 256 << 10;

/// The issuer is reached as `around` says, unless its own table says otherwise.
pub fn oauth(
    entry: &file::OAuth,
    around: &Policy,
    table: &Table<'_>,
) -> Result<OAuth, ConfigError> {
    let authorities =
        [authorities(entry.ca_file.as_deref(), "ca_file", table)?, around.authorities.clone()]
            .concat();
    let mut issuer =
        Endpoint::new(entry.token_url.trim(), HeaderMap::new(), authorities, ISSUER_TIMEOUT)
            .or_else(|_| {
                table.refuse(
                    "token_url",
                    "the token's URL is no HTTP URL, or has user-info",
                    r#"write it like "https://login.example.com/oauth2/token""#,
                )
            })?;
    issuer.policy.proxy =
        proxy(entry.proxy.as_deref(), "proxy", table)?.or_else(|| around.proxy.clone());
    (issuer.policy.identities, issuer.policy.max_body) =
        (around.identities.clone(), MAX_TOKEN_REPLY_BYTES);
    if let Some(key) = [("client_id", &entry.client_id), ("client_secret", &entry.client_secret)]
        .iter()
        .find(|(_, text)| text.trim().is_empty())
    {
        return table.refuse(
            key.0,
            format!("`{}` is empty", key.0),
            "give the one that the issuer gave you",
        );
    }
    let mut parameters = entry.parameters.0.clone();
    let named = [("scope", &entry.scope), ("audience", &entry.audience)];
    parameters.extend(
        named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?))),
    );
    Ok(OAuth {
        issuer,
        client_id: entry.client_id.trim().to_owned(),
        client_secret: entry.client_secret.trim().to_owned(),
        parameters: parameters.into_iter().collect(),
        client_auth: entry.client_auth.map(|choice| choice.0.0),
    })
}

/// An empty one is none, so that `${HTTPS_PROXY:-}` works.
pub fn proxy(
    url: Option<&str>,
    key: &str,
    table: &Table<'_>,
) -> Result<Option<Proxy>, ConfigError> {
    let parsed = url.filter(|url| !url.trim().is_empty()).map(str::parse).transpose();
    parsed.or_else(|why| {
        table.refuse(
            key,
            format!("the proxy's URL {why}"),
            r#"write it like "http://user:password@proxy.example.com:3128""#,
        )
    })
}

pub fn identity(entry: &file::ClientCert, table: &Table<'_>) -> Result<Identity, ConfigError> {
    let chain = table.read_file("cert_file", &entry.cert_file)?;
    let key = table.read_file("key_file", entry.key_file.as_ref().unwrap_or(&entry.cert_file))?;
    let identity = Identity::new(&chain, &key, entry.key_password.as_deref().unwrap_or_default());
    identity.or_else(|[problem, fix]| table.refuse("cert_file", problem, fix))
}

pub fn authorities(
    path: Option<&str>,
    key: &str,
    table: &Table<'_>,
) -> Result<Vec<X509>, ConfigError> {
    let Some(path) = path else { return Ok(Vec::new()) };
    parse_authorities(&table.read_file(key, path)?).ok_or_else(|| {
        table.place(key).error(format!("{path} holds no certificate"), "give a PEM file")
    })
}

pub fn header_map(headers: &Pairs, place: &Place) -> Result<HeaderMap, ConfigError> {
    let mut map = HeaderMap::new();
    for (name, value) in &headers.0 {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            return Err(place.error(
                format!("{name:?} is not a valid header"),
                "use a name with no spaces, and a value on one line",
            ));
        };
        value.set_sensitive(true);
        map.insert(name, value);
    }
    Ok(map)
}
