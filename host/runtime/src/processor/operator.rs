//! What operators change in a running processor: its handler and settings, pauses, and blocked records.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use penstock_api::Refusal;
use penstock_api::held::{HeldPartition, Selection};
use penstock_config::GroupProtocol;
use penstock_core::{Remedy, Settings};
use penstock_kafka::Timers;
use penstock_sandbox::Pool;

use super::control::lease_terms;
use super::driver::Driver;
use super::snapshot::held_record;
use super::{ProcessorHandle, Setup, Spec};

/// How many held records are listed, for one partition and for all.
const LISTED: (usize, usize) = (100, 1000);
/// A member of a ZooKeeper group gives its partitions up after this many sessions without Kafka.
const CUT_OFF_SESSIONS: u32 = 3;

pub fn core_settings(spec: &Spec, pool: &Pool, workers: &tokio::runtime::Handle) -> Settings {
    let config = &spec.config;
    Settings {
        options: config.options,
        group: spec.group.clone(),
        handler: pool.handler().digest,
        batch: config.batch_for(pool.handler()),
        concurrency: config.concurrency,
        workers: workers.metrics().num_workers(),
        buffer_bytes: spec.buffer_bytes - 4 * spec.client_queue_bytes(),
        backoff: config.backoff,
        on_failure: config.on_failure.clone(),
        dead_letter_topic: config.dead_letter_topic.clone(),
        flow: config.flow.clone(),
        lease: lease_terms(config, Timers::configured(&config.connection, config.protocol.kafka())),
    }
}

impl Driver {
    pub fn switch(&mut self, setup: Setup) {
        self.spec = self.spec.with(&setup);
        if self.canary.as_ref().map(Arc::as_ptr) != setup.canary.as_ref().map(Arc::as_ptr) {
            self.core.set_canary(setup.canary.as_ref().map(|canary| canary.percent));
        }
        let old_canary = std::mem::replace(&mut self.canary, setup.canary);
        let old = std::mem::replace(&mut self.pool, setup.pool);
        // The same handler has another pool when its limits, grants or environment have changed.
        let has_new_terms =
            !Arc::ptr_eq(&old, &self.pool) && old.handler().digest == self.pool.handler().digest;
        for pool in old_canary.map(|canary| canary.pool.clone()).into_iter().chain([old]) {
            if !self.retired.iter().any(|other| Arc::ptr_eq(other, &pool)) {
                self.retired.push(pool);
            }
        }
        let live = [Some(&self.pool), self.canary.as_ref().map(|canary| &canary.pool)];
        self.retired.retain(|pool| !live.iter().flatten().any(|live| Arc::ptr_eq(live, pool)));
        self.core.reconfigure(core_settings(&self.spec, &self.pool, &self.workers));
        if has_new_terms {
            self.core.unblock();
        }
        if let Some(session) = &self.session {
            session.scout.follow(self.spec.clone());
        }
        self.changed = true;
    }

    pub fn tend_pools(&mut self) {
        self.pool.trim();
        self.canary.iter().for_each(|canary| canary.pool.trim());
        for pool in self.retired.extract_if(.., |pool| Arc::strong_count(pool) == 1) {
            self.workers.spawn_blocking(move || drop(pool));
        }
    }

    /// Whether it leaves its partitions to its peers for now.
    pub fn stands_aside(&self) -> bool {
        let timeout = self.spec.config.options.subscription_timeout;
        let long_paused =
            self.paused.zip(timeout).is_some_and(|(since, timeout)| since.elapsed() >= timeout);
        // ZooKeeper would never evict a member that is cut off from Kafka alone.
        let cut_off = match (&self.spec.config.protocol, &self.life.unreachable) {
            (GroupProtocol::ZooKeeper(ensemble), Some((_, since))) => {
                since.elapsed() >= ensemble.session_timeout * CUT_OFF_SESSIONS
            }
            _ => false,
        };
        (long_paused && self.core.calls_in_flight() == 0)
            || cut_off
            || Instant::now() < self.life.absent_until
    }

    fn held(&self) -> Vec<HeldPartition> {
        let mut room = LISTED.1;
        let partitions = self.core.status().filter_map(|status| {
            let mut holdups = self.core.holdups(status.epoch);
            let records: Vec<_> =
                holdups.by_ref().take(room.clamp(1, LISTED.0)).map(held_record).collect();
            room = room.saturating_sub(records.len());
            let at = &self.claims.get(status.epoch).partition;
            (!records.is_empty()).then(|| HeldPartition {
                topic: at.topic.to_string(),
                partition: at.partition,
                lag: self.lag(&status),
                unlisted: holdups.count(),
                records,
            })
        });
        let mut partitions: Vec<_> = partitions.collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        partitions
    }
}

impl ProcessorHandle {
    pub(crate) fn set_paused(&self, paused: bool) -> Result<(), Refusal> {
        self.ask(move |driver| {
            driver.paused = paused.then(|| driver.paused.unwrap_or_else(Instant::now));
            driver.core.set_paused(paused);
            driver.changed = true;
        })
    }

    pub(crate) fn held(&self) -> Result<Vec<HeldPartition>, Refusal> {
        self.ask(|driver| driver.held())
    }

    /// Returns how many records it applied to.
    pub(crate) fn remedy(&self, remedy: Remedy, selection: Selection) -> Result<usize, Refusal> {
        self.ask(move |driver| {
            let offsets =
                (!selection.offsets.is_empty()).then(|| BTreeSet::from_iter(selection.offsets));
            let chosen = driver.claims.owned().filter(|(_, owned)| {
                selection.topic.as_deref().is_none_or(|topic| *topic == *owned.partition.topic)
                    && selection.partition.is_none_or(|number| number == owned.partition.partition)
            });
            chosen.map(|(epoch, _)| driver.core.remedy(epoch, &remedy, offsets.as_ref())).sum()
        })
    }
}
