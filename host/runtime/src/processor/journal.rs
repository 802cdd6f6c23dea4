//! What a processor logs, at a pace that a flood of failures cannot raise.

use std::ops::Range;
use std::time::{Duration, Instant};

use penstock_api::status::PartitionStatus;
use penstock_config::ProcessorConfig;
use penstock_core::text::printable;
use penstock_core::{
    Fate, Notice, Pacer, Release, Repeat, Start, StartWarning, TopicPartition, Waiting,
};
use tracing::{info, warn};

use super::lookups::Topics;
use super::topic_watch::ABSENT;

const HOLDUP_INTERVAL: Duration = Duration::from_secs(10);

pub struct Journal {
    retries: Pacer,
    failures: Pacer,
    produce_errors: Pacer,
    holdups: Pacer,
    next_holdups: Instant,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            retries: Pacer::new(50, Duration::from_secs(1)),
            failures: Pacer::new(100, Duration::from_millis(200)),
            produce_errors: Pacer::new(3, Duration::from_secs(5)),
            holdups: Pacer::new(5, Duration::from_secs(30)),
            next_holdups: Instant::now() + HOLDUP_INTERVAL,
        }
    }
}

impl Journal {
    pub fn opened(&self, at: &TopicPartition, Start { checkpoint: start, warnings, .. }: &Start) {
        warnings.iter().for_each(|warning| self.start_warning(at, warning));
        let inherited = (!start.unfinished.is_empty()).then_some(start.unfinished.len());
        info!(
            topic = &*at.topic,
            partition = at.partition,
            offset = start.base,
            inherited,
            "assigned"
        );
    }

    pub fn start_warning(&self, at: &TopicPartition, warning: &StartWarning) {
        let mut skipped = None;
        if let StartWarning::Reset(fault, to) = warning {
            skipped = (*to > fault.offset).then(|| format!("{}..{}", fault.offset, to - 1));
        }
        warn!(topic = &*at.topic, partition = at.partition, skipped, "{warning}");
    }

    pub fn truncated(&self, at: &TopicPartition, offsets: &Range<i64>) {
        warn!(
            topic = &*at.topic,
            partition = at.partition,
            offset = offsets.start,
            read_until = offsets.end,
            "the log was truncated: Kafka has lost records that were read, and what it now holds from this offset on is read anew"
        );
    }

    pub fn released(&self, at: &TopicPartition, release: Release) {
        let (topic, partition) = (&*at.topic, at.partition);
        let why = match release {
            Release::Clean => return info!(topic, partition, "released"),
            Release::Incomplete => {
                "released, not clean: calls or outputs outlasted the drain and will repeat"
            }
            Release::Uncommitted => {
                "released, not clean: the last commit failed, so recent records will repeat"
            }
            Release::Lost => "lost, with no drain and no commit",
        };
        warn!(topic, partition, "{why}");
    }

    pub fn fenced(&self, at: &TopicPartition) {
        warn!(
            topic = &*at.topic,
            partition = at.partition,
            "another host has opened the partition in the database, so this one writes no more until it has opened it anew"
        );
    }

    pub fn lease_expired(&self) {
        warn!(
            "the lease ran out: calls are interrupted until the group confirms this host's partitions"
        );
    }

    pub fn topics(&mut self, old: Option<&Topics>, new: &Topics, config: &ProcessorConfig) {
        for (topic, why) in &new.missing {
            if old.is_none_or(|old| !old.missing.contains_key(topic)) {
                warn!(topic, "the topic {why}; it will be read as soon as it can be");
            }
        }
        let Some(old) = old else { return };
        for (topic, &(id, partitions)) in &new.present {
            let topic = &**topic;
            match old.present.get(topic) {
                None => info!(topic, partitions, "the topic appeared"),
                Some(&(old_id, _)) if old_id != id => {
                    warn!(topic, partitions, "the topic was recreated")
                }
                Some(&(_, before)) if before != partitions => {
                    info!(topic, partitions, "the topic grew")
                }
                Some(_) => {}
            }
        }
        for topic in old.present.keys().filter(|&topic| !new.present.contains_key(topic)) {
            match config.reads(topic) {
                true if new.missing.get(&**topic).is_some_and(|why| why != ABSENT) => {}
                true => warn!(topic = &**topic, "the topic was deleted"),
                false => info!(topic = &**topic, "the topic is no longer read"),
            }
        }
    }

