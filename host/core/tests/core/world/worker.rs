//! A worker with one run: the core's own [`Execution`], with a model of the handlers.

use std::iter::Empty;
use std::sync::Arc;
use std::time::Duration;

use penstock_core::*;

use super::judge::Ownership;
use super::{Item, Outside, database, stateful};

#[derive(Clone, Copy, Debug, Default)]
pub struct Handler {
    pub version: u8,
    /// In a batch, it also answers for the records of a key that follow a retry.
    pub answers_past_a_retry: bool,
}

#[derive(Clone, Debug)]
pub struct Worker {
    pub epoch: Epoch,
    pub ownership: Ownership,
    pub halted: bool,
    pub interrupted: bool,
    pub is_done: bool,
    /// These two serve a run that is in a shared instance.
    pub is_leased: bool,
    pub reports: Vec<Report>,
    handler: Handler,
    calls_canary_first: bool,
    execution: Execution,
    /// The run, for the judge.
    calls: Vec<RunRecord>,
    /// The records of the call that waits, and when it returns.
    waiting: Option<(Vec<RunRecord>, Time)>,
}

impl Worker {
    pub fn new(run: Run, ownership: Ownership, handler: Handler) -> Self {
        let (epoch, calls) = (run.epoch, run.records.clone());
        for subject in calls.iter().filter_map(|call| call.awaited.as_ref()?.subject.as_ref()) {
            assert_eq!(
                *subject,
                handler.version.to_string(),
                "it waits for an old handler's output"
            );
        }
        let execution = Execution::new(run);
        Self {
            epoch,
            ownership,
            halted: false,
            interrupted: false,
            is_done: false,
            is_leased: true,
            reports: Vec::new(),
            handler,
            calls_canary_first: execution.version() == Version::Canary,
            calls,
            execution,
            waiting: None,
        }
    }

    pub fn company(&self) -> Company {
        self.execution.company()
    }

    pub fn can_step(&self, now: Time) -> bool {
        self.interrupted || self.waiting.as_ref().is_none_or(|(_, returns)| *returns <= now)
    }

    /// Starts the next call, or ends the one that waits.
    pub fn step(&mut self, leased: bool, crowded: bool, outside: &mut Outside) -> Option<Report> {
        if let Some((records, _)) = self.waiting.take() {
            let fault = match (self.interrupted || !leased, crowded) {
                (true, _) => Some(CallFault::Interrupted),
                (_, true) => Some(CallFault::NoMemory),
                _ => None,
            };
            self.conclude(&records, fault, outside);
            return self.report_if_over();
        }
        let Some(call) = self.execution.next_call(leased && !self.halted, Time::ZERO) else {
            return self.end_pass();
        };
        let records = call.to_vec();
        if let Some(fault) = refusal(&records, outside) {
            self.execution.call_ended(Err::<Empty<Outcome>, _>(fault));
            return self.report_if_over();
        }
        let takes = self.begin(&records, outside);
        if !takes.is_zero() {
            self.waiting = Some((records, outside.now + takes));
            return self.execution.call_waits();
        }
        self.conclude(&records, None, outside);
        self.report_if_over()
    }

    /// Returns how long the call waits.
    pub fn begin(&self, records: &[RunRecord], outside: &mut Outside) -> Duration {
        let log = &outside.logs[self.ownership.partition];
        for first_of_key in records.iter().take(1).chain(records[1..].iter().filter(|r| !r.follows))
        {
            outside.judge.call_started(
                self.ownership,
                first_of_key,
                (log, &outside.group),
                outside.now,
            );
        }
        let items = records.iter().filter_map(|call| item_of(call, self.ownership, outside));
        items.map(|item| item.script.takes).max().unwrap_or_default()
    }

