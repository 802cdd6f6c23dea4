//! Sharing call slots between partitions, and sizing runs to the handler's speed.

use std::collections::VecDeque;
use std::time::Duration;

use super::Processor;
use crate::agenda::Agenda;
use crate::flow::reserved_slots;
use crate::ownership::Ownership;
use crate::{CallResult, Epoch, Event, Pace, Report, Run, Settings, Time};

const MAX_RUN: usize = 256;
/// A handler that gets through this many calls in one run holds no partition up for long.
const FAST_RUN: usize = 16;
/// Enough for a worker to find its next run waiting.
const RUNS_PER_WORKER: usize = 3;
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub(super) struct Dispatch {
    /// Partitions with work, served in turn.
    ready: VecDeque<Epoch>,
    pub runs: usize,
    /// Partitions that have a run.
    pub busy: usize,
    /// Records with workers, started or not.
    pub records: usize,
    run_len: usize,
    /// `concurrency`, or less for a while after guest memory ran out.
    pub slots: usize,
    /// Calls that returned since `slots` last changed. Time alone adds no slot: the extra call could
    /// join a long one's instance, and cost both their memory again and again.
    streak: usize,
    next_warning: Time,
    pub paused_since: Option<Time>,
}

impl Dispatch {
    pub fn new(settings: &Settings) -> Self {
        Self {
            ready: VecDeque::new(),
            runs: 0,
            busy: 0,
            records: 0,
            run_len: 1,
            slots: settings.concurrency,
            streak: 0,
            next_warning: Time::ZERO,
            paused_since: None,
        }
    }

    pub fn resize(&mut self, concurrency: usize) {
        self.slots = concurrency;
    }

    pub fn offer(&mut self, owned: &mut Ownership) {
        if !owned.is_queued && owned.has_work() {
            owned.is_queued = true;
            self.ready.push_back(owned.epoch);
        }
    }

    /// Records that wait their turn inside runs.
    fn backlog(&self) -> usize {
        self.records - self.runs
    }

    fn adapt(&mut self, report: &Report, concurrency: usize, agenda: &mut Agenda) {
        self.run_len = match report.pace {
            Pace::Fast if report.results.len() >= self.run_len => (self.run_len * 2).min(MAX_RUN),
            Pace::Fast => self.run_len,
            Pace::LimitReached(made) | Pace::Waiting(made) => made.clamp(1, MAX_RUN),
            Pace::Waited => (self.run_len / 2).max(1),
        };
        if report.results.iter().any(|(_, result)| matches!(result, CallResult::NoMemory)) {
            self.slots = self.slots.min(self.runs).max(1);
            self.streak = 0;
            if agenda.now >= self.next_warning {
                self.next_warning = agenda.now + WARNING_INTERVAL;
                agenda.tell(Event::NoMemory);
            }
        } else if self.slots < concurrency {
            self.streak += report.results.len();
            if self.streak >= 2 * self.slots {
                self.slots = (self.slots + self.slots.div_ceil(8)).min(concurrency);
                self.streak = 0;
            }
        }
    }
}

impl Processor {
    pub fn poll_run(&mut self) -> Option<Run> {
        let slots = self.slots();
        if self.dispatch.paused_since.is_some()
            || self.dispatch.ready.is_empty()
            || !self.lease.is_held()
            || !self.has_committed()
            || self.dispatch.runs >= slots
            || self.workers_are_fed()
        {
            return None;
        }
        let allowance = self.allowance()?;
        let (dispatch, shared) = (&mut self.dispatch, &mut self.shared);
        let (free, idle) = (slots - dispatch.runs, self.ownerships.len() - dispatch.busy);
        // Calls may hang, so the last slots go to partitions below an even share, and the very last
        // ones only to partitions that have none.
        let most = match self.ownerships.len() {
            count if count < 2 || free > reserved_slots(slots) => usize::MAX,
            _ if free <= idle => 1,
            count => slots.div_ceil(count),
        };
        while let Some(epoch) = dispatch.ready.pop_front() {
            let Some(owned) = self.ownerships.get_mut(&epoch) else {
                continue;
            };
            // One that is passed over has calls, sends or a timer outstanding, whose end offers it again.
            owned.is_queued = false;
            if !owned.has_work() || owned.runs >= most {
                continue;
            }
            let (mut calls, policy_acted) = owned.take_run(allowance, dispatch.run_len, shared);
            if policy_acted {
                // That may have left events, sends and room, which the caller has looked for already.
                owned.refill(shared);
                shared.flow.wake(shared.agenda.now);
                dispatch.offer(owned);
                self.writes.offer(owned, shared.agenda.now);
            }
            if !calls.is_empty() {
                dispatch.busy += usize::from(owned.runs == 0);
                owned.runs += 1;
                dispatch.offer(owned);
                let canary = self.canary.as_ref().filter(|canary| !canary.score.lost);
                if let Some(canary) = canary {
                    for call in calls.iter_mut().filter(|call| !call.failed_canary) {
                        call.for_canary = canary.picks(
                            &call.record,
                            owned.partition.partition,
                            shared.settings.options.ordering,
                        );
                    }
                }
                let (is_batch, canary) = (shared.settings.batch.is_some(), canary.map(|c| c.id));
                self.run_starts(calls.len());
                self.dispatch.runs += 1;
                self.dispatch.records += calls.len();
                return Some(Run { epoch, records: calls, is_batch, canary });
            }
        }
        None
    }

    pub fn handle_report(&mut self, report: Report) {
        let ended = usize::from(!matches!(report.pace, Pace::Waiting(_)));
        self.run_reports(&report);
        if let (Some(canary), Some((id, score))) = (&mut self.canary, report.score)
            && canary.id == id
        {
            canary.score.add(score);
        }
        self.dispatch.runs -= ended;
        self.dispatch.records -= report.results.len();
        self.dispatch.adapt(&report, self.shared.settings.concurrency, &mut self.shared.agenda);
        if let Some(owned) = self.ownerships.get_mut(&report.epoch) {
            owned.runs -= ended;
            self.dispatch.busy -= usize::from(owned.runs == 0);
        }
        self.update(report.epoch, |owned, shared| owned.calls_ended(report.results, shared));
    }

    /// False while a fast handler has plenty queued, or every partition waits for a call slot. Records
    /// are then best left with the client, which stops fetching at no cost, where stopping a
    /// partition wastes a fetch.
    pub fn wants_records(&self) -> bool {
        let fast_and_fed = self.dispatch.run_len >= FAST_RUN && self.workers_are_fed();
        let saturated = || {
            let batching = self.shared.settings.batch.is_some();
            !batching && self.dispatch.runs > 0 && self.ownerships.values().all(|p| p.has_work())
        };
        !fast_and_fed && !saturated()
    }

    /// Those of ended ownerships included. Each makes one call at a time.
    pub fn runs_in_flight(&self) -> usize {
        self.dispatch.runs
    }

    fn workers_are_fed(&self) -> bool {
        let enough = self.shared.settings.workers * RUNS_PER_WORKER * self.dispatch.run_len;
        self.shared.settings.batch.is_none() && self.dispatch.backlog() >= enough
    }
}
