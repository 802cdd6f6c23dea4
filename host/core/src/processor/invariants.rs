//! The core's check of itself, which the simulator runs after every step.

use super::Processor;
use crate::partition::{Fetch, Partition};

impl Processor {
    /// Panics unless the budgets add up, and every unfinished record is running, is queued, or waits
    /// for something that will come. It looks at every record, so it is for tests.
    pub fn check_invariants(&self) {
        let (shared, partitions) = (&self.shared, || self.partitions.values());
        let sum = |field: fn(&Partition) -> usize| partitions().map(|p| field(p)).sum::<usize>();
        let running: usize = partitions().map(|p| p.check_invariants(shared)).sum();
        shared.records.check(partitions().map(|p| p.record_bytes));
        shared.outputs.check(partitions().map(|p| p.output_bytes));
        assert_eq!(shared.prefetch.held, sum(|p| p.inbox_bytes));
        let reserved = sum(|p| if let Fetch::On { reserved } = p.fetch { reserved } else { 0 });
        assert_eq!(shared.prefetch.reserved, reserved);
        // Calls of ownerships that have ended are still with workers.
        assert!(self.dispatch.runs >= sum(|p| p.runs));
        assert_eq!(self.dispatch.busy, sum(|p| usize::from(p.runs > 0)));
        assert!(self.dispatch.calls >= running || partitions().any(|p| p.frozen()));
        for partition in partitions().filter(|p| matches!(p.fetch, Fetch::Wanted(_))) {
            assert!(
                partition.drain.is_some() || shared.prefetch.waiting.contains(&partition.epoch)
            );
        }
    }
}
