//! What operators change in a running processor: its handler and settings, and blocked records.

use std::collections::BTreeSet;
use std::sync::Arc;

use penstock_api::held::Selection;
use penstock_core::{Epoch, Remedy, TopicPartition};

use super::Driver;
use crate::processor::spec::Setup;

impl Driver {
    pub(super) fn switch(&mut self, setup: Setup) {
        self.spec = self.spec.with(&setup);
        if self.workers.canary().map(Arc::as_ptr) != setup.canary.as_ref().map(Arc::as_ptr) {
            self.core.set_canary(setup.canary.as_ref().map(|canary| canary.percent));
        }
        let (old, new) = (self.workers.pool(), &setup.pool);
        // The same handler has another pool when its limits, grants or environment have changed.
        let has_new_terms = !Arc::ptr_eq(old, new) && old.handler().digest == new.handler().digest;
        self.core.reconfigure(self.spec.core_settings(new.handler(), self.workers.threads()));
        if has_new_terms {
            self.core.unblock();
        }
        self.workers.switch(setup.pool, setup.canary);
        if let Some(clients) = &mut self.clients {
            clients.lookups.follow(self.spec.clone());
        }
        self.changed = true;
    }

    /// Returns how many records it applied to.
    pub(super) fn remedy(&mut self, remedy: &Remedy, selection: Selection) -> usize {
        let Selection { topic, partition, offsets, .. } = selection;
        let offsets = (!offsets.is_empty()).then(|| BTreeSet::from_iter(offsets));
        let is_chosen = |(_, at): &(Epoch, &TopicPartition)| {
            topic.as_deref().is_none_or(|topic| *topic == *at.topic)
                && partition.is_none_or(|number| number == at.partition)
        };
        let chosen: Vec<Epoch> = self.core.partitions().filter(is_chosen).map(|at| at.0).collect();
        chosen.into_iter().map(|epoch| self.core.remedy(epoch, remedy, offsets.as_ref())).sum()
    }
}
