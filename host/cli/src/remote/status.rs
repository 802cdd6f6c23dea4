use anyhow::Result;
use penstock_api::deploys::CanaryStatus;
use penstock_api::fleet::{FleetHost, FleetLink};
use penstock_api::logbook::Pause;
use penstock_api::status::{HostStatus, ProcessorStatus, Restoring};
use penstock_core::text::short_digest;
use serde::Serialize;

use super::answers::Clients;
use super::client::Client;
use super::reach;
use crate::table::{self, Table, age, or_dash, print_escaped};

/// Every timer is a little late.
const LATE_MS: u64 = 5000;

#[derive(Serialize)]
struct Answer {
    /// That of the host that was asked.
    #[serde(flatten)]
    status: HostStatus,
    /// Every host of its fleet, or else just that one.
    hosts: Vec<FleetHost>,
}

pub async fn status(clients: &Clients) -> Result<()> {
    let ask = async |host: &Client| {
        let status = host.status().await?;
        Ok(Answer { hosts: host.hosts_beside(status.clone()).await?, status })
    };
    let answers = clients.ask(ask).await;
    if answers.need_table() {
        print(answers.successes().flat_map(|answer| &answer.hosts));
    }
    reach::name_other_members(clients).await;
    answers.conclude()
}

fn print<'a>(hosts: impl Iterator<Item = &'a FleetHost>) {
    let mut processors = Table::new(
        "HOST PROCESSOR STATE PARTITIONS LAG BLOCKED CALLS LIMIT HANDLER SOURCE VERSIONS",
    );
    let mut partitions =
        Table::new("HOST PROCESSOR TOPIC PARTITION COMMITTED LAG LAG-TIME CALLS OLDEST AGE");
    let mut notes = Vec::new();
    for FleetHost { status, age_ms, silent, differences } in hosts {
        let host = &status.host;
        if *silent {
            notes.push(format!("{host} has been silent for {}", age(*age_ms)));
            for p in &status.processors {
                let (none, handler) = (&"-", short_digest(&p.handler));
                processors.row(&[
                    host, &p.name, &"silent", none, none, none, none, none, &handler, none, none,
                ]);
            }
            continue;
        }
        notes.extend(differences.iter().map(|it| match &*it.processor {
            "" => format!("{host} {}", it.what),
            processor => format!("{processor}: {host} {}", it.what),
        }));
        notes.extend(status.fleet.iter().flat_map(fleet_remarks).map(|it| format!("{host}: {it}")));
        notes.extend(status.reload_error.iter().map(|error| {
            format!("{host}: the last reload was refused: {}", error.replace("\n ", ";"))
        }));
        let waiting = status.needs_restart.iter();
        notes.extend(waiting.map(|key| format!("{host}: `{key}` waits for a restart")));
        for p in &status.processors {
            processors.row(&[
                host,
                &p.name,
                &p.state,
                &p.partitions.len(),
                &or_dash(p.lag),
                &p.blocked,
                &p.calls_in_flight,
                &p.concurrency,
                &short_digest(&p.handler),
                &p.deployment.handler_source,
                &p.deployment.versions.len(),
            ]);
            for at in &p.partitions {
                let oldest = at.oldest.as_ref();
                partitions.row(&[
                    host,
                    &p.name,
                    &at.topic,
                    &at.partition,
                    &or_dash(at.committed),
                    &or_dash(at.lag),
                    &or_dash(at.lag_ms.map(age)),
                    &at.calls_in_flight,
                    &or_dash(oldest.map(|record| &record.state)),
                    &or_dash(oldest.map(|record| age(record.age_ms))),
                ]);
            }
            notes.extend(remarks(p).iter().map(|remark| format!("{host}: {}: {remark}", p.name)));
        }
    }
    processors.print("");
    table::print("");
    partitions.print("No partitions are assigned.");
    if !notes.is_empty() {
        table::print("");
    }
    notes.iter().for_each(print_escaped);
}

fn fleet_remarks(
    FleetLink { trouble, ignored_messages, last_ignored, .. }: &FleetLink,
) -> Vec<String> {
    let ignored = last_ignored
        .iter()
        .map(|last| format!("{ignored_messages} message(s) were ignored, last {last}"));
    trouble.iter().cloned().chain(ignored).collect()
}

fn remarks(processor: &ProcessorStatus) -> Vec<String> {
    let ProcessorStatus { deployment, totals, .. } = processor;
    // The fleet's error is among the host's differences.
    let error = processor.error.iter().filter(|_| processor.error != processor.fleet_error);
    let mut remarks: Vec<String> = error.chain(&processor.warnings).cloned().collect();
    remarks.extend(processor.pause.iter().map(|Pause { by, at, reason }| {
        format!(
            "paused by {by} at {at}{}",
            reason.as_ref().map_or(String::new(), |it| format!(": {it}"))
        )
    }));
    for at in &processor.partitions {
        let name = format!("{}/{}", at.topic, at.partition);
        remarks.extend(at.restoring.iter().map(|Restoring { read, total }| {
            format!("{name} is restoring its state: {read} of {total} changelog offsets")
        }));
        let late = at.timer_lag_ms.filter(|&millis| millis >= LATE_MS && at.restoring.is_none());
        remarks
            .extend(late.map(|millis| format!("{name} has a timer that is {} late", age(millis))));
    }
    remarks.extend(deployment.canary.as_ref().or(deployment.last_canary.as_ref()).map(canary));
    remarks.extend(processor.breaker.iter().map(|state| format!("the breaker is {state}")));
    let trouble = processor.database.iter().flat_map(|database| &database.trouble);
    remarks.extend(trouble.map(|why| format!("records wait for the database: {why}")));
    for (rate, scope) in
        [(processor.rate_limit, ""), (processor.partition_rate_limit, " in each partition")]
    {
        remarks.extend(rate.map(|rate| format!("limited to {rate} records a second{scope}")));
    }
    for (count, what) in [
        (totals.over_quota, "over their key's quota"),
        (totals.blocked_keys, "blocklisted"),
        (totals.compacted, "compacted"),
        (totals.moved, "moved to a retry or shaping topic"),
    ] {
        remarks.extend((count > 0).then(|| format!("{count} record(s) were {what}")));
    }
    let hottest = processor.hottest_keys.iter().take(3);
    remarks.extend(
        hottest.map(|hot| format!("hot key, at {:.0} a second: {}", hot.per_second, hot.key)),
    );
    remarks
}

fn canary(canary: &CanaryStatus) -> String {
    let CanaryStatus { digest, percent, state, calls, failures, current_calls, current_failures } =
        canary;
    format!(
        "canary {} on {percent}% of keys: {state}; it failed {failures} of {calls} calls, and the current handler {current_failures} of {current_calls}",
        short_digest(digest),
    )
}
