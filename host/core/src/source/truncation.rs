//! Noticing that the log was cut back, and finding where.
//!
//! Every fetch overlaps what was read before, and every record is held against the log's history.
//! Any doubt starts a check: it steps back until it finds a record that agrees, and reads on from
//! there. If one then disagrees, the ownership drains and commits the offset of the cut, where the
//! next one starts.

use super::{Context, Fetch, SideRead, Source};
use crate::{Event, LogHistory, LogRange, OutOfRange, Record, StartPolicy, StartWarning, Term};

/// Each step back is this many times the one before.
const STEP_GROWTH: i64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Check {
    pub from: i64,
    step: i64,
    /// The last record that agreed.
    agreed: Option<Term>,
    /// The leader that was seen before the check began. A later one needs a check of its own.
    leader_epoch: Option<i32>,
    /// A record has disagreed, or the log was too short.
    suspicion: bool,
    /// The leader has confirmed that its log ends before the history does.
    short: bool,
}

impl Source {
    /// Whether this record may go on to the inbox.
    pub(super) fn verify(&mut self, record: &Record, cx: &mut Context<'_>) -> bool {
        let was_read = record.offset < self.history.end;
        match self.side_read {
            Some(SideRead::Check(check)) => return self.check_record(check, record, cx),
            _ if was_read && self.history.agrees(record, false) => {
                self.overlapped |= record.offset >= self.history.overlap();
                return true;
            }
            Some(SideRead::Refetch(_)) if !was_read => return true,
            _ if !was_read && self.overlapped && self.history.continues_with(record) => {
                self.changed |= !self.history.has_records();
                self.history.add(record);
                return true;
            }
            _ => {}
        }
        let leader_epoch = Some(record.leader_epoch);
        self.start_check(Check { leader_epoch, suspicion: was_read, ..Check::default() }, cx);
        false
    }

    /// Whether it can be trusted that the log ends at `end`.
    pub(super) fn verify_end(&mut self, end: i64, cx: &mut Context<'_>) -> bool {
        let short = end < self.history.end;
        match self.side_read {
            Some(SideRead::Check(check)) if check.short || !short => {
                if !self.is_sure_of_start(&check) {
                    self.step_back(check, cx);
                } else if short {
                    self.cut_after(check.agreed, check.from, cx);
                } else {
                    self.history.end = end;
                    return self.end_check(&check, cx);
                }
            }
            // A new leader can report too low an end for a moment, so it is asked outright.
            _ if short => self.fetch_failed(cx),
            Some(_) => return true,
            None if self.overlapped => {
                self.history.end = end;
                return true;
            }
            None => self.start_check(Check::default(), cx),
        }
        false
    }

    /// Goes on after a failed fetch. An error means that `policy` forbids that.
    pub fn take_log_range(
        &mut self,
        log: LogRange,
        first_unfinished: i64,
        policy: StartPolicy,
        cx: &mut Context<'_>,
    ) -> Result<(), OutOfRange> {
        let fault = OutOfRange { offset: self.position, log };
        if first_unfinished > log.end {
            policy.reset(fault)?;
        }
        if self.position < log.start {
            let offset = policy.reset(fault)?;
            cx.agenda.tell(Event::Reset(self.epoch, StartWarning::Reset(fault, offset)));
            cx.agenda.totals.offset_resets += 1;
            self.skip_to(offset);
        }
        self.side_read = None;
        self.fit_history(log, cx);
        if self.position > log.end && !self.history.has_records() {
            // With no record to compare, there is no telling which offsets are new.
            self.cut_after(None, policy.reset(fault)?, cx);
        }
        self.fetch = Fetch::Off;
        Ok(())
    }

    pub(super) fn fit_history(&mut self, log: LogRange, cx: &mut Context<'_>) {
        self.log_start = log.start;
        self.history.trim(log.start);
        self.follow_jump();
        if self.history.end <= log.end {
            return;
        } else if self.history.has_records() {
            self.start_check(Check { suspicion: true, short: true, ..Check::default() }, cx);
        } else {
            self.history = LogHistory::starting_at(self.history.records_end.min(log.end));
        }
        if let Some(SideRead::Check(check)) = &mut self.side_read {
            check.from = check.from.min(log.end - 1).max(log.start);
        }
    }

    /// The history has no gaps, so it starts anew where the position has jumped past it.
    pub(super) fn follow_jump(&mut self) {
        let behind = self.position - LogHistory::LOOK_BEHIND;
        if self.history.end < behind {
            self.history = LogHistory::starting_at(behind);
        }
    }

    fn start_check(&mut self, check: Check, cx: &mut Context<'_>) {
        self.stop_fetch(cx);
        let from = self.history.overlap().max(self.log_start);
        self.side_read = Some(SideRead::Check(Check { from, step: 1, ..check }));
    }

    fn check_record(&mut self, mut check: Check, record: &Record, cx: &mut Context<'_>) -> bool {
        let (was_read, leader_epoch) = (record.offset < self.history.end, record.leader_epoch);
        if was_read && self.history.agrees(record, check.suspicion) {
            check.agreed = Some(Term { leader_epoch, first_offset: record.offset });
            self.side_read = Some(SideRead::Check(check));
        } else if !self.is_sure_of_start(&check) {
            self.step_back(Check { suspicion: check.suspicion || was_read, ..check }, cx);
        } else if was_read {
            self.cut_after(check.agreed, check.from, cx);
        } else if self.history.continues_with(record) || check.leader_epoch == Some(leader_epoch) {
            self.history.add(record);
            return self.end_check(&check, cx);
        } else {
            self.start_check(Check { leader_epoch: Some(leader_epoch), ..check }, cx);
            self.restart_check(check.from);
        }
        false
    }

    /// Whether all that lies before the record at hand is known to be as it was.
    fn is_sure_of_start(&self, check: &Check) -> bool {
        check.agreed.is_some() || check.from <= self.log_start || !self.history.has_records()
    }

    fn step_back(&mut self, check: Check, cx: &mut Context<'_>) {
        self.stop_fetch(cx);
        let step = check.step.saturating_mul(STEP_GROWTH);
        let from = check.from.saturating_sub(step).max(self.log_start);
        self.side_read = Some(SideRead::Check(Check { from, step, ..check }));
    }

    /// What a check found in an earlier fetch proves nothing about the next.
    pub(super) fn restart_check(&mut self, from: i64) {
        if let Some(SideRead::Check(check)) = &mut self.side_read {
            (check.from, check.agreed) = (from, None);
        }
    }

    /// Ends a check that found nothing. Returns whether the same fetch can go on to fill the inbox.
    fn end_check(&mut self, check: &Check, cx: &mut Context<'_>) -> bool {
        (self.side_read, self.overlapped, self.changed) = (None, true, true);
        let passed_over = check.agreed.map_or(check.from, |last| last.first_offset + 1);
        if self.position < passed_over {
            self.stop_fetch(cx);
        }
        self.position >= passed_over
    }

    /// The log is as it was up to `last`, or with no such record, up to the offset `otherwise`.
    fn cut_after(&mut self, last: Option<Term>, otherwise: i64, cx: &mut Context<'_>) {
        let read_until = self.history.end.max(self.position);
        match last {
            Some(last) => self.history.cut_after(last),
            None => self.history = LogHistory::starting_at(otherwise),
        }
        self.stop_fetch(cx);
        (self.side_read, self.truncated_at, self.changed) = (None, Some(self.history.end), true);
        cx.agenda.totals.log_truncations += 1;
        cx.agenda.tell(Event::Truncated(self.epoch, self.history.end..read_until));
    }
}
