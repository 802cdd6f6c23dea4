//! What the rate limit, the breaker and `auto` allow a processor as a whole.

use super::Processor;
use crate::{CallResult, FlowStatus, Report, Verdict};

impl Processor {
    pub fn flow_status(&self) -> FlowStatus {
        let (state, now) = (&self.shared.flow, self.shared.agenda.now);
        FlowStatus {
            concurrency: self.slots(),
            breaker: self
                .shared
                .settings
                .flow
                .breaker
                .map(|settings| state.breaker.state(&settings, now)),
            hottest: state.hottest.keys.clone(),
        }
    }

    /// How many calls may be in flight.
    pub(super) fn slots(&self) -> usize {
        let (settings, state) = (&self.shared.settings, &self.shared.flow);
        let auto =
            settings.flow.min_concurrency.map(|min| state.auto.limit(min..=settings.concurrency));
        let slots = auto.map_or(self.dispatch.slots, |auto| auto.min(self.dispatch.slots));
        settings
            .flow
            .breaker
            .map_or(slots, |breaker| state.breaker.slots(&breaker, slots, self.shared.agenda.now))
    }

    /// How many calls the next run may have. With none, a timer is set.
    pub(super) fn allowance(&mut self) -> Option<usize> {
        let shared = &mut self.shared;
        let rate = shared.flow.rate.allowance(shared.settings.flow.rate_limit, shared.agenda.now);
        shared.agenda.totals.rate_waits +=
            u64::from(rate.is_err() && shared.flow.wake_at.is_none());
        let both =
            rate.and_then(|rate| Ok(rate.min(shared.flow.breaker.allowance(shared.agenda.now)?)));
        both.inspect_err(|&due| shared.flow.wake(due)).ok()
    }

    /// Before the run counts as in flight.
    pub(super) fn run_starts(&mut self, calls: usize) {
        let (in_flight, shared) = (self.runs_in_flight(), &mut self.shared);
        let (flow, state) = (&shared.settings.flow, &mut shared.flow);
        state.rate.spend(flow.rate_limit, calls as isize);
        flow.breaker
            .iter()
            .for_each(|settings| state.breaker.probe_started(settings, shared.agenda.now));
        flow.min_concurrency
            .iter()
            .for_each(|_| state.auto.pass_time(in_flight, shared.agenda.now));
    }

    /// Before the run stops counting as in flight.
    pub(super) fn run_reports(&mut self, report: &Report) {
        let (in_flight, shared) = (self.runs_in_flight(), &mut self.shared);
        let Some(min) = shared.settings.flow.min_concurrency else { return };
        let (mut acks, mut retries) = (0, 0);
        for (_, result) in &report.results {
            match result {
                CallResult::Decided(outcome)
                    if matches!(outcome.verdict, Verdict::Retry { .. }) =>
                {
                    retries += 1
                }
                CallResult::Decided(_) | CallResult::FromCanary(_) => acks += 1,
                CallResult::Inconclusive(_) => retries += 1,
                CallResult::Withdrawn
                | CallResult::NoMemory
                | CallResult::Disturbed
                | CallResult::Waits(_) => {}
            }
        }
        if shared.settings.batch.is_some() {
            (acks, retries) =
                (usize::from(acks > 0 && acks >= retries), usize::from(retries > acks));
        }
        shared.flow.auto.pass_time(in_flight, shared.agenda.now);
        shared.flow.auto.count(
            (acks, retries),
            min..=shared.settings.concurrency,
            shared.agenda.now,
        );
    }
}
