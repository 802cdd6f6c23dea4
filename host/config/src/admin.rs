//! The tables `admin`, `fleet` and `tracing`.

use std::net::SocketAddr;
use std::time::Duration;

use penstock_http::Endpoint;

use crate::table::Table;
use crate::{AdminConfig, ConfigError, FleetConfig, TlsFiles, TracingConfig, file, servers};

const MIN_TOKEN_BYTES: usize = 16;
const MAX_EARLIER_TOKENS: usize = 4;
const MAX_FLEET_NAME_BYTES: usize = 200;
const COLLECTOR_TIMEOUT: Duration = Duration::from_secs(10);

pub fn admin(admin: file::Admin, table: &Table<'_>) -> Result<AdminConfig, ConfigError> {
    let listen = admin.listen.map_or(SocketAddr::from(([127, 0, 0, 1], 9470)), |address| address.0);
    let probes = admin.probes.map(|address| address.0);
    if probes == Some(listen) && listen.port() != 0 {
        return table.refuse(
            "probes",
            "`probes` and `listen` are the same address",
            "give `probes` another port",
        );
    }
    if admin.token.as_deref().is_some_and(is_weak) {
        let fix = format!("{}, or leave it out to have one generated", plain());
        return table.refuse("token", "the token is too short, or not plain text", fix);
    }
    if admin.read_token.as_deref().is_some_and(is_weak) {
        return table.refuse("read_token", "the token is too short, or not plain text", plain());
    } else if admin.read_token.is_some() && admin.read_token == admin.token {
        let problem = "`read_token` is the same as `token`, so it could change everything";
        return table.refuse("read_token", problem, "give it a value of its own");
    }
    let files = |tls: file::Tls| TlsFiles {
        certificate: table.source.resolve(tls.cert_file),
        key: table.source.resolve(tls.key_file),
    };
    let (token, read_token) = (admin.token, admin.read_token);
    Ok(AdminConfig { listen, probes, token, read_token, tls: admin.tls.map(files) })
}

pub fn fleet(
    entry: file::Fleet,
    admin: &AdminConfig,
    table: &Table<'_>,
) -> Result<FleetConfig, ConfigError> {
    let name = table.name("name", "fleet name", &entry.name)?;
    if name.len() > MAX_FLEET_NAME_BYTES {
        let fix = format!("use at most {MAX_FLEET_NAME_BYTES} characters");
        return table.refuse("name", "the name is too long for the fleet's topics", fix);
    }
    let Some(token) = admin.token.clone() else {
        return table.refuse(
            "",
            "a fleet needs `admin.token`, since its hosts know each other by it",
            "give every host the same `admin.token`, such as the output of `openssl rand -hex 32`",
        );
    };
    let mut earlier = match entry.earlier_tokens {
        None => Vec::new(),
        Some(file::Tokens::One(token)) => vec![token],
        Some(file::Tokens::Several(tokens)) => tokens,
    };
    // An empty one is what an unused variable leaves between two rotations.
    earlier.retain(|token| !token.is_empty());
    let refuse = |problem: &str, fix: String| table.refuse("earlier_tokens", problem, fix);
    if earlier.iter().any(|token| is_weak(token)) {
        return refuse("a token is too short, or not plain text", plain());
    } else if earlier.len() > MAX_EARLIER_TOKENS {
        return refuse("there are too many tokens", format!("keep at most {MAX_EARLIER_TOKENS}"));
    } else if admin.read_token.as_ref().is_some_and(|reader| earlier.contains(reader)) {
        let problem = "one of them is `admin.read_token`, whose holders could then deploy";
        return refuse(problem, "give `read_token` a new value".to_owned());
    }
    Ok(FleetConfig { name, tokens: [vec![token], earlier].concat() })
}

fn is_weak(token: &str) -> bool {
    token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|c| c.is_ascii_graphic())
}

fn plain() -> String {
    format!("use {MIN_TOKEN_BYTES} or more ASCII characters with no spaces")
}

pub fn tracing(entry: file::Tracing, table: &Table<'_>) -> Result<TracingConfig, ConfigError> {
    let headers = servers::header_map(&entry.headers, &table.place("headers"))?;
    let authorities = servers::authorities(entry.ca_file.as_deref(), "ca_file", table)?;
    let base = entry.endpoint.trim().trim_end_matches('/').trim_end_matches("/v1/traces");
    let endpoint = Endpoint::new(base, headers, authorities, COLLECTOR_TIMEOUT).or_else(|_| {
        table.refuse(
            "endpoint",
            "`endpoint` is not an HTTP URL, or has user-info",
            r#"write it like "http://localhost:4318", with credentials in `headers`"#,
        )
    })?;
    Ok(TracingConfig {
        endpoint,
        sample: entry.sample.map_or(0.0, |share| share.0),
        service_name: entry.service_name.unwrap_or_else(|| "penstock".to_owned()),
    })
}