    pub fn notice(&mut self, at: &TopicPartition, offset: i64, notice: &Notice) {
        let pacer = match notice {
            Notice::Retrying { .. } | Notice::Repeating(_) => &mut self.retries,
            Notice::GaveUp { .. }
            | Notice::Removed
            | Notice::Duplicate
            | Notice::OutputDropped { .. } => &mut self.failures,
            Notice::Decided | Notice::Unwritten => return,
            Notice::ProduceFailed { .. } => &mut self.produce_errors,
        };
        let Some(suppressed) = pacer.allow(Instant::now()) else {
            return;
        };
        let (topic, partition, suppressed) =
            (&*at.topic, at.partition, (suppressed > 0).then_some(suppressed));
        match notice {
            Notice::Retrying { failure, failed_attempts, delay } => {
                let (kind, reason, delay_ms) =
                    (failure.kind.name(), failure.reason(), delay.as_millis() as u64);
                info!(
                    topic,
                    partition,
                    offset,
                    failed_attempts,
                    delay_ms,
                    kind,
                    reason,
                    suppressed,
                    "retrying"
                );
            }
            Notice::GaveUp { failure, failed_attempts, fate } => {
                let (kind, reason) = (failure.kind.name(), failure.reason());
                let fate = match fate {
                    Fate::DeadLetter => "dead-lettering",
                    Fate::Block => "blocked",
                    Fate::Skip => "skipped",
                };
                warn!(
                    topic,
                    partition, offset, failed_attempts, kind, reason, suppressed, "{fate}"
                );
            }
            Notice::Repeating(why) => {
                let reason = match why {
                    Repeat::SharedFailure(failure) => failure.reason(),
                    Repeat::Disturbed => "another call broke the instance that they shared",
                    Repeat::NoRoom => "buffer_memory had no room for its outputs",
                    Repeat::Rewound => "it, or an earlier record of its key, has to run again",
                };
                info!(
                    topic,
                    partition, offset, reason, suppressed, "repeating, with no attempt spent"
                );
            }
            Notice::Removed => {
                warn!(
                    topic,
                    partition, offset, suppressed, "the log no longer holds this unfinished record"
                )
            }
            Notice::Duplicate => info!(
                topic,
                partition,
                offset,
                suppressed,
                "another copy of this dead letter has been applied, so this one has no effect"
            ),
            Notice::OutputDropped { topic: target } => warn!(
                topic,
                partition, offset, suppressed, "an operator dropped its output to {target}"
            ),
            Notice::Decided | Notice::Unwritten => {}
            Notice::ProduceFailed { topic: target, reason } => {
                let reason = printable(reason.as_bytes(), 500);
                warn!(
                    topic,
                    partition,
                    offset,
                    suppressed,
                    "cannot produce to {target}, so the record waits: {reason}"
                );
            }
        }
    }

    pub fn wants_holdups(&mut self, now: Instant) -> bool {
        let due = now >= self.next_holdups;
        if due {
            self.next_holdups = now + HOLDUP_INTERVAL;
        }
        due
    }

    /// Names the records that have kept a commit from moving for long.
    pub fn holdups(&mut self, partitions: &[PartitionStatus]) {
        for at in partitions {
            let Some(oldest) = &at.oldest else { continue };
            let patience_s = if oldest.state == Waiting::Broker.name() { 5 } else { 60 };
            let age_s = oldest.age_ms / 1000;
            if age_s >= patience_s && self.holdups.allow(Instant::now()).is_some() {
                let (offset, state, reason) =
                    (oldest.offset, &oldest.state, oldest.error.as_deref());
                warn!(
                    topic = at.topic,
                    partition = at.partition,
                    offset,
                    age_s,
                    state,
                    reason,
                    "this record holds the commit back"
                );
            }
        }
    }
}
