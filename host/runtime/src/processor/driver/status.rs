//! What a processor tells the admin API of itself.

use std::time::Duration;

use penstock_api::held::{HeldPartition, HeldRecord};
use penstock_api::status::{
    DatabaseStatus, HotKey, PartitionStatus, ProcessorStatus, Restoring, StoppedPartition,
};
use penstock_core::text::printable;
use penstock_core::{Epoch, Holdup, State, TimerCall, Waiting};

use penstock_postgres::{Database, Stats};

use super::Driver;

/// How many held records are listed for one partition, and for all of them.
const LISTED_IN_PARTITION: usize = 100;
const LISTED: usize = 1000;

impl Driver {
    pub(super) fn status(&self) -> ProcessorStatus {
        let mut moved_back = Vec::new();
        let mut partitions: Vec<PartitionStatus> = (self.core.status())
            .map(|status| {
                let at = &status.partition;
                moved_back.extend(status.moved_back.map(|warning| format!("{at}: {warning}")));
                PartitionStatus {
                    topic: at.topic.to_string(),
                    partition: at.partition,
                    draining: status.draining,
                    committed: status.committed,
                    position: status.position,
                    lag: self.lag(&status),
                    lag_ms: self.lag_ms(&status),
                    blocked: status.blocked,
                    unfinished: status.unfinished,
                    calls_in_flight: status.runs,
                    restoring: status.restoring.then(|| self.restoring(status.epoch)),
                    timer_lag_ms: status.timer_lag.map(|lag| lag.as_millis() as u64),
                    oldest: status.oldest.map(held_record),
                }
            })
            .collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let (life, flow) = (&self.life, self.core.flow_status());
        let error =
            life.failure.as_ref().or(life.unreachable.as_ref()).or(life.conflict.as_ref()).cloned();
        let missing = || self.topics.iter().flat_map(|topics| &topics.missing);
        let redrive_topic = self.spec.config.flow.redrive_topic.as_ref();
        let error = error.or_else(|| self.clients.as_ref()?.membership.trouble());
        let error = error.or_else(|| self.clients.as_ref()?.writer.trouble());
        let error = error.or_else(|| {
            Some(format!("writes to the database fail: {}", self.core.database_trouble()?))
        });
        let error = error.or_else(|| {
            self.core.stopped().next().map(|(at, why)| format!("{at} has stopped: {why}"))
        });
        let stopped = self.core.stopped().map(|(at, reason)| StoppedPartition {
            topic: at.topic.to_string(),
            partition: at.partition,
            reason: reason.clone(),
        });
        let (pool, database) = (self.workers.pool(), self.spec.config.grants.database.as_deref());
        // An operator's pause leaves it ready, or a service would no longer pass the `resume` on.
        let is_at_work = match life.state {
            State::Running | State::Rebalancing => true,
            State::Paused => !self.core.lease_expired(),
            _ => false,
        };
        let is_settled = is_at_work && life.state != State::Rebalancing;
        let lags = partitions.iter().map(|at| at.lag).chain(self.core.stopped().map(|_| None));
        // With no partitions the sum is 0, which would pass for having caught up.
        let lag = lags
            .sum::<Option<i64>>()
            .filter(|_| !partitions.is_empty() || (is_settled && error.is_none()));
        ProcessorStatus {
            state: self.life.state.name().to_owned(),
            ready: is_at_work && error.is_none(),
            subscribed_partitions: (self.topics.as_ref())
                .map(|topics| topics.present.values().map(|&(_, count)| count as usize).sum()),
            error,
            handler: pool.handler().digest.to_string(),
            missing_topics: missing()
                .map(|(topic, _)| topic)
                .filter(|&topic| Some(topic) != redrive_topic)
                .cloned()
                .collect(),
            warnings: missing()
                .map(|(topic, why)| format!("the topic {topic} {why}"))
                .chain(moved_back)
                .collect(),
            paused: self.core.is_paused(),
            concurrency: flow.concurrency,
            rate_limit: self.spec.config.flow.rate_limit,
            partition_rate_limit: self.spec.config.flow.partition_rate_limit,
            breaker: flow.breaker.map(|state| state.name().to_owned()),
            hottest_keys: flow
                .hottest
                .iter()
                .map(|hot| HotKey { key: printable(&hot.key, 200), per_second: hot.per_second })
                .collect(),
            can_dead_letter: self.spec.config.dead_letter_topic.is_some(),
            lag,
            blocked: partitions.iter().map(|at| at.blocked).sum(),
            call_latency: (&*pool.telemetry.call_latency.lock()).into(),
            own_metrics: pool.telemetry.own_metrics.lock().clone(),
            http_metrics: pool.telemetry.http_metrics.lock().clone(),
            end_to_end_latency: self.core.end_to_end().into(),
            calls_in_flight: self.core.runs_in_flight(),
            instances: self.workers.all_pools().map(|pool| pool.instances()).sum(),
            buffer_bytes: self.core.buffered_bytes(),
            guest_bytes: self.workers.all_pools().map(|pool| pool.memory_bytes()).sum(),
            state_bytes: self
                .spec
                .config
                .state
                .map(|_| self.store.as_ref().map_or(0, |it| it.progress.lock().bytes)),
            database: database.map(database_status),
            stopped_partitions: stopped.collect(),
            totals: self.core.totals(),
            partitions,
            ..self.published.last_status.lock().clone()
        }
    }

