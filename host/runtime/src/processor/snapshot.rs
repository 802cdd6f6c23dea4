use std::time::Duration;

use penstock_api::held::HeldRecord;
use penstock_api::status::{HotKey, PartitionStatus, ProcessorStatus, Totals};
use penstock_core::text::printable;
use penstock_core::{FailureKind, Holdup, Release, State};

use super::driver::Driver;

impl Driver {
    pub fn snapshot(&self) -> ProcessorStatus {
        let mut partitions: Vec<PartitionStatus> = (self.core.status())
            .map(|status| {
                let at = &self.claims.get(status.epoch).partition;
                PartitionStatus {
                    topic: at.topic.to_string(),
                    partition: at.partition,
                    draining: status.draining,
                    committed: status.committed,
                    position: status.position,
                    lag: self.lag(&status),
                    blocked: status.blocked,
                    unfinished: status.unfinished,
                    calls_in_flight: status.calls,
                    oldest: status.oldest.map(held_record),
                }
            })
            .collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let (life, flow) = (&self.life, self.core.flow_status());
        let unreachable = life.unreachable.as_ref().map(|(why, _)| why);
        let error = life.failure.as_ref().or(unreachable).or(life.conflict.as_ref()).cloned();
        let missing = || self.topics.iter().flat_map(|topics| &topics.missing);
        let redrive_topic = self.spec.config.flow.redrive_topic.as_ref();
        let error = error.or_else(|| self.session.as_ref()?.membership.trouble());
        let canary = self.canary.as_ref().map(|canary| &canary.pool);
        let pools = || self.retired.iter().chain([&self.pool]).chain(canary);
        ProcessorStatus {
            state: self.life.state.name().to_owned(),
            ready: matches!(life.state, State::Running | State::Rebalancing) && error.is_none(),
            error,
            handler: self.pool.handler().digest.to_string(),
            missing_topics: missing()
                .map(|(topic, _)| topic)
                .filter(|&topic| Some(topic) != redrive_topic)
                .cloned()
                .collect(),
            warnings: missing().map(|(topic, why)| format!("the topic {topic} {why}")).collect(),
            paused: self.paused.is_some(),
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
            lag: partitions.iter().map(|at| at.lag).sum(),
            blocked: partitions.iter().map(|at| at.blocked).sum(),
            call_latency: (&*self.pool.telemetry.call_latency.lock()).into(),
            end_to_end_latency: (&self.core.counters().end_to_end).into(),
            calls_in_flight: self.core.calls_in_flight(),
            instances: pools().map(|pool| pool.instances()).sum(),
            buffer_bytes: self.core.buffered_bytes(),
            guest_bytes: pools().map(|pool| pool.memory_bytes()).sum(),
            totals: self.totals(),
            partitions,
            ..self.published.last_status.lock().clone()
        }
    }

    /// Records that have yet to finish, fetched or not.
    pub fn lag(&self, status: &penstock_core::PartitionStatus) -> Option<i64> {
        let end = self.session.as_ref()?.lag.end(&self.claims.get(status.epoch).partition)?;
        Some((end - status.position).max(0) + status.unfinished as i64)
    }

    fn totals(&self) -> Totals {
        let (core, own) = (self.core.counters(), &self.journal.totals);
        let releases = Release::ALL.map(|kind| {
            (kind.name().to_owned(), own.releases.get(kind.name()).copied().unwrap_or(0))
        });
        Totals {
            acks: core.acks,
            retries: core.retries,
            rejects: core.rejects,
            failures: FailureKind::ALL
                .map(|kind| kind.name().to_owned())
                .into_iter()
                .zip(core.failures)
                .collect(),
            finished: core.finished,
            dead_letters: core.dead_letters,
            skipped: core.skipped,
            outputs: core.outputs,
            produce_errors: core.produce_errors,
            commits: core.commits,
            commit_errors: core.commit_errors,
            rate_waits: core.rate_waits,
            over_quota: core.over_quota,
            blocked_keys: core.blocked_keys,
            compacted: core.compacted,
            moved: core.moved,
            breaker_openings: core.breaker_openings,
            log_truncations: core.truncations,
            releases: releases.into(),
            ..*own
        }
    }
}

pub fn held_record(holdup: Holdup) -> HeldRecord {
    let patience = holdup.patience.map(|left| {
        let left = humantime::format_duration(Duration::from_secs(left.as_secs() + 1));
        format!("; this may be an outage, so it is not given up on until another key is acked, or breaker.patience ends in {left}")
    });
    HeldRecord {
        behind: holdup.behind,
        offset: holdup.record.offset,
        key: holdup.record.key().map(|key| printable(key, 200)),
        age_ms: holdup.age.as_millis() as u64,
        failed_attempts: holdup.failed_attempts,
        state: holdup.waiting.name().to_owned(),
        error: holdup.error.map(|error| error + patience.as_deref().unwrap_or_default()),
    }
}
