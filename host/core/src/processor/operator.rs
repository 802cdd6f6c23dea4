//! What an operator can ask of a running processor.

use std::collections::BTreeSet;

use super::Processor;
use crate::canary::Canary;
use crate::ownership::Ownership;
use crate::{CanaryId, Epoch, Holdup, Remedy, Score, Settings, Waiting};

impl Processor {
    /// The lease's terms stay, and options that need a restart must not differ. Another handler, or
    /// another `on_failure`, gives blocked records a new try.
    pub fn reconfigure(&mut self, settings: Settings) {
        let old = &self.shared.settings;
        let unblock = settings.handler != old.handler || settings.on_failure != old.on_failure;
        let (old_flow, flow) = (&old.flow, &settings.flow);
        let policies_changed = flow != old_flow;
        if flow.breaker.is_none() {
            self.shared.flow.breaker = Default::default();
        }
        let settings = Settings { lease: old.lease, ..settings };
        self.dispatch.resize(settings.concurrency);
        self.shared.settings = settings;
        self.divide_budgets();
        self.commits.commit_soon();
        if unblock {
            self.unblock();
        }
        self.update_all(|owned, shared| {
            if policies_changed {
                owned.policies_changed(shared);
            }
        });
    }

    /// Gives blocked records a new try, as after a change to the handler's limits or grants.
    pub fn unblock(&mut self) {
        self.update_all(Ownership::unblock);
    }

    /// What commits are to say in [`topic_entries`](crate::checkpoint::Checkpoint::topic_entries).
    pub fn set_topic_entries(&mut self, entries: &[u32]) {
        if self.shared.topic_entries != entries {
            self.shared.topic_entries = entries.to_vec();
            self.update_all(|owned, _| owned.commit_again());
            self.commits.commit_soon();
        }
    }

    /// Gives a new canary this share of the keys, or ends the one there is.
    pub fn set_canary(&mut self, percent: Option<u8>) {
        self.canaries_started += 1;
        let id = CanaryId(self.canaries_started);
        self.canary = percent.map(|percent| Canary { id, percent, score: Score::default() });
    }

    pub fn canary_score(&self) -> Option<Score> {
        self.canary.as_ref().map(|canary| canary.score)
    }

    /// While paused, no call starts. Everything else goes on.
    pub fn set_paused(&mut self, paused: bool) {
        let since = &mut self.dispatch.paused_since;
        *since = paused.then(|| since.unwrap_or(self.shared.agenda.now));
    }

    pub fn is_paused(&self) -> bool {
        self.dispatch.paused_since.is_some()
    }

    pub fn holdups(&self, epoch: Epoch) -> impl Iterator<Item = Holdup> {
        let all =
            self.ownerships.get(&epoch).into_iter().flat_map(|owned| owned.holdups(&self.shared));
        all.map(|holdup| self.explain(holdup))
    }

    /// The offsets of those that [`Holdup::behind`] counts, oldest first.
    pub fn behind(&self, epoch: Epoch, offset: i64) -> impl Iterator<Item = i64> {
        self.ownerships.get(&epoch).into_iter().flat_map(move |owned| owned.behind(offset))
    }

    /// Adds what only the processor knows.
    pub(super) fn explain(&self, mut holdup: Holdup) -> Holdup {
        if let Some(error) =
            self.writes.last_error().filter(|_| holdup.waiting == Waiting::Database)
        {
            holdup.error.get_or_insert_with(|| error.to_owned());
        }
        holdup
    }

    /// Without offsets, it applies to every blocked record. Returns how many it applied to.
    pub fn remedy(
        &mut self,
        epoch: Epoch,
        remedy: &Remedy,
        offsets: Option<&BTreeSet<i64>>,
    ) -> usize {
        let mut count = 0;
        self.update(epoch, |owned, shared| count = owned.remedy(remedy, offsets, shared));
        count
    }
}
