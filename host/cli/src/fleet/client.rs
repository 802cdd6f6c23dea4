//! Finding the hosts and their tokens, asking each of them, and reporting what each said.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use clap::Args;
use futures_util::future::join_all;
use penstock_http::{Client, Endpoint, HeaderMap, HeaderValue, Method, parse_authorities};
use penstock_runtime::config::Config;
use penstock_runtime::{DataDir, Refusal};
use serde_json::{Value, json};

use crate::HostFiles;
use crate::table::{self, Table, items, text};

const PATIENCE: Duration = Duration::from_secs(30);
/// For an upload and its compile.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(900);

#[derive(Args)]
pub struct Hosts {
    /// A host's admin listener, as HOST:PORT or a URL; may be repeated [default: the configuration's]
    #[arg(
        long,
        value_name = "ADDRESS",
        env = "PENSTOCK_ADMIN",
        value_delimiter = ',',
        global = true
    )]
    admin: Vec<String>,
    /// The token: one file for all hosts, or one for each [default: $PENSTOCK_TOKEN, or the configuration's]
    #[arg(long, value_name = "FILE", global = true)]
    token_file: Vec<PathBuf>,
    /// Certificates to trust beside the system's, in PEM
    #[arg(long, value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
    /// Which processor, if a host has several
    #[arg(short, long, value_name = "NAME", global = true)]
    processor: Option<String>,
    /// Print JSON in place of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    files: HostFiles,
}

pub struct Fleet {
    hosts: Vec<Host>,
    pub json: bool,
}

pub struct Host {
    pub address: String,
    processor: Option<String>,
    /// For questions, and for uploads.
    endpoints: [(Endpoint, Client); 2],
}

pub type Answer<'a> = (&'a Host, Result<Value, Refusal>);

impl Hosts {
    pub fn connect(&self) -> Result<Fleet> {
        let mut tokens: Vec<String> =
            self.token_file.iter().map(|file| read(file)).collect::<Result<_>>()?;
        tokens.extend(std::env::var("PENSTOCK_TOKEN").ok().filter(|_| self.token_file.is_empty()));
        let (mut addresses, mut ca_file) = (self.admin.clone(), self.ca_file.clone());
        if tokens.is_empty() || addresses.is_empty() {
            let config = self.files.load().map_err(|mut error| {
                error.fix += ", or give --admin with --token-file or PENSTOCK_TOKEN";
                error
            })?;
            tokens.extend(tokens.is_empty().then(|| token_of(&config)).transpose()?);
            addresses.extend(addresses.is_empty().then(|| address_of(&config)));
            ca_file = ca_file.or(config.admin.tls.map(|tls| tls.certificate));
        }
        ensure!(
            [1, addresses.len()].contains(&tokens.len()),
            "give --token-file once, or once for each --admin"
        );
        let authorities = ca_file.map(|file| {
            parse_authorities(&read(&file)?)
                .with_context(|| format!("{} holds no certificate", file.display()))
        });
        let authorities = authorities.transpose()?.unwrap_or_default();
        let mut hosts = Vec::new();
        for (address, token) in
            addresses.iter().map(|address| address.trim()).zip(tokens.iter().cycle())
        {
            let url = if address.contains("://") {
                address.to_owned()
            } else {
                format!("http://{address}")
            };
            let bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .context("the token is not one line of text")?;
            let headers = HeaderMap::from_iter([("authorization".parse()?, bearer)]);
            let endpoint = |patience| {
                let endpoint =
                    Endpoint::new(&url, headers.clone(), authorities.clone(), patience).ok();
                let endpoint = endpoint.context("an --admin is no address\n  fix: write it like 127.0.0.1:9470 or https://host:9470")?;
                anyhow::Ok((endpoint.clone(), endpoint.client()?))
            };
            // A rollback that came twice would go back twice.
            if hosts.iter().all(|host: &Host| host.address != address) {
                hosts.push(Host {
                    address: address.to_owned(),
                    processor: self.processor.clone(),
                    endpoints: [endpoint(PATIENCE)?, endpoint(UPLOAD_PATIENCE)?],
                });
            }
        }
        Ok(Fleet { hosts, json: self.json })
    }
}

