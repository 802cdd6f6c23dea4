//! Due timers that wait behind a stuck record must not keep the memory that records need.

use std::time::Duration;

use fastrand::Rng;
use penstock_core::*;

use crate::world::{Act, Item, Log, SESSION, START, Script, Step, World};

/// Partitions are in order, and about eight empty records fill the budget.
fn settings(on_failure: OnFailure) -> Settings {
    let mut settings = crate::simulator::settings(&mut Rng::with_seed(0), true);
    let (options, delay) = (&mut settings.options, Duration::from_secs(8));
    (options.delivery, options.ordering) = (Delivery::ExactlyOnce, Ordering::Partition);
    (options.commit_interval, options.max_attempts) = (Duration::from_millis(200), 5);
    (settings.state, settings.batch) = (Some(StateOptions::default()), None);
    (settings.buffer_bytes, settings.on_failure) = (4300, on_failure);
    settings.lease.per_commit = Some(SESSION - Duration::from_secs(1));
    settings.backoff = Backoff { initial: delay, max: delay };
    settings
}

/// The record at this offset sets a timer for its key.
fn item(key: u8, bytes: usize, script: Script) -> Item {
    let (offset, value) = (7 * i64::from(key), vec![0; bytes]);
    Item { record: Record::new(offset, Some(0), Some(&[key]), Some(&value), &[]), script }
}

fn log(items: impl Iterator<Item = Item>) -> Log {
    let items = Vec::from_iter(items);
    let end = items.last().unwrap().record.offset + 1;
    Log::new("in", items.into(), end)
}

fn timers() -> impl Iterator<Item = Item> {
    (0..15).map(|key| item(key, 0, Script::default()))
}

fn step(world: &mut World, allows: impl Fn(&Step) -> bool) {
    let next = world.ordinary_steps(30).into_iter().rfind(allows);
    world.take(next.unwrap_or(Step::Tick(Duration::from_millis(50))));
}

fn run(world: &mut World, allows: impl Fn(&Step) -> bool) {
    (0..20_000).for_each(|_| step(world, &allows));
    assert_eq!(world.outside.judge.violation, None);
}

#[test]
fn an_evicted_record_comes_back_past_them() {
    let large = item(15, 5000, Script { failures: 1, ..Script::default() });
    let logs = vec![log(timers().chain([large]))];
    let mut world = World::new(&settings(OnFailure::Skip), 1, logs, 4096);
    run(&mut world, |_| true);
    assert!(world.is_drained());
}

/// The first partition is blocked, with due timers behind these records. The second then moves to its
/// host, and has a record that is larger than its share.
fn a_neighbour_flows_beside(waiting_records: u8) {
    let rejects = Script { rejects: true, ..Script::default() };
    let stuck = (15..15 + waiting_records).map(|key| item(key, 0, rejects));
    let logs = vec![log(timers().chain(stuck)), log([item(0, 800, Script::default())].into_iter())];
    let mut world = World::new(&settings(OnFailure::Block), 2, logs, 4096);
    world.take(Step::Move(1, 1));
    run(&mut world, |step| !matches!(step, Step::Host(_, Act::Fetch(1, _))));
    assert!(!world.outside.logs[1].is_committed());
    world.take(Step::Move(1, 0));
    run(&mut world, |step| !matches!(step, Step::Host(1, Act::Fetch(..))));
    assert!(world.outside.logs[1].is_committed());
}

/// Key 1's wake-up comes at 2.8 s, and waits behind records that fail. At 3.4 s a slow record gives the key
/// an earlier timer. At 4 s key 14 wakes, and takes the memory of key 1's cell. Then the records are shed.
#[test]
fn an_earlier_timer_fires_though_its_keys_wake_up_was_shed() {
    let mut settings = settings(OnFailure::Skip);
    settings.state.as_mut().unwrap().cache.0 = 1;
    let slow = Item {
        record: Record::new(99, Some(0), Some(&[1]), Some(&[]), &[]),
        script: Script { takes: Duration::from_millis(3400), ..Script::default() },
    };
    let failing = (15..22).map(|key| {
        let mut item = item(key, 0, Script { failures: 4, ..Script::default() });
        // There it sets no timer, whose search might come across the lost one.
        item.record.offset += 3;
        item
    });
    let first = [1, 14].map(|key| item(key, 0, Script::default()));
    let first = first.into_iter().chain([slow]).chain(failing);
    let logs = vec![log(first), log([item(0, 0, Script::default())].into_iter())];
    let mut world = World::new(&settings, 2, logs, 4096);
    world.take(Step::Move(1, 1));
    while world.outside.now < START + Duration::from_secs(6) {
        step(&mut world, |_| true);
    }
    world.take(Step::Move(1, 0));
    run(&mut world, |_| true);
    assert!(world.is_drained());
}

#[test]
fn they_take_no_memory_from_another_partition() {
    a_neighbour_flows_beside(1);
}

#[test]
fn the_records_before_them_are_still_shed() {
    a_neighbour_flows_beside(8);
}
