//! One host's admin API, by the types of `penstock_api`.

use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use penstock_api::deploys::Staged;
use penstock_api::fleet::{FleetHost, Overview};
use penstock_api::logbook::{OPERATOR_HEADER, Ticket};
use penstock_api::operations::{FLEET_PATH, Operation, TICKET_PATH, UPLOAD_PATH};
use penstock_api::status::{HostStatus, ProcessorStatus};
use penstock_api::{BASE, Refusal};
use penstock_http::{Endpoint, HeaderMap, HeaderValue, Method, X509, content_type};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

const STATUS_PATIENCE: Duration = Duration::from_secs(30);
/// An upload compiles, a rollback may have to, and a count reads a whole topic.
const OPERATION_PATIENCE: Duration = Duration::from_secs(900);
const JSON: &str = "application/json";

pub struct Client {
    pub address: String,
    /// The one that `--processor` names.
    processor: Option<String>,
    url: String,
    /// Percent-encoded.
    operator: String,
    statuses: (Endpoint, penstock_http::Client),
    operations: (Endpoint, penstock_http::Client),
}

impl Client {
    pub fn new(
        address: &str,
        (token, operator): (&str, &str),
        authorities: &[X509],
        processor: Option<String>,
    ) -> anyhow::Result<Self> {
        let scheme = if address.contains("://") { "" } else { "http://" };
        let bearer = HeaderValue::try_from(format!("Bearer {token}"))
            .context("the token is not one line of text")?;
        let operator = utf8_percent_encode(operator, NON_ALPHANUMERIC).to_string();
        let headers = HeaderMap::from_iter([
            ("authorization".parse()?, bearer),
            (OPERATOR_HEADER.parse()?, operator.parse()?),
        ]);
        let url = format!("{scheme}{address}");
        let connect = |patience| {
            let endpoint = Endpoint::new(&url, headers.clone(), authorities.to_vec(), patience);
            let endpoint = endpoint.ok().context(
                "an --admin is no address\n  fix: write it like 127.0.0.1:9470 or https://host:9470",
            )?;
            anyhow::Ok((endpoint.clone(), endpoint.client()?))
        };
        let (statuses, operations) = (connect(STATUS_PATIENCE)?, connect(OPERATION_PATIENCE)?);
        Ok(Self { address: address.to_owned(), processor, url, operator, statuses, operations })
    }

    /// With only the processor that was named, if one was.
    pub async fn status(&self) -> Result<HostStatus, Refusal> {
        let mut status: HostStatus =
            self.send(Method::GET, "/status", (JSON, Bytes::new())).await?;
        if let Some(name) = &self.processor {
            let fix = choose(&status.processors);
            status.processors.retain(|processor| processor.name == *name);
            if status.processors.is_empty() {
                return Err(Refusal::not_found(format!("there is no processor {name}"), fix));
            }
        }
        Ok(status)
    }

    /// Every host of its fleet, or else this one. Each has only the processor that was named, if one was.
    pub async fn hosts(&self) -> Result<Vec<FleetHost>, Refusal> {
        self.hosts_beside(self.status().await?).await
    }

    /// The same, for a caller that has this host's status already.
    pub async fn hosts_beside(&self, status: HostStatus) -> Result<Vec<FleetHost>, Refusal> {
        if status.fleet.is_none() {
            return Ok(vec![FleetHost {
                status,
                age_ms: 0,
                silent: false,
                differences: Vec::new(),
            }]);
        }
        let Overview { mut hosts, .. } =
            self.send(Method::GET, FLEET_PATH, (JSON, Bytes::new())).await?;
        let is_meant =
            |name: &String| name.is_empty() || self.processor.as_ref().is_none_or(|it| it == name);
        for host in &mut hosts {
            host.status.processors.retain(|processor| is_meant(&processor.name));
            host.differences.retain(|difference| is_meant(&difference.processor));
        }
        Ok(hosts)
    }

    pub async fn sign_in_link(&self) -> Result<String, Refusal> {
        let Ticket { ticket } = self.send(Method::POST, TICKET_PATH, (JSON, Bytes::new())).await?;
        let ticket = utf8_percent_encode(&ticket, NON_ALPHANUMERIC);
        Ok(format!("{}/#ticket={ticket}&by={}", self.url.trim_end_matches('/'), self.operator))
    }

    /// The processor that was named, or else the host's only one.
    pub async fn processor(&self) -> Result<ProcessorStatus, Refusal> {
        match <[_; 1]>::try_from(self.status().await?.processors) {
            Ok([only]) => Ok(only),
            Err(all) => Err(Refusal::invalid("this host has several processors", choose(&all))),
        }
    }

    pub async fn get<In: Serialize, Out: DeserializeOwned>(
        &self,
        processor: &str,
        operation: Operation<In, Out>,
        input: &In,
    ) -> Result<Out, Refusal> {
        let query = serde_urlencoded::to_string(input).expect("plain data");
        let path = format!("/processors/{processor}{}?{query}", operation.path);
        self.send(Method::GET, &path, (JSON, Bytes::new())).await
    }

    pub async fn post<In: Serialize, Out: DeserializeOwned>(
        &self,
        operation: &Operation<In, Out>,
        input: &In,
    ) -> Result<Out, Refusal> {
        let body = serde_json::to_vec(input).expect("plain data");
        self.post_body(operation.path, (JSON, body.into())).await
    }

    pub async fn upload(&self, handler: Bytes) -> Result<Staged, Refusal> {
        self.post_body(UPLOAD_PATH, ("application/wasm", handler)).await
    }

    async fn post_body<Out: DeserializeOwned>(
        &self,
        path: &str,
        body: (&'static str, Bytes),
    ) -> Result<Out, Refusal> {
        let path = format!("/processors/{}{path}", self.processor().await?.name);
        self.send(Method::POST, &path, body).await
    }

    async fn send<Out: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: (&'static str, Bytes),
    ) -> Result<Out, Refusal> {
        let (endpoint, client) =
            if path.starts_with("/processors/") { &self.operations } else { &self.statuses };
        let sent = endpoint
            .send(client, method, &format!("{BASE}{path}"), (content_type(body.0), body.1))
            .await;
        let fix = "check that the host runs, and that this is its `admin.listen`, with https:// if it has TLS";
        let (status, body) = sent.map_err(|error| Refusal::unavailable(error, fix))?;
        let answer = match status {
            200 => serde_json::from_slice(&body).map(Ok),
            // Made anew, since that escapes whatever the host has put in its text.
            _ => serde_json::from_slice(&body)
                .map(|Refusal { kind, error, fix }| Err(Refusal::new(kind, error, fix))),
        };
        answer.unwrap_or_else(|_| {
            let error = format!("the answer, with status {status}, is not from Penstock's API");
            Err(Refusal::unavailable(error, fix))
        })
    }
}

fn choose(processors: &[ProcessorStatus]) -> String {
    let names: Vec<&str> = processors.iter().map(|processor| &*processor.name).collect();
    format!("give --processor one of: {}", names.join(", "))
}
