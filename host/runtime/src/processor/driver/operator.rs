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
            self.core.set_canary(setup.canary.as_ref().map(|canary| canary.entry.percent));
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

    pub(super) fn name_of(&self, epoch: Epoch) -> String {
        format!("{:016x}-{}", self.id, epoch.number())
    }

    /// Returns how many records it applied to, or none if the ownership that it names is over.
    pub(super) fn remedy(&mut self, remedy: &Remedy, selection: Selection) -> Option<usize> {
        let Selection { topic, partition, offsets, behind, ownership, .. } = selection;
        let is_chosen = |(epoch, at): &(Epoch, &TopicPartition)| {
            topic.as_deref().is_none_or(|topic| *topic == *at.topic)
                && partition.is_none_or(|number| number == at.partition)
                && ownership.as_ref().is_none_or(|name| *name == self.name_of(*epoch))
        };
        let chosen: Vec<Epoch> = self.core.partitions().filter(is_chosen).map(|at| at.0).collect();
        if ownership.is_some() && chosen.is_empty() {
            return None;
        }
        let apply = |epoch| {
            let mut named = BTreeSet::from_iter(offsets.iter().copied());
            if let Some((&first, count)) = offsets.first().zip(behind) {
                named.extend(self.core.behind(epoch, first).take(count));
            }
            self.core.remedy(epoch, remedy, Some(&named).filter(|named| !named.is_empty()))
        };
        Some(chosen.into_iter().map(apply).sum())
    }
}
