//! Metrics are rendered from a fresh status, so they cost nothing between scrapes and a series
//! vanishes with its partition. Label values are validated names, never record or handler text.

use std::fmt;

use penstock_api::status::{
    DatabaseStatus, HostStatus, Latencies, PartitionStatus, ProcessorStatus,
};
use penstock_core::metrics::Metrics;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;

use crate::named_metrics::NamedMetrics;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Series = Vec<(Vec<(&'static str, String)>, f64)>;
type Metric = (&'static str, MetricType, &'static str, fn(&ProcessorStatus) -> Series);

type LatencyMetric = (&'static str, &'static str, fn(&ProcessorStatus) -> &Latencies);

const LATENCIES: [LatencyMetric; 2] = [
    ("call_duration_seconds", "How long calls took", |p| &p.call_latency),
    ("end_to_end_seconds", "From a record's timestamp until it finished", |p| {
        &p.end_to_end_latency
    }),
];

/// In seconds. The status has finer buckets, of which each of these is the sum of some.
const BOUNDS: [f64; 21] = [
    0.00001,
    0.0001,
    0.0005,
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    5.0,
    10.0,
    30.0,
    60.0,
    300.0,
    3600.0,
    f64::INFINITY,
];

const METRICS: &[Metric] = &[
    ("processor_state", Gauge, "1, labelled with the processor's state", |p| {
        by("state", [(&p.state, 1)])
    }),
    ("ready", Gauge, "Whether the processor is ready", |p| one(u64::from(p.ready))),
    ("paused", Gauge, "Whether an operator has paused it", |p| one(u64::from(p.paused))),
    ("fleet_behind", Gauge, "Whether it cannot take up its fleet's version", |p| {
        one(p.fleet_error.is_some().into())
    }),
    (
        "verdicts",
        Counter,
        "Calls by verdict; a call that the sandbox ended counts as a retry",
        |p| {
            by(
                "verdict",
                [("ack", p.totals.acks), ("retry", p.totals.retries), ("reject", p.totals.rejects)],
            )
        },
    ),
    ("failures", Counter, "Failed attempts by kind", |p| by("kind", p.totals.failures.clone())),
    ("records_finished", Counter, "Records that finished, in whatever way", |p| {
        one(p.totals.finished)
    }),
    ("dead_letters", Counter, "Confirmed dead letters", |p| one(p.totals.dead_letters)),
    ("records_skipped", Counter, "Records skipped by a policy or an operator", |p| {
        one(p.totals.skipped)
    }),
    ("outputs", Counter, "Confirmed outputs", |p| one(p.totals.outputs)),
    ("produce_errors", Counter, "Failed sends of outputs and dead letters", |p| {
        one(p.totals.produce_errors)
    }),
    ("commits", Counter, "Successful commits", |p| one(p.totals.commits)),
    ("commit_errors", Counter, "Failed commits", |p| one(p.totals.commit_errors)),
    ("transactions", Counter, "Transactions, by how they ended", |p| {
        let totals = &p.totals;
        by(
            "result",
            [
                ("committed", totals.transactions),
                ("aborted", totals.aborts),
                ("unknown", totals.unknown_commits),
            ],
        )
    }),
    ("state_bytes", Gauge, "What the local store of state holds", |p| {
        p.state_bytes.map(one).unwrap_or_default()
    }),
    ("state_writes", Counter, "Changes of state that went to a changelog", |p| {
        one(p.totals.cells_written)
    }),
    ("state_expiries", Counter, "Keys whose state was deleted by ttl", |p| {
        one(p.totals.cells_expired)
    }),
    ("timers_fired", Counter, "Timers whose calls were acked and committed", |p| {
        one(p.totals.timers_fired)
    }),
    ("timer_lag_seconds", Gauge, "How long ago the most overdue timer was due", |p| {
        each(p, |at| Some(at.timer_lag_ms.unwrap_or(0) as f64 / 1000.0))
    }),
    ("restore_remaining_offsets", Gauge, "What a restore has yet to read of its changelog", |p| {
        each(p, |at| at.restoring.as_ref().map(|it| (it.total - it.read) as f64))
    }),
    ("stopped_partitions", Gauge, "Partitions whose state or database cannot be used", |p| {
        one(p.stopped_partitions.len() as u64)
    }),
    ("rebalances", Counter, "Times that the group gave or took partitions", |p| {
        one(p.totals.rebalances)
    }),
    ("handler", Gauge, "1, labelled with the running handler and where it came from", |p| {
        vec![(
            vec![("digest", p.handler.clone()), ("source", p.deployment.handler_source.clone())],
            1.0,
        )]
    }),
    ("canary_percent", Gauge, "The share of keys that a canary has", |p| {
        one(p.deployment.canary.as_ref().map_or(0, |canary| canary.percent.into()))
    }),
    ("canary_failed", Gauge, "Whether the last canary rolled itself back", |p| {
        one(p.deployment.last_canary.as_ref().is_some_and(|canary| canary.state == "failed").into())
    }),
    ("lag_records", Gauge, "Records that have yet to finish", |p| {
        each(p, |at| Some(at.lag? as f64))
    }),
    ("lag_seconds", Gauge, "The age of the oldest unfinished record, by its timestamp", |p| {
        each(p, |at| Some(at.lag_ms? as f64 / 1000.0))
    }),
    ("blocked_records", Gauge, "Records that wait for an operator", |p| {
        each(p, |at| Some(at.blocked as f64))
    }),
    ("rate_waits", Counter, "Times that work had to wait for a rate limit", |p| {
        one(p.totals.rate_waits)
    }),
    ("schema_waits", Counter, "Times that a record had to wait for a schema", |p| {
        one(p.totals.schema_waits)
    }),
    (
        "postgres_waits",
        Counter,
        "Times that a record had to wait for the database, or for a topic before its write",
        |p| of_database(p, |_| one(p.totals.database_waits)),
    ),
    ("postgres_records_written", Counter, "Records whose statements were committed", |p| {
        of_database(p, |_| one(p.totals.records_written))
    }),
    ("postgres_connections", Gauge, "Connections to the database, by state", |p| {
        of_database(p, |it| by("state", [("idle", it.idle as u64), ("in_use", it.in_use as u64)]))
    }),
    ("postgres_pool_size", Gauge, "The most connections", |p| {
        of_database(p, |it| one(it.pool_size as u64))
    }),
    ("postgres_waiting", Gauge, "Queries and writes that wait for a connection", |p| {
        of_database(p, |it| one(it.waiting as u64))
    }),
    (
        "handler_values_dropped",
        Counter,
        "Values of the handler's own metrics that were not kept",
        |p| one(p.own_metrics.dropped),
    ),
    ("records_over_quota", Counter, "Records that were slowed or diverted for their key", |p| {
        one(p.totals.over_quota)
    }),
    ("records_blocklisted", Counter, "Records whose key is in key_blocklist", |p| {
        one(p.totals.blocked_keys)
    }),
    ("records_compacted", Counter, "Records that finished with a newer one", |p| {
        one(p.totals.compacted)
    }),
    ("records_moved", Counter, "Confirmed copies in retry and shaping topics", |p| {
        one(p.totals.moved)
    }),
    ("breaker_openings", Counter, "Times that the breaker opened", |p| {
        one(p.totals.breaker_openings)
    }),
    ("breaker_open", Gauge, "Whether the breaker is open", |p| {
        one((p.breaker.as_deref() == Some("open")).into())
    }),
    ("concurrency_limit", Gauge, "How many calls may run at once", |p| one(p.concurrency as u64)),
    ("assignments", Counter, "Partitions taken on", |p| one(p.totals.assignments)),
    ("releases", Counter, "Partitions given up, by how", |p| by("kind", p.totals.releases.clone())),
    ("lease_expiries", Counter, "Times that the lease ran out", |p| one(p.totals.lease_expiries)),
    ("offset_resets", Counter, "Offsets that were out of range", |p| one(p.totals.offset_resets)),
    ("log_truncations", Counter, "Times that a log was found cut back", |p| {
        one(p.totals.log_truncations)
    }),
    ("missing_topics", Gauge, "Subscribed topics that cannot be read", |p| {
        one(p.missing_topics.len() as u64)
    }),
    ("calls_in_flight", Gauge, "Calls in flight", |p| one(p.calls_in_flight as u64)),
    ("instances", Gauge, "Instances of the handler", |p| one(p.instances as u64)),
    ("buffer_bytes", Gauge, "Use of buffer_memory", |p| one(p.buffer_bytes as u64)),
    ("guest_bytes", Gauge, "Use of guest_memory", |p| one(p.guest_bytes as u64)),
    ("committed_offset", Gauge, "The partition's committed offset", |p| {
        each(p, |at| Some(at.committed? as f64))
    }),
    ("unfinished_records", Gauge, "Records that are fetched and unfinished", |p| {
        each(p, |at| Some(at.unfinished as f64))
    }),
    (
        "oldest_unfinished_age_seconds",
        Gauge,
        "How long this host has held the oldest unfinished record",
        |p| {
            each(p, |at| {
                Some(at.oldest.as_ref().map_or(0.0, |oldest| oldest.age_ms as f64 / 1000.0))
            })
        },
    ),
];

pub fn render(status: HostStatus) -> String {
    let mut registry = Registry::default();
    let mut add = |prefix, help, pick: fn(&ProcessorStatus) -> Option<&Metrics>| {
        let all = status
            .processors
            .iter()
            .filter_map(|p| Some((p.name.clone(), pick(p)?.clone())))
            .collect();
        registry
            .sub_registry_with_prefix(prefix)
            .register_collector(Box::new(NamedMetrics { all, help }));
    };
    add("handler", "A handler's own", |p| Some(&p.own_metrics));
    add("penstock_http", "Of handlers' requests, by their entry of allow_http", |p| {
        Some(&p.http_metrics)
    });
    add("penstock_postgres", "Of queries and writes in the database", |p| {
        Some(&p.database.as_ref()?.metrics)
    });
    registry.sub_registry_with_prefix("penstock").register_collector(Box::new(Snapshot(status)));
    let mut page = String::new();
    text::encode(&mut page, &registry).expect("writing to a string cannot fail");
    page
}

#[derive(Debug)]
struct Snapshot(HostStatus);

impl Collector for Snapshot {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for &(name, kind, help, series) in METRICS {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for processor in &self.0.processors {
                for (mut labels, value) in series(processor) {
                    labels.insert(0, ("processor", processor.name.clone()));
                    let mut sample = family.encode_family(&labels)?;
                    match kind {
                        Counter => {
                            sample.encode_counter::<Vec<(&str, &str)>, _, f64>(&value, None)?
                        }
                        _ => sample.encode_gauge(&value)?,
                    }
                }
            }
        }
        for (name, help, latencies) in LATENCIES {
            let mut family = encoder.encode_descriptor(name, help, None, Histogram)?;
            for processor in &self.0.processors {
                let Latencies { bounds_seconds, counts, sum_seconds } = latencies(processor);
                let mut buckets = BOUNDS.map(|bound| (bound, 0));
                for (bound, count) in bounds_seconds.iter().chain([&f64::INFINITY]).zip(counts) {
                    buckets[BOUNDS.partition_point(|coarse| coarse < bound)].1 += count;
                }
                if !counts.is_empty() {
                    let labels = [("processor", processor.name.as_str())];
                    family.encode_family(&labels)?.encode_histogram::<Vec<(&str, &str)>>(
                        *sum_seconds,
                        counts.iter().sum(),
                        &buckets,
                        None,
                    )?;
                }
            }
        }
        for (name, help, value) in [
            ("reload_failed", "Whether the last reload was refused", self.0.reload_error.is_some()),
            (
                "restart_needed",
                "Whether a changed setting waits for a restart",
                !self.0.needs_restart.is_empty(),
            ),
        ] {
            encoder.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&i64::from(value))?;
        }
        if let Some(fleet) = &self.0.fleet {
            encoder
                .encode_descriptor(
                    "fleet_trouble",
                    "Whether the fleet's topics are amiss",
                    None,
                    Gauge,
                )?
                .encode_gauge(&i64::from(fleet.trouble.is_some()))?;
            let help = "Messages that were forged, damaged, too large or replayed";
            encoder
                .encode_descriptor("fleet_messages_ignored", help, None, Counter)?
                .encode_counter::<Vec<(&str, &str)>, _, u64>(&fleet.ignored_messages, None)?;
        }
        let help = "Log lines that were dropped, since standard error was not read";
        encoder
            .encode_descriptor("log_lines_dropped", help, None, Counter)?
            .encode_counter::<Vec<(&str, &str)>, _, u64>(&self.0.log_lines_dropped, None)
    }
}

fn of_database(processor: &ProcessorStatus, series: impl Fn(&DatabaseStatus) -> Series) -> Series {
    processor.database.as_ref().map(series).unwrap_or_default()
}

fn one(value: u64) -> Series {
    vec![(Vec::new(), value as f64)]
}

fn by(label: &'static str, values: impl IntoIterator<Item = (impl ToString, u64)>) -> Series {
    values
        .into_iter()
        .map(|(name, value)| (vec![(label, name.to_string())], value as f64))
        .collect()
}

fn each(processor: &ProcessorStatus, value: fn(&PartitionStatus) -> Option<f64>) -> Series {
    let labelled = |at: &PartitionStatus| {
        Some((
            vec![("topic", at.topic.clone()), ("partition", at.partition.to_string())],
            value(at)?,
        ))
    };
    processor.partitions.iter().filter_map(labelled).collect()
}
