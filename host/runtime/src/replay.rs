//! One dead letter through a handler, with nothing produced or written.

use std::sync::{Arc, mpsc};

use penstock_api::Refusal;
use penstock_api::letters::{Data, Replay, ReplayOutput, ReplaySpan, ReplayStatement};
use penstock_config::ProcessorConfig;
use penstock_core::{CallState, DeadLetter, RunRecord, Verdict};
use penstock_sandbox::{Handler, Telemetry, Tracer};

use crate::Loader;
use crate::error::refusal;

const MAX_SPANS: usize = 1000;

/// A request could charge a card a second time, so HTTP is denied unless it is asked for.
pub async fn replay(
    loader: &Loader,
    mut config: ProcessorConfig,
    handler: Handler,
    (letter, state): (DeadLetter, Option<CallState>),
    allow_http: bool,
) -> Result<Replay, Refusal> {
    if !allow_http {
        config.grants.http.allowed.clear();
    }
    config.grants.database = config.grants.database.map(|database| Arc::new(database.apart()));
    let formats = &mut config.grants.formats;
    formats.is_dry_run = true;
    formats.topics.iter_mut().for_each(|(_, format)| format.registers = false);
    let (spans, trace) = mpsc::sync_channel(MAX_SPANS);
    let telemetry = Telemetry {
        tracer: Some(Tracer { spans, sample: 1.0, insist: true }),
        ..Telemetry::default()
    };
    let pool = loader.pool(&config, handler, Arc::new(telemetry)).map_err(refusal)?;
    let DeadLetter { record, origin, failed_attempts, .. } = letter;
    let mut call = RunRecord::first(record);
    (call.attempt, call.state) = (failed_attempts.max(1), state);
    let outcome = pool.try_record(Arc::new(origin.topic), origin.partition, call).await;
    let outcome = outcome.map_err(|why| Refusal::unavailable(why, "mend that, and try again"))?;
    let (verdict, failure) = match &outcome.verdict {
        Verdict::Ack => ("ack", None),
        Verdict::Retry { failure, .. } => ("retry", Some(failure)),
        Verdict::Reject(failure) => ("reject", Some(failure)),
    };
    let mut spans: Vec<_> = trace.try_iter().collect();
    spans.sort_by_key(|span| span.start);
    let outputs = outcome.outputs.iter().map(|output| ReplayOutput {
        topic: output.topic.clone(),
        key: output.key.as_deref().map(Data::from),
        value: output.value.as_deref().map(Data::from),
    });
    let trace = spans.into_iter().map(|span| ReplaySpan {
        name: span.name,
        seconds: span.end.duration_since(span.start).unwrap_or_default().as_secs_f64(),
        attributes: span.attributes.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        error: span.error,
    });
    Ok(Replay {
        verdict: verdict.to_owned(),
        failure: failure.map(|failure| failure.kind.name().to_owned()),
        reason: failure.map(|failure| failure.reason().to_owned()),
        outputs: outputs.collect(),
        statements: outcome
            .statements
            .into_iter()
            .map(|it| ReplayStatement { sql: it.sql, params: it.params })
            .collect(),
        trace: trace.collect(),
    })
}
