//! `allow_http` and the `http` table. No error quotes a URL or a header's value.

use std::time::Duration;

use bytesize::{GIB, KIB, MIB};
use penstock_http::{CacheLimits, Pattern, Policy, WebOrigin};

use crate::table::Table;
use crate::values::Names;
use crate::{ConfigError, file, servers};

const MAX_ORIGINS: usize = 1000;
const ORIGIN_FIX: &str = r#"write it like "https://api.example.com" or "https://*.example.com""#;

pub fn policy(entry: &file::Processor, table: &Table<'_>) -> Result<Policy, ConfigError> {
    let (http, usual) = (&entry.http, Policy::default());
    let mut policy = Policy {
        allowed: patterns(&entry.allow_http, "allow_http", table)?,
        authorities: servers::authorities(http.ca_file.as_deref(), "http.ca_file", table)?,
        proxy: servers::proxy(http.proxy.as_deref(), "http.proxy", table)?,
        cache: http
            .cache
            .as_ref()
            .and_then(|switch| switch.0.as_ref())
            .map(|entry| cache(entry, table))
            .transpose()?,
        http2: http.http2.map_or(usual.http2, |choice| choice.0),
        timeout: table.period("http.timeout", http.timeout, usual.timeout)?,
        max_body: table.size("http.max_body", http.max_body, usual.max_body, KIB..=GIB)? as u64,
        max_requests: table.count(
            "http.max_requests",
            http.max_requests,
            usual.max_requests.into(),
            1..=100_000,
        )? as u32,
        ..usual
    };
    let exceptions = patterns(&http.no_proxy, "http.no_proxy", table)?;
    if let Some(proxy) = &mut policy.proxy {
        proxy.exceptions = exceptions;
    }
    for (origin, headers) in &http.secret_headers {
        let table = table.below(&["http", "secret_headers", origin]);
        let origin = allowed_origin("secret headers", &policy, &table)?;
        policy.secret_headers.push((origin, servers::header_map(headers, &table.place(""))?));
    }
    for (origin, entry) in &http.client_certs {
        let table = table.below(&["http", "client_certs", origin]);
        let origin = exact_origin(&table)?;
        if !origin.is_secure() {
            return table.refuse(
                "",
                format!("{origin} has no TLS, and so no use for a certificate"),
                "write https://",
            );
        }
        policy.identities.push((origin, servers::identity(entry, &table)?));
    }
    for (origin, entry) in &http.oauth {
        let table = table.below(&["http", "oauth", origin]);
        let origin = allowed_origin("a login", &policy, &table)?;
        if policy
            .secret_headers
            .iter()
            .any(|(other, headers)| *other == origin && headers.contains_key("authorization"))
        {
            return table.refuse(
                "",
                format!("{origin} also has a secret Authorization header"),
                "remove one of the two",
            );
        }
        policy.oauth.push((origin, servers::oauth(entry, &policy, &table)?));
    }
    for origin in http.client_certs.keys() {
        let table = table.below(&["http", "client_certs", origin]);
        let origin = exact_origin(&table)?;
        if policy.oauth.iter().all(|(_, oauth)| *oauth.issuer.origin() != origin) {
            allowed_origin("a certificate", &policy, &table)?;
        }
    }
    Ok(policy)
}

fn patterns(
    Names(entries): &Names,
    key: &str,
    table: &Table<'_>,
) -> Result<Vec<Pattern>, ConfigError> {
    if entries.len() > MAX_ORIGINS {
        return table.refuse(
            key,
            format!("`{key}` has more than {MAX_ORIGINS} entries"),
            "use wildcards",
        );
    }
    let pattern = |(number, text): (usize, &String)| {
        text.parse().or_else(|why| {
            table.refuse(key, format!("entry {number} of `{key}` {why}"), ORIGIN_FIX)
        })
    };
    (1..).zip(entries).map(pattern).collect()
}

/// The one that is this table's name.
fn exact_origin(table: &Table<'_>) -> Result<WebOrigin, ConfigError> {
    let [.., key, origin] = table.path[..] else { unreachable!("it is a table below another") };
    let pattern: Pattern = origin
        .parse()
        .or_else(|why| table.refuse("", format!("this key of `{key}` {why}"), ORIGIN_FIX))?;
    pattern.exact().cloned().ok_or_else(|| {
        table
            .place("")
            .error("a wildcard would let the handler choose who gets the secret", "name one origin")
    })
}

fn allowed_origin(
    what: &str,
    policy: &Policy,
    table: &Table<'_>,
) -> Result<WebOrigin, ConfigError> {
    let origin = exact_origin(table)?;
    match policy.allowed.iter().any(|pattern| pattern.matches(&origin)) {
        true => Ok(origin),
        false => table.refuse(
            "",
            format!("{origin} has {what}, but is not allowed"),
            "add it to `allow_http`",
        ),
    }
}

fn cache(entry: &file::Cache, table: &Table<'_>) -> Result<CacheLimits, ConfigError> {
    Ok(CacheLimits {
        bytes: table.size("http.cache.size", entry.size, 32 * MIB, 64 * KIB..=64 * GIB)?,
        ttl: table.period("http.cache.ttl", entry.ttl, Duration::from_secs(60))?,
    })
}
