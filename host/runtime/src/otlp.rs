//! Sends spans to a collector as OTLP over HTTP, in JSON. What it does not take in the end is dropped.

use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use penstock_config::TracingConfig;
use penstock_core::Pacer;
use penstock_http::{Error, Method, content_type};
use penstock_sandbox::{Span, Tracer};
use serde_json::{Value, json};

const QUEUE: usize = 8192;
const BATCH: usize = 512;
const LINGER: Duration = Duration::from_millis(200);
/// The pauses before a batch is sent again to a collector that is busy or away.
const RETRY_SECONDS: [u64; 5] = [1, 2, 4, 8, 16];
const KIND_CLIENT: u8 = 3;
const KIND_CONSUMER: u8 = 5;
const STATUS_ERROR: u8 = 2;

pub fn start(config: TracingConfig, host_id: &str) -> io::Result<Tracer> {
    let (spans, queue) = mpsc::sync_channel::<Span>(QUEUE);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = config.endpoint.client().map_err(io::Error::other)?;
    let resource = attributes([
        ("service.name", config.service_name),
        ("service.instance.id", host_id.to_owned()),
    ]);
    let mut warnings = Pacer::new(1, Duration::from_secs(60));
    thread::Builder::new().name("traces".into()).spawn(move || {
        while let Ok(first) = queue.recv() {
            let due = Instant::now() + LINGER;
            let more = std::iter::from_fn(|| queue.recv_timeout(due.saturating_duration_since(Instant::now())).ok());
            let spans: Vec<Value> = [first].into_iter().chain(more).take(BATCH).map(encode).collect();
            let scope = json!({"scope": {"name": "penstock"}, "spans": spans});
            let body = json!({"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": [scope]}]});
            let body = (content_type("application/json"), bytes::Bytes::from(body.to_string()));
            let send = || runtime.block_on(config.endpoint.send(&client, Method::POST, "/v1/traces", body.clone()));
            let mut answer = send();
            for seconds in RETRY_SECONDS {
                if matches!(answer, Ok((429 | 502..=504, _)) | Err(Error::Failed(_))) {
                    thread::sleep(Duration::from_secs(seconds));
                    answer = send();
                }
            }
            let problem = match answer {
                Ok((200..300, _)) => continue,
                Ok((status, _)) => format!("it answered {status}"),
                Err(error) => error.to_string(),
            };
            if warnings.allow(Instant::now()).is_some() {
                tracing::warn!("spans are dropped, since `tracing.endpoint` does not take them: {problem}");
            }
        }
    })?;
    Ok(Tracer { spans, sample: config.sample, insist: false })
}

fn encode(span: Span) -> Value {
    let nanos = |at: SystemTime| {
        at.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos().to_string()
    };
    json!({
        "traceId": format!("{:032x}", span.trace),
        "spanId": format!("{:016x}", span.id),
        "parentSpanId": span.parent.map(|id| format!("{id:016x}")).unwrap_or_default(),
        "traceState": span.state.as_deref().unwrap_or_default(),
        "name": span.name,
        "kind": if span.is_request { KIND_CLIENT } else { KIND_CONSUMER },
        "startTimeUnixNano": nanos(span.start),
        "endTimeUnixNano": nanos(span.end),
        "attributes": attributes(span.attributes),
        "status": span.error.map_or(json!({}), |message| json!({"code": STATUS_ERROR, "message": message})),
    })
}

fn attributes(pairs: impl IntoIterator<Item = (&'static str, String)>) -> Value {
    pairs
        .into_iter()
        .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}))
        .collect()
}
