//! The tables `admin` and `tracing`.

use std::net::SocketAddr;
use std::time::Duration;

use penstock_http::Endpoint;

use crate::table::Table;
use crate::{AdminConfig, ConfigError, TlsFiles, TracingConfig, file, servers};

const MIN_TOKEN_BYTES: usize = 16;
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
    let weak = |token: &String| {
        token.len() < MIN_TOKEN_BYTES || !token.bytes().all(|c| c.is_ascii_graphic())
    };
    if admin.token.as_ref().is_some_and(weak) {
        let fix = format!(
            "use {MIN_TOKEN_BYTES} or more ASCII characters with no spaces, or leave it out to have one generated"
        );
        return table.refuse("token", "the token is too short, or not plain text", fix);
    }
    let files = |tls: file::Tls| TlsFiles {
        certificate: table.source.resolve(tls.cert_file),
        key: table.source.resolve(tls.key_file),
    };
    Ok(AdminConfig { listen, probes, token: admin.token, tls: admin.tls.map(files) })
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
