//! What the rate limit, the breaker and `auto` allow a processor as a whole.

use super::Processor;
use crate::{CallResult, FlowStatus, Report, Verdict};

impl Processor {
    pub fn flow_status(&self) -> FlowStatus {
        let (valves, now) = (&self.shared.valves, self.shared.now);
        FlowStatus {
            concurrency: self.slots(),
            breaker: self
                .shared
                .settings
                .flow
                .breaker
                .map(|settings| valves.breaker.state(&settings, now)),
            hottest: valves.hottest.keys.clone(),
        }
    }

    /// How many calls may be in flight.
    pub(super) fn slots(&self) -> usize {
        let (settings, valves) = (&self.shared.settings, &self.shared.valves);
        let auto =
            settings.flow.min_concurrency.map(|min| valves.auto.limit(min..=settings.concurrency));
        let slots = auto.map_or(self.dispatch.slots, |auto| auto.min(self.dispatch.slots));
        settings
            .flow
            .breaker
            .map_or(slots, |breaker| valves.breaker.slots(&breaker, slots, self.shared.now))
    }

    /// How many calls the next run may have. With none, a timer is set.
    pub(super) fn allowance(&mut self) -> Option<usize> {
        let shared = &mut self.shared;
        let rate = shared.valves.rate.allowance(shared.settings.flow.rate_limit, shared.now);
        shared.counters.rate_waits += u64::from(rate.is_err() && shared.valves.wake_at.is_none());
        let both = rate.and_then(|rate| Ok(rate.min(shared.valves.breaker.allowance(shared.now)?)));
        both.inspect_err(|&due| shared.valves.wake(due)).ok()
    }

    /// Before the run counts as in flight.
    pub(super) fn run_starts(&mut self, calls: usize) {
        let (in_flight, shared) = (self.calls_in_flight(), &mut self.shared);
        let (flow, valves) = (&shared.settings.flow, &mut shared.valves);
        valves.rate.spend(flow.rate_limit, calls as isize);
        flow.breaker.iter().for_each(|settings| valves.breaker.probe_started(settings, shared.now));
        flow.min_concurrency.iter().for_each(|_| valves.auto.pass_time(in_flight, shared.now));
    }

    /// Before the run stops counting as in flight.
    pub(super) fn run_reports(&mut self, report: &Report) {
        let (in_flight, shared) = (self.calls_in_flight(), &mut self.shared);
        let Some(min) = shared.settings.flow.min_concurrency else { return };
        let (mut acks, mut retries) = (0, 0);
        for (_, result) in &report.results {
            match result {
                CallResult::Returned(outcome)
                    if matches!(outcome.verdict, Verdict::Retry { .. }) =>
                {
                    retries += 1
                }
                CallResult::Returned(_) | CallResult::FromCanary(_) => acks += 1,
                CallResult::Inconclusive(_) => retries += 1,
                CallResult::Withdrawn | CallResult::Crowded => {}
            }
        }
        if shared.settings.batch.is_some() {
            (acks, retries) =
                (usize::from(acks > 0 && acks >= retries), usize::from(retries > acks));
        }
        shared.valves.auto.pass_time(in_flight, shared.now);
        shared.valves.auto.count((acks, retries), min..=shared.settings.concurrency, shared.now);
    }
}
