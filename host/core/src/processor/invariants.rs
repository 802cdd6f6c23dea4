//! The core's check of itself, which the simulator runs after every step.

use super::Processor;

impl Processor {
    /// Panics unless the budgets add up, and every unfinished record is running, is queued, or waits
    /// for something that will come. It looks at every record, so it is for tests.
    pub fn check_invariants(&self) {
        let (shared, all) = (&self.shared, || self.ownerships.values());
        let (running, inboxes): (Vec<usize>, Vec<_>) =
            all().map(|owned| owned.check_invariants(shared)).unzip();
        shared.prefetch.check(inboxes.into_iter());
        shared.records.check(all().map(|owned| owned.held().records));
        shared.wake_ups.check(all().map(|owned| owned.held().wake_ups));
        shared.outgoing.budget.check(all().map(|owned| owned.held().outputs));
        // Calls of ownerships that have ended are still with workers.
        assert!(self.dispatch.runs >= all().map(|owned| owned.runs).sum());
        assert_eq!(self.dispatch.busy, all().filter(|owned| owned.runs > 0).count());
        let are_all_out = self.dispatch.records >= running.into_iter().sum();
        assert!(are_all_out || all().any(|owned| owned.is_committing()));
    }
}