    pub fn panic(&mut self, outside: &mut Outside) -> Option<Report> {
        for call in self.waiting.take().into_iter().flat_map(|(records, _)| records) {
            outside.judge.call_ended(self.ownership, &call, &outside.logs);
        }
        let report = self.execution.abandon()?;
        if let [(ticket, CallResult::Decided(outcome))] = &report.results[..] {
            let call = self.calls.iter().find(|call| call.ticket == *ticket).unwrap();
            outside.judge.core_holds(self.ownership, call);
            // A canary's ack is not reported until the run's second pass ends.
            if self.calls_canary_first {
                outside.judge.answer_was_lost(self.ownership, call);
            }
            outside.judge.call_returned(self.ownership, call, (outcome, None));
        }
        Some(report)
    }

    /// Spares the model check a step in which nothing but the report would happen.
    fn report_if_over(&mut self) -> Option<Report> {
        let is_over = self.execution.clone().next_call(true, Time::ZERO).is_none();
        if !is_over {
            return None;
        }
        self.execution.next_call(true, Time::ZERO);
        self.end_pass()
    }

    fn end_pass(&mut self) -> Option<Report> {
        let report = self.execution.end_pass();
        self.is_done = report.is_some();
        report
    }

    fn conclude(&mut self, records: &[RunRecord], fault: Option<CallFault>, outside: &mut Outside) {
        let end = match fault.or_else(|| self.trap(records, outside)) {
            Some(fault) => Err(fault),
            None => Ok(self.answer_all(records, outside).into_iter()),
        };
        self.execution.call_ended(end);
        records
            .iter()
            .for_each(|call| outside.judge.call_ended(self.ownership, call, &outside.logs));
    }

    /// A batch fails as a whole for some of the records that would fail alone. It does for all those
    /// after which the judge could not tell which answers of their key the core is to keep.
    fn trap(&self, records: &[RunRecord], outside: &Outside) -> Option<CallFault> {
        let traps = |(index, call): (usize, &RunRecord)| {
            let is_followed = records.get(index + 1).is_some_and(|next| next.follows);
            let stays = self.handler.answers_past_a_retry && call.attempt == 1;
            match self.scripted(call, outside).verdict {
                Verdict::Ack => false,
                Verdict::Retry { .. } if stays => call.record.offset % 2 == 1,
                _ => is_followed || call.record.offset % 2 == 1,
            }
        };
        let trap = CallFault::Failed(Outcome::failed(FailureKind::Trap, String::new()));
        (records.len() > 1 && records.iter().enumerate().any(traps)).then_some(trap)
    }

    fn answer_all(&self, records: &[RunRecord], outside: &mut Outside) -> Vec<CallResult> {
        let (mut outcomes, mut is_stopped) = (Vec::new(), false);
        for (index, call) in records.iter().enumerate() {
            let follows = index > 0 && call.follows;
            if follows && is_stopped {
                // The judge is not told of this answer, so the core must not count it.
                outcomes.push(Outcome::from(Verdict::Ack).into());
                continue;
            } else if follows {
                let log = &outside.logs[self.ownership.partition];
                outside.judge.call_goes_on(self.ownership, call, log, outside.now);
            }
            let outcome = self.answer(call, outside);
            is_stopped = !outcome.is_ack();
            outside.judge.call_ended(self.ownership, call, &outside.logs);
            outcomes.push(outcome);
        }
        outcomes
    }

    /// The canary fails an eighth of the records that the current handler would ack.
    fn scripted(&self, call: &RunRecord, outside: &Outside) -> Outcome {
        let partition = self.ownership.partition;
        let is_canary = self.execution.version() == Version::Canary;
        match item_of(call, self.ownership, outside) {
            None => call
                .timer()
                .map_or(Verdict::Ack.into(), |timer| stateful::on_timer(call, timer, partition)),
            Some(_)
                if outside.now < outside.outage_until
                    || (is_canary && call.record.offset % 8 == 4) =>
            {
                Outcome::failed(FailureKind::Retry, String::new())
            }
            Some(item) => Outcome {
                changes: call.state.as_ref().and_then(|state| stateful::changes(item, state)),
                ..item.outcome(partition, outside.judge.attempt_as_scripted(partition, call))
            },
        }
    }