impl Fleet {
    pub async fn each<'a>(
        &'a self,
        ask: impl AsyncFn(&'a Host) -> Result<Value, Refusal>,
    ) -> Vec<Answer<'a>> {
        self.hosts.iter().zip(join_all(self.hosts.iter().map(|host| ask(host))).await).collect()
    }

    /// A line for each host.
    pub fn report(
        &self,
        answers: &[Answer<'_>],
        describe: impl Fn(&Value) -> String,
    ) -> Result<()> {
        if !self.json {
            let mut table = Table::new("ADMIN RESULT");
            for (host, answer) in answers {
                table.row([
                    host.address.clone(),
                    answer.as_ref().map_or("failed".to_owned(), &describe),
                ]);
            }
            table.print("");
        }
        self.conclude(answers)
    }

    /// Prints the JSON if that was asked for, and fails if any host did.
    pub fn conclude(&self, answers: &[Answer<'_>]) -> Result<()> {
        let entry = |(host, answer): &Answer<'_>| match answer {
            Ok(result) => json!({"admin": host.address, "result": result}),
            Err(refusal) => {
                json!({"admin": host.address, "error": refusal.error, "fix": refusal.fix})
            }
        };
        if self.json {
            table::print_json(&answers.iter().map(entry).collect::<Vec<_>>())?;
        }
        let faults: Vec<String> = answers
            .iter()
            .filter_map(|(host, answer)| {
                Some(format!("{}: {}", host.address, answer.as_ref().err()?))
            })
            .collect();
        if !faults.is_empty() {
            bail!("{}", faults.join("\n"));
        }
        Ok(())
    }
}

impl Host {
    /// With only the processor that was named, if one was.
    pub async fn status(&self) -> Result<Value, Refusal> {
        let mut status =
            self.send(Method::GET, "status", ("application/json", Bytes::new())).await?;
        if let Some(name) = &self.processor {
            let all = items(&status["processors"]);
            let named = all.iter().find(|processor| processor["name"] == **name);
            status["processors"] = json!([named.ok_or_else(|| Refusal::not_found(
                format!("there is no processor {name}"),
                choose(all)
            ))?]);
        }
        Ok(status)
    }

    pub async fn get(&self, processor: &str, route: &str) -> Result<Value, Refusal> {
        self.send(
            Method::GET,
            &format!("processors/{processor}/{route}"),
            ("application/json", Bytes::new()),
        )
        .await
    }

    pub async fn post(&self, route: &str, body: &Value) -> Result<Value, Refusal> {
        self.post_bytes(route, ("application/json", body.to_string().into())).await
    }

    pub async fn post_bytes(&self, route: &str, body: (&str, Bytes)) -> Result<Value, Refusal> {
        match items(&self.status().await?["processors"]) {
            [only] => {
                self.send(
                    Method::POST,
                    &format!("processors/{}/{route}", text(&only["name"])),
                    body,
                )
                .await
            }
            all => Err(Refusal::invalid("this host has several processors", choose(all))),
        }
    }

    async fn send(
        &self,
        method: Method,
        route: &str,
        body: (&str, Bytes),
    ) -> Result<Value, Refusal> {
        // A rollback may have to compile, too.
        let (endpoint, client) = &self.endpoints[usize::from(method == Method::POST)];
        let sent = endpoint.send(client, method, &format!("/api/v1/{route}"), body).await;
        let fix = "check that the host runs, and that this is its `admin.listen`, with https:// if it has TLS";
        let (status, body) = sent.map_err(|error| Refusal::unavailable(error, fix))?;
        match serde_json::from_slice::<Value>(&body) {
            Ok(value) if status == 200 => Ok(value),
            Ok(value) if value["error"].is_string() => {
                Err(Refusal::new(status, text(&value["error"]), text(&value["fix"])))
            }
            _ => Err(Refusal::unavailable(
                format!("the answer, with status {status}, is not from Penstock's API"),
                fix,
            )),
        }
    }
}

fn choose(processors: &[Value]) -> String {
    let names: Vec<String> = processors.iter().map(|processor| text(&processor["name"])).collect();
    format!("give --processor one of: {}", names.join(", "))
}

fn read(file: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn token_of(config: &Config) -> Result<String> {
    let generated = || DataDir::read_admin_token(&config.data_dir);
    config.admin.token.clone().map_or_else(generated, Ok).map_err(|error| {
        anyhow::anyhow!("cannot read admin-token in {}: {error}\n  fix: start the host first, or give --token-file or PENSTOCK_TOKEN", config.data_dir.display())
    })
}

fn address_of(config: &Config) -> String {
    let listen = config.admin.listen;
    let local = if listen.ip().is_unspecified() {
        SocketAddr::from(([127, 0, 0, 1], listen.port()))
    } else {
        listen
    };
    match config.admin.tls {
        Some(_) if local.ip().is_loopback() => format!("https://localhost:{}", local.port()),
        Some(_) => format!("https://{local}"),
        None => local.to_string(),
    }
}
