//! `allow_http` and the `http` table. No error quotes a URL or a header's value.

use std::time::Duration;

use bytesize::{GIB, KIB, MIB};
use penstock_http::{
    HeaderMap, HeaderName, HeaderValue, Pattern, Policy, WebOrigin, X509, parse_authorities,
};

use crate::table::Table;
use crate::values::Pairs;
use crate::{ConfigError, Place, file, source};

const MAX_ORIGINS: usize = 1000;
const ORIGIN_FIX: &str = r#"write it like "https://api.example.com" or "https://*.example.com""#;

pub fn policy(entry: &file::Processor, table: &Table<'_>) -> Result<Policy, ConfigError> {
    if entry.allow_http.0.len() > MAX_ORIGINS {
        return table.refuse(
            "allow_http",
            format!("`allow_http` has more than {MAX_ORIGINS} entries"),
            "use wildcards",
        );
    }
    let pattern = |(index, text): (usize, &String)| {
        text.parse().or_else(|why| {
            table.refuse(
                "allow_http",
                format!("entry {} of `allow_http` {why}", index + 1),
                ORIGIN_FIX,
            )
        })
    };
    let allowed: Vec<Pattern> =
        entry.allow_http.0.iter().enumerate().map(pattern).collect::<Result<_, _>>()?;
    let http = &entry.http;
    let authorities = authorities(http.ca_file.as_deref(), "http.ca_file", table)?;
    let secrets = http
        .secret_headers
        .iter()
        .map(|(origin, headers)| secret_headers(origin, headers, &allowed, table));
    Ok(Policy {
        secret_headers: secrets.collect::<Result<_, _>>()?,
        timeout: table.period("http.timeout", http.timeout, Duration::from_secs(30))?,
        max_body: table.size("http.max_body", http.max_body, 16 * MIB, KIB..=GIB)? as u64,
        max_requests: table.count("http.max_requests", http.max_requests, 100, 1..=100_000)? as u32,
        authorities,
        allowed,
    })
}

fn secret_headers(
    origin: &str,
    headers: &Pairs,
    allowed: &[Pattern],
    table: &Table<'_>,
) -> Result<(WebOrigin, HeaderMap), ConfigError> {
    let place =
        table.source.place(&[&table.path[..], &["http", "secret_headers", origin]].concat());
    let pattern: Pattern = origin
        .parse()
        .map_err(|why| place.error(format!("this key of `secret_headers` {why}"), ORIGIN_FIX))?;
    let Some(origin) = pattern.exact() else {
        return Err(place.error(
            "a wildcard would let the handler choose who gets the secret",
            "name one origin",
        ));
    };
    if !allowed.iter().any(|pattern| pattern.matches(origin)) {
        return Err(place.error(
            format!("{origin} has secret headers, but is not allowed"),
            "add it to `allow_http`",
        ));
    }
    Ok((origin.clone(), header_map(headers, &place)?))
}

pub fn authorities(
    path: Option<&str>,
    key: &str,
    table: &Table<'_>,
) -> Result<Vec<X509>, ConfigError> {
    let (Some(path), place) = (path, table.place(key)) else {
        return Ok(Vec::new());
    };
    let pem = source::read(&table.source.resolve(path))
        .map_err(|error| place.error(format!("{}: {}", error.place, error.problem), error.fix))?;
    parse_authorities(&pem)
        .ok_or_else(|| place.error(format!("{path} holds no certificate"), "give a PEM file"))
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