    pub fn answer(&self, call: &RunRecord, outside: &mut Outside) -> CallResult {
        // The judge hears of no answer, so it notices if the core spends an attempt on this.
        if outside.now < outside.registry_back && call.record.offset.rem_euclid(3) == 1 {
            return CallResult::Waits(wait(Some(self.handler.version.to_string())));
        }
        let mut outcome = self.scripted(call, outside);
        let (is_canary, acked) =
            (self.execution.version() == Version::Canary, outcome.verdict == Verdict::Ack);
        if outside.judge.keeps_receipts() {
            let item = item_of(call, self.ownership, outside)
                .filter(|_| database::writes(call.record.offset));
            outcome.statements.extend(item.map(|item| statement_of(item, call, is_canary)));
            outside.judge.stamp(self.ownership, call, &mut outcome);
        } else {
            outcome.statements.clear();
        }
        // Only a canary's acks count, so the judge hears of nothing else from it.
        let item = item_of(call, self.ownership, outside).filter(|_| acked || !is_canary);
        let Some(item) = item else { return outcome.into() };
        let astray = match call.record.offset % 8 {
            0 if is_canary => Some("bad"),
            2 if is_canary => Some("absent"),
            _ => {
                (acked && self.handler.version == 0 && item.script.misdirected).then_some("absent")
            }
        };
        let replaced = astray.map(|_| outcome.outputs.len() as u8);
        if let Some(topic) = astray {
            outcome.outputs = vec![item.output(topic, self.ownership.partition, 0)];
        }
        if outside.now >= outside.outage_until {
            outside.judge.count_scripted_call(self.ownership.partition, call);
        }
        outside.judge.call_returned(self.ownership, call, (&outcome, replaced));
        outcome.into()
    }
}

impl Work for Worker {
    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn may_start(&self, _: Time) -> bool {
        self.is_leased && !self.halted
    }

    fn is_interrupted(&self, _: Time) -> bool {
        !self.is_leased || self.interrupted
    }

    fn call_started(&mut self) {}

    fn end_call(&mut self, end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>) {
        self.execution.call_ended(end);
    }

    fn report(&mut self, report: Report) {
        self.reports.push(report);
    }
}

/// What these records get in place of a call, while the registry is away.
pub fn refusal(records: &[RunRecord], outside: &Outside) -> Option<CallFault> {
    let awaited = |call: &RunRecord| call.awaited.clone().filter(|wait| wait.subject.is_some());
    let lacks = |call: &RunRecord| {
        awaited(call).or_else(|| (call.record.offset % 3 == 0).then(|| wait(None)))
    };
    records
        .iter()
        .filter(|_| outside.now < outside.registry_back)
        .find_map(lacks)
        .map(CallFault::Waits)
}

fn statement_of(item: &Item, call: &RunRecord, is_canary: bool) -> Statement {
    let trouble = match item.script.sql_trouble {
        _ if is_canary && call.record.offset % 8 == 6 => "broken",
        "slow" if call.attempt > item.script.failures.saturating_add(1) => "",
        trouble => trouble,
    };
    database::statement(call.record.offset, call.record.timestamp_ms().unwrap_or(0), trouble)
}

fn wait(subject: Option<String>) -> Arc<Wait> {
    Arc::new(Wait {
        on: Waiting::Schema,
        reason: String::new(),
        blames_handler: subject.is_some(),
        subject,
    })
}

/// `None` if the record has been cut off the log.
fn item_of<'a>(call: &RunRecord, at: Ownership, outside: &'a Outside) -> Option<&'a Item> {
    outside.logs[at.partition].find(call.record.offset, call.record.timestamp_ms())
}
