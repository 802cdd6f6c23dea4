use penstock_core::text::printable;
use penstock_core::{FailureKind, Holdup, Release, State};

use super::driver::Driver;
use crate::status::{OldestRecord, PartitionStatus, ProcessorStatus, Totals};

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
                    unfinished: status.unfinished,
                    calls_in_flight: status.calls,
                    oldest: status.oldest.map(oldest_record),
                }
            })
            .collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let life = &self.life;
        let error =
            life.failure.as_ref().or(life.unreachable.as_ref()).or(life.conflict.as_ref()).cloned();
        let error = error.or_else(|| self.session.as_ref()?.membership.trouble());
        ProcessorStatus {
            state: self.life.state.name(),
            ready: matches!(life.state, State::Running | State::Rebalancing) && error.is_none(),
            error,
            handler: self.pool.handler().digest.to_string(),
            missing_topics: self
                .topics
                .iter()
                .flat_map(|topics| topics.missing.keys().cloned())
                .collect(),
            calls_in_flight: self.core.calls_in_flight(),
            instances: self.pool.instances(),
            buffer_bytes: self.core.buffered_bytes(),
            guest_bytes: self.pool.memory_bytes(),
            totals: self.totals(),
            partitions,
            ..self.published.last_status.lock().clone()
        }
    }

    fn totals(&self) -> Totals {
        let (core, own) = (self.core.counters(), &self.journal.totals);
        let releases = Release::ALL
            .map(|kind| (kind.name(), own.releases.get(kind.name()).copied().unwrap_or(0)));
        Totals {
            acks: core.acks,
            retries: core.retries,
            rejects: core.rejects,
            failures: FailureKind::ALL
                .map(FailureKind::name)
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
            releases: releases.into(),
            ..*own
        }
    }
}

fn oldest_record(holdup: Holdup) -> OldestRecord {
    OldestRecord {
        offset: holdup.record.offset,
        key: holdup.record.key().map(|key| printable(key, 200)),
        age_ms: holdup.age.as_millis() as u64,
        failed_attempts: holdup.failed_attempts,
        state: holdup.waiting.name(),
        error: holdup.error,
    }
}
