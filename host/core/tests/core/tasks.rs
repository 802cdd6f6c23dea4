//! Who pays when tasks that share an instance get in each other's way.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use penstock_core::*;

const LIMIT: Duration = Duration::from_secs(1);

/// By offset.
type Results = Rc<RefCell<Vec<&'static str>>>;

struct Job {
    execution: Execution,
    results: Results,
}

impl Work for Job {
    fn execution(&mut self) -> &mut Execution {
        &mut self.execution
    }

    fn may_start(&self, _: Time) -> bool {
        true
    }

    fn is_interrupted(&self, _: Time) -> bool {
        false
    }

    fn call_started(&mut self) {}

    fn end_call(&mut self, end: Result<impl ExactSizeIterator<Item: Into<CallResult>>, CallFault>) {
        let offset = self.execution.call()[0].record.offset as usize;
        self.results.borrow_mut()[offset] = match &self.execution.call_ended(end)[0].1 {
            CallResult::Decided(Outcome { verdict: Verdict::Retry { failure, .. }, .. }) => {
                failure.kind.name()
            }
            CallResult::Decided(_) => "ack",
            CallResult::Inconclusive(_) => "alone",
            CallResult::Disturbed => "again",
            other => panic!("{other:?}"),
        };
    }

    fn report(&mut self, _: Report) {}
}

/// Three runs of one record. The first two have started and wait.
fn instance() -> (Tasks<Job>, [TaskId; 2], Results) {
    let mut tasks = Tasks::new(TaskLimits { ack_timeout: LIMIT, cpu_timeout: LIMIT });
    let results = Rc::new(RefCell::new(vec![""; 3]));
    for offset in 0..3 {
        let records = vec![RunRecord::first(Record::new(offset, None, None, None, &[]))];
        let run = Run { epoch: Epoch::default(), records, is_batch: false, canary: None };
        tasks.offer(Job { execution: Execution::new(run), results: results.clone() }, |_, _| {
            Some(0)
        });
    }
    let started = [(); 2].map(|()| tasks.start_next(true, Time::ZERO).unwrap().0);
    (tasks, started, results)
}

fn failure(kind: FailureKind) -> Failure {
    Failure::new(kind, String::new())
}

#[test]
fn only_the_running_task_pays_for_a_trap_and_nobody_for_shared_memory() {
    let (trap, full) = (failure(FailureKind::Trap), failure(FailureKind::MemoryLimit));
    for (crash, runs, expected) in [
        (Crash::Fault(trap.clone()), true, ["trap", "again", ""]),
        (Crash::Fault(trap), false, ["again", "again", ""]),
        (Crash::Full(full), true, ["alone", "again", ""]),
    ] {
        let (mut tasks, [first, _], results) = instance();
        tasks.enter(if runs { first } else { 0 }, Time::ZERO).unwrap();
        tasks.crash(crash, Time::ZERO);
        assert_eq!(results.borrow()[..], expected);
        assert_eq!((tasks.left.len(), tasks.live()), (3, 0));
    }
}

#[test]
fn a_task_that_times_out_behind_another_that_spins_spends_no_attempt() {
    for (in_turn, expected) in [(true, "again"), (false, "ack-timeout")] {
        let (mut tasks, _, results) = instance();
        tasks.expire(in_turn, Time::ZERO + LIMIT);
        assert_eq!(results.borrow()[..], [expected, "ack-timeout", ""]);
    }
}

#[test]
fn cpu_time_adds_up_over_a_tasks_waits_and_cancels_it_alone() {
    let (mut tasks, [first, second], results) = instance();
    for task in [first, second, first] {
        tasks.enter(task, Time::ZERO).unwrap();
        tasks.charge(LIMIT * 3 / 5);
    }
    assert_eq!(tasks.enter(second, Time::ZERO), Ok(true));
    assert_eq!(
        (&results.borrow()[..], &tasks.cancelled[..]),
        (&["cpu-timeout", "", ""][..], &[first][..])
    );

    // Until it has heard of that, the guest may name the task, to no effect.
    assert_eq!(tasks.enter(first, Time::ZERO), Ok(false));
    tasks.end(first, Ok([Outcome::from(Verdict::Ack)].into_iter()), Time::ZERO).unwrap();
    assert_eq!(results.borrow()[0], "cpu-timeout");
    tasks.forget(first, Time::ZERO);
    assert_eq!(tasks.enter(first, Time::ZERO), Err(UnknownTask(first)));
}

#[test]
fn traps_at_any_rate_repeat_less_than_a_tenth_of_the_healthy_calls() {
    for calls_a_trap in [50, 1000, 20_000] {
        let (mut sharing, mut repeats) = (Sharing::default(), 0);
        for trap in 0..120 {
            (0..calls_a_trap).for_each(|_| sharing.count_ended(1));
            repeats += if trap >= 20 { sharing.limit() - 1 } else { 0 };
            sharing.instance_broke();
        }
        assert!(repeats < 100 * calls_a_trap / 10, "{repeats} at one in {calls_a_trap}");
    }
}

#[test]
fn computing_lowers_the_tasks_of_an_instance_but_never_to_a_handful() {
    let mut sharing = Sharing::default();
    let limits = [(); 6].map(|()| {
        sharing.task_computed_long();
        sharing.limit()
    });
    assert_eq!(limits, [512, 256, 128, 64, 64, 64]);
}
