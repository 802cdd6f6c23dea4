//! Every interleaving of one hand-over between two hosts, over the production core.
//!
//! Host 0 starts with both partitions. At any moment partition 0 moves to host 1, and at any moment
//! one fault of the chosen kind may strike.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use foldhash::quality::FixedState;
use penstock_core::*;
use stateright::{Checker, Model, Property};

use crate::world::{Act, Item, Log, SESSION, Script, Step, World};

const MOVE: Step = Step::Move(0, 1);
const CRASH: Step = Step::Host(0, Act::Crash);
const DRAIN_TIMEOUT: Duration = Duration::from_millis(10);
/// Long enough for a resend or a commit to be tried again, and short of every other timer.
const RETRY_PAUSE: Duration = Duration::from_millis(150);

/// Host 0 stands still while the group gives its partition away.
const FREEZE: Step = Step::Host(0, Act::Freeze(LONGER_THAN_SESSION));
const LONGER_THAN_SESSION: Duration = SESSION.saturating_add(Duration::from_millis(1));

struct HandOver {
    faults: Vec<Step>,
    /// Under exactly-once there is one partition, whose keys have state.
    delivery: Delivery,
}

#[derive(Clone, Debug)]
struct State {
    world: World,
    moved: bool,
    struck: bool,
    fingerprint: u64,
}

impl State {
    /// The core has no `Hash`, but its `Debug` shows all of it.
    fn new(world: World, moved: bool, struck: bool) -> Self {
        let fingerprint = FixedState::default().hash_one(format!("{moved}{struck}{world:?}"));
        Self { world, moved, struck, fingerprint }
    }

    fn is_over(&self) -> bool {
        let World { outside, hosts } = &self.world;
        let drained =
            self.world.is_drained() || (hosts[0].crashed && outside.logs[0].is_committed());
        self.moved && drained && outside.group.owner[0] == Some(1)
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.fingerprint.hash(hasher);
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Model for HandOver {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        let settings = Settings {
            writers: 0,
            options: Options {
                ordering: Ordering::Key,
                delivery: self.delivery,
                max_attempts: 0,
                commit_interval: Duration::ZERO,
                drain_timeout: DRAIN_TIMEOUT,
                ..Options::default()
            },
            group: String::new(),
            handler: HandlerDigest::default(),
            batch: None,
            concurrency: 4,
            workers: 1,
            buffer_bytes: 1 << 20,
            backoff: Backoff { initial: RETRY_PAUSE, max: RETRY_PAUSE },
            on_failure: OnFailure::Block,
            dead_letter_topic: None,
            lease: LeaseTerms {
                per_commit: Some(SESSION / 2),
                refresh: SESSION / 3,
                ..LeaseTerms::default()
            },
            flow: Default::default(),
            state: (self.delivery == Delivery::ExactlyOnce).then(StateOptions::default),
        };
        let log = |first: i64, records: &[(&[u8], u8)]| {
            let item = |(offset, &(key, outputs))| Item {
                record: Record::new(offset, None, Some(key), None, &[]),
                script: Script { outputs, ..Script::default() },
            };
            Log::new("in", (first..).zip(records).map(item).collect(), first + records.len() as i64)
        };
        let logs = match self.delivery {
            Delivery::AtLeastOnce => {
                vec![log(0, &[(b"a", 1), (b"b", 0), (b"a", 0)]), log(0, &[(b"c", 0)])]
            }
            // Records at these offsets set no timers.
            Delivery::ExactlyOnce => vec![log(3, &[(b"a", 1), (b"a", 0)])],
        };
        let mut world = World::new(&settings, 2, logs, 4096);
        world.outside.judge.forbid_repeats = self.faults.is_empty();
        // Host 0 opens its partitions, and reads all but the one that moves.
        let is_opening = |step: &Step, world: &World| match step {
            Step::Host(_, Act::Fetch(0, _) | Act::Work(_)) => false,
            Step::Host(_, Act::SendCommit) => {
                !world.hosts[0].core.has_committed()
                    && world.hosts[0].core.partitions().count() == world.outside.logs.len()
            }
            _ => true,
        };
        while let Some(step) =
            world.ordinary_steps(9).into_iter().find(|step| is_opening(step, &world))
        {
            world.take(step);
        }
        vec![State::new(world, false, false)]
    }

    fn actions(&self, state: &State, steps: &mut Vec<Step>) {
        if state.is_over() {
            return;
        }
        steps.extend(state.world.ordinary_steps(9));
        if self.delivery == Delivery::ExactlyOnce {
            // What a store does concerns its host alone, so one order of those is enough.
            let is_local = |step: &Step| matches!(step, Step::Host(_, Act::Store | Act::HearStore));
            if let Some(local) = steps.iter().copied().find(is_local) {
                *steps = vec![local];
            }
        }
        // Time passes only when nothing else can happen, or as a fault. Else there would be no end.
        let pause =
            if self.delivery == Delivery::ExactlyOnce { 7 * RETRY_PAUSE } else { RETRY_PAUSE };
        steps.extend((steps.is_empty() && state.moved).then_some(Step::Tick(pause)));
        steps.extend((!state.moved).then_some(MOVE));
        let draining = state.world.hosts[0].core.status().any(|partition| partition.draining);
        let matters = |fault: &&Step| draining || !matches!(fault, Step::Tick(_));
        steps.extend(self.faults.iter().filter(|_| !state.struck).filter(matters));
    }

    fn next_state(&self, state: &State, step: Step) -> Option<State> {
        let mut world = state.world.clone();
        world.take(step);
        if step == CRASH || step == FREEZE {
            // The group notices in the end, and host 1 takes partition 0. The other one then
            // has no part left to play.
            world.take(MOVE);
            world.take(Step::Tick(if step == CRASH { SESSION * 2 } else { LONGER_THAN_SESSION }));
        }
        Some(State::new(
            world,
            state.moved || [MOVE, CRASH, FREEZE].contains(&step),
            state.struck || self.faults.contains(&step),
        ))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("the promises hold", |_, state: &State| {
                state.world.outside.judge.violation.is_none()
            }),
            Property::always("it never waits for long", |_, state: &State| {
                state.world.outside.now < Time::from_secs(1_000_014)
            }),
            Property::sometimes("it ends", |_, state: &State| state.is_over()),
        ]
    }
}

