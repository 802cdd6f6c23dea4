use std::sync::Arc;
use std::time::Duration;

use penstock_core::{ChangelogFacts, Contents, KeyTimer, LogRange, Topic, TopicId};

use super::*;

const NOW_MS: i64 = 1_800_000_000_000;

fn at(partition: i32) -> TopicPartition {
    TopicPartition { topic: "in".into(), partition }
}

fn restore(changelog: u64, end: i64) -> Restore {
    let facts = ChangelogFacts {
        topic: Arc::new(Topic { name: "changelog".into(), id: TopicId(0, changelog) }),
        log: LogRange { start: 0, end },
        fewest_partitions: None,
        source_partitions: 2,
        tombstones_last: Duration::from_secs(100),
    };
    Restore { partition: 0, facts, end, ttl: None, now_ms: NOW_MS }
}

fn cell(value: &str, timer_ms: Option<i64>) -> Cell {
    let timers =
        Vec::from_iter(timer_ms.map(|at_ms| KeyTimer { name: "t", at_ms, ..KeyTimer::default() }));
    Contents { written_ms: 1, value: Some(value.as_bytes()), timers }.into()
}

fn open(folder: &Path) -> Store {
    Store::open(folder, 1 << 20, NOW_MS).unwrap()
}

fn write(store: &mut Store, partition: i32, cells: &[(&str, Cell)], end: i64) {
    let cells =
        Vec::from_iter(cells.iter().map(|(key, cell)| (key.as_bytes().into(), cell.clone())));
    store.write(&at(partition), &cells, |mark| mark.end = end).unwrap();
}

fn read(store: &Store, partition: i32, key: &str) -> Cell {
    store.read(&at(partition), &[key.as_bytes().into()], 1).unwrap().remove(0)
}

fn due(store: &Store, until_ms: i64) -> (Vec<i64>, Option<i64>) {
    let (due, next) = store.due(&at(0), (&(0, Key::default()), until_ms), 2).unwrap();
    (due.iter().map(|place| place.0).collect(), next.map(|place| place.0))
}

#[test]
fn a_partition_that_was_emptied_stays_empty_after_a_restart_and_its_neighbour_stays_whole() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(folder.path());
    let many = Vec::from_iter((0..5000).map(|key| key.to_string()));
    for partition in [0, 1] {
        store.begin_restore(&at(partition), &restore(1, 0)).unwrap();
        write(
            &mut store,
            partition,
            &Vec::from_iter(many.iter().map(|key| (&**key, cell("old", Some(5))))),
            9,
        );
    }
    assert_eq!(store.begin_restore(&at(0), &restore(2, 0)).unwrap().end, 0);
    write(&mut store, 0, &[("1", cell("new", None))], 1);
    drop(store);

    let mut store = open(folder.path());
    assert_eq!(store.begin_restore(&at(0), &restore(2, 1)).unwrap().end, 1);
    assert_eq!(store.begin_restore(&at(1), &restore(1, 12)).unwrap().end, 9);
    while store.tidy().unwrap() {}
    assert_eq!([read(&store, 0, "0"), read(&store, 0, "1")], [Cell::default(), cell("new", None)]);
    assert_eq!((read(&store, 1, "0"), due(&store, 10)), (cell("old", Some(5)), (vec![], None)));
    // The version, two marks, one new cell, and the neighbour's cells and wake times.
    assert_eq!(store.engine.keys.len().unwrap(), 4 + 2 * 5000);
}

#[test]
fn a_store_that_may_have_missed_a_tombstone_or_is_ahead_starts_anew() {
    let half = restore(1, 0).facts.tombstones_last.as_millis() as i64 / 2;
    for (age_ms, commit, resumes_at) in [(half - 1, 12, 9), (half, 12, 0), (half, 9, 9), (0, 8, 0)]
    {
        let folder = tempfile::tempdir().unwrap();
        let mut store = open(folder.path());
        store.begin_restore(&at(0), &restore(1, 0)).unwrap();
        write(&mut store, 0, &[("a", cell("old", None))], 9);
        let later = Restore { now_ms: NOW_MS + age_ms, ..restore(1, commit) };
        assert_eq!(store.begin_restore(&at(0), &later).unwrap().end, resumes_at);
        assert_eq!(read(&store, 0, "a").size() > 0, resumes_at > 0);
    }
}

#[test]
fn each_cell_is_due_once_and_at_its_latest_time() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(folder.path());
    store.begin_restore(&at(0), &restore(1, 0)).unwrap();
    write(
        &mut store,
        0,
        &[("a", cell("", Some(10))), ("b", cell("", Some(20))), ("", cell("", Some(30)))],
        3,
    );
    assert_eq!([due(&store, 9), due(&store, 99)], [(vec![], Some(10)), (vec![10, 20], Some(30))]);
    write(&mut store, 0, &[("a", cell("", Some(40))), ("b", Cell::default())], 5);
    assert_eq!(due(&store, 99), (vec![30, 40], None));
}

#[test]
fn a_large_write_replaces_earlier_ones_and_yields_to_later_ones_through_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut store = open(folder.path());
    store.begin_restore(&at(0), &restore(1, 0)).unwrap();
    let keys = ["changed", "deleted", "later"];
    write(&mut store, 0, &keys.map(|key| (key, cell("old", Some(10)))), 3);
    let others = Vec::from_iter((0..TABLE_CELLS).map(|key| key.to_string()));
    let mut large = Vec::from_iter(keys.map(|key| (key, cell("overtaken", Some(5)))));
    large.extend(others.iter().map(|key| (&**key, cell("other", None))));
    large.extend([("changed", cell("new", Some(20))), ("deleted", Cell::default())]);
    write(&mut store, 0, &large, 7);
    assert_eq!(store.engine.keys.table_count(), 2, "the earlier writes, and this one");
    write(&mut store, 0, &[("later", cell("newest", Some(30)))], 9);

    for _ in 0..2 {
        assert_eq!(store.begin_restore(&at(0), &restore(1, 12)).unwrap().end, 9);
        let expected = [cell("new", Some(20)), Cell::default(), cell("newest", Some(30))];
        assert_eq!(keys.map(|key| read(&store, 0, key)), expected);
        assert_eq!(
            (read(&store, 0, "0"), due(&store, 99)),
            (cell("other", None), (vec![20, 30], None))
        );
        drop(store);
        store = open(folder.path());
    }
}

#[test]
fn a_store_of_the_first_format_opens_whole() {
    let stored = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../tests/fixtures/state-store-v1.txt"
    ))
    .unwrap();
    let bytes = |hex: &str| {
        Vec::from_iter(
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()),
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    for (key, value) in stored.lines().map(|line| line.split_once('=').unwrap()) {
        store.engine.keys.insert(bytes(key), bytes(value)).unwrap();
    }
    drop(store);
    let mut store = open(folder.path());
    assert_eq!(store.begin_restore(&at(0), &restore(1, 7)).unwrap(), restore(1, 7).done());
    assert_eq!((read(&store, 0, "a"), due(&store, 10)), (cell("v", Some(10)), (vec![10], None)));
}