    pub(super) fn held(&self) -> Vec<HeldPartition> {
        let mut room = LISTED;
        let partitions = self.core.status().filter_map(|status| {
            let mut holdups = self.core.holdups(status.epoch);
            let listed = holdups.by_ref().take(room.clamp(1, LISTED_IN_PARTITION));
            let records: Vec<_> = listed
                .map(|holdup| HeldRecord {
                    record: Some(holdup.record.clone()),
                    ..held_record(holdup)
                })
                .collect();
            room = room.saturating_sub(records.len());
            (!records.is_empty()).then(|| HeldPartition {
                host: self.spec.config.connection.host_id.clone(),
                ownership: Some(self.name_of(status.epoch)),
                topic: status.partition.topic.to_string(),
                partition: status.partition.partition,
                lag: self.lag(&status),
                unlisted: holdups.count(),
                records,
            })
        });
        let mut partitions: Vec<_> = partitions.collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        partitions
    }

    fn restoring(&self, epoch: Epoch) -> Restoring {
        let known = self
            .store
            .as_ref()
            .and_then(|store| store.progress.lock().restores.get(&epoch).cloned());
        let (offsets, next) = known.unwrap_or_default();
        Restoring { read: next - offsets.start, total: offsets.end - offsets.start }
    }

    fn lag_ms(&self, status: &penstock_core::PartitionStatus) -> Option<u64> {
        let Some(Holdup { record, .. }) = &status.oldest else {
            return (self.lag(status)? == 0).then_some(0);
        };
        let written_ms = u64::try_from(record.timestamp_ms()?).ok()?;
        Some(penstock_fleet::now_ms().saturating_sub(written_ms))
    }

    /// Records that have yet to finish, fetched or not.
    fn lag(&self, status: &penstock_core::PartitionStatus) -> Option<i64> {
        let end = self.clients.as_ref()?.lag.end(&status.partition)?;
        Some((end - status.position).max(0) + status.unfinished as i64)
    }
}

fn database_status(database: &Database) -> DatabaseStatus {
    let Stats { idle, in_use, waiting, queries, writes, errors, seconds, trouble, metrics, .. } =
        database.stats();
    DatabaseStatus {
        pool_size: database.options.pool_size as usize,
        idle,
        in_use,
        waiting,
        queries,
        writes,
        errors,
        seconds,
        trouble,
        metrics,
    }
}

fn held_record(holdup: Holdup) -> HeldRecord {
    let patience = holdup.patience.map(|left| {
        let left = humantime::format_duration(Duration::from_secs(left.as_secs() + 1));
        format!("; this may be an outage, so it is not given up on until another key is acked, or breaker.patience ends in {left}")
    });
    // A commit says that a record is blocked, and has no room for why.
    let inherited = (holdup.waiting == Waiting::Blocked).then(|| {
        "its reason is in the log of the partition's last owner; retry it to see that here"
            .to_owned()
    });
    HeldRecord {
        behind: holdup.behind,
        offset: holdup.record.offset,
        timer: TimerCall::of(&holdup.record).map(|timer| printable(timer.name.as_bytes(), 255)),
        key: holdup.record.key().map(|key| printable(key, 200)),
        value: None,
        record: None,
        age_ms: holdup.age.as_millis() as u64,
        failed_attempts: holdup.failed_attempts,
        state: holdup.waiting.name().to_owned(),
        error: holdup
            .error
            .map(|error| error + patience.as_deref().unwrap_or_default())
            .or(inherited),
    }
}