fn check(faults: Vec<Step>) {
    check_under(Delivery::AtLeastOnce, faults);
}

fn check_under(delivery: Delivery, faults: Vec<Step>) {
    let checker = HandOver { faults, delivery }
        .checker()
        .threads(2)
        .target_state_count(3_000_000)
        .spawn_bfs()
        .join();
    if let Some(path) = checker.discovery("the promises hold") {
        panic!(
            "{:?} after {:?}",
            path.last_state().world.outside.judge.violation.clone(),
            path.into_actions()
        );
    }
    checker.assert_properties();
    assert!(checker.state_count() < 3_000_000, "the search did not end");
    println!("{} states", checker.unique_state_count());
}

#[test]
fn a_hand_over_repeats_nothing() {
    check(Vec::new());
}

#[test]
fn a_crash_at_any_point_loses_nothing() {
    check(vec![CRASH]);
}

#[test]
fn a_failed_commit_or_send_at_any_point_loses_nothing() {
    check(
        [Act::FailCommit(false), Act::FailCommit(true), Act::FailSend(false)]
            .map(|act| Step::Host(0, act))
            .into(),
    );
}

#[test]
fn a_drain_that_runs_out_at_any_point_loses_nothing() {
    check(vec![Step::Tick(DRAIN_TIMEOUT)]);
}

#[test]
fn a_crash_at_any_step_of_a_transaction_writes_all_once() {
    check_under(Delivery::ExactlyOnce, vec![CRASH]);
}

#[test]
fn an_abort_or_an_unknown_result_at_any_point_writes_all_once() {
    let faults = [Act::FailCommit(false), Act::FailCommit(true), Act::FailSend(false)];
    check_under(Delivery::ExactlyOnce, faults.map(|act| Step::Host(0, act)).into());
}

#[test]
fn a_zombie_that_wakes_at_any_step_of_a_transaction_writes_nothing() {
    check_under(Delivery::ExactlyOnce, vec![FREEZE]);
}

#[test]
fn a_store_that_is_lost_at_any_point_is_restored() {
    check_under(Delivery::ExactlyOnce, vec![Step::Host(0, Act::Wipe), Step::Host(1, Act::Wipe)]);
}

/// These take minutes, so `make soak` runs them and `make unit` does not.
mod soak {
    use super::*;

    #[test]
    fn a_lost_partition_at_any_point_loses_nothing() {
        check(vec![Step::Host(0, Act::Lose(0))]);
    }
}
