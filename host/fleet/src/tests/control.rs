use std::collections::BTreeMap;

use penstock_core::{HandlerDigest, Score};

use super::{KEYS, TOKEN};
use crate::seal::{Keys, pack};
use crate::uploads::Chunk;
use crate::{Caller, Change, Control, Entry, Flaw, Wanted};

/// A name and a value. A message's offset is its place in a list of them.
type Message = (String, Option<Vec<u8>>);

fn digest(version: u8) -> HandlerDigest {
    HandlerDigest([version; 32])
}

fn first() -> Entry {
    let mut wanted = Wanted::default();
    wanted.history.take_configured(digest(0), true, Score::default());
    Entry { began_ms: 1, ..Entry::first("orders", wanted) }
}

fn after(entry: &Entry, change: Change) -> Entry {
    let mut wanted = entry.wanted.clone();
    let done = wanted.history.apply(change, Score::default()).unwrap();
    wanted.logbook.note(&Caller::host("a"), &done);
    entry.next(wanted)
}

fn sealed(entry: &Entry) -> Message {
    (entry.name(), Some(KEYS.seal(0, &entry.name(), &pack(entry))))
}

fn upload(version: u8, id: &str, key: usize) -> [Message; 2] {
    [0, 1].map(|index| {
        let name =
            Chunk { digest: digest(version).to_string(), upload: id.into(), index, count: 2 }
                .name();
        (name.clone(), Some(KEYS.seal(key, &name, b"code")))
    })
}

fn read(control: &mut Control, log: &[Message], from: usize) -> Vec<Flaw> {
    let results = (0..)
        .zip(log)
        .skip(from)
        .map(|(offset, (name, value))| control.read(&KEYS, (offset, 0), name, value.as_deref()));
    results.filter_map(Result::err).collect()
}

fn reader_of(log: &[Message]) -> Control {
    let mut control = Control::default();
    read(&mut control, log, 0);
    control
}

fn compact(log: &[Message]) -> Vec<Message> {
    let last =
        BTreeMap::from_iter(log.iter().enumerate().map(|(offset, (name, _))| (name, offset)));
    let kept = log
        .iter()
        .enumerate()
        .filter(|(offset, (name, value))| last[name] == *offset && value.is_some());
    kept.map(|(_, message)| message.clone()).collect()
}

/// Hosts race, and a stranger replays, spoils and deletes. A running host must never leave the truth,
/// and once it has made its repairs a new one must find that too.
#[test]
fn every_reader_finds_the_truth_whatever_else_the_topic_holds() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut truth = first();
        let mut log = vec![sealed(&truth)];
        let (mut host, mut ever) = (reader_of(&log), log.clone());
        for step in 1..30 {
            let (mut seen, old) = (log.len(), ever[rng.usize(..ever.len())].clone());
            match rng.u8(..6) {
                0 | 1 => {
                    let [winner, loser] =
                        [step, step + 100].map(|it| after(&truth, Change::Deploy(digest(it))));
                    log.extend([sealed(&winner), sealed(&loser)]);
                    ever.extend_from_slice(&log[seen..]);
                    truth = winner;
                }
                2 => log.push(old),
                3 => log.push((old.0, rng.bool().then(|| b"junk".to_vec()))),
                4 => log.push((truth.name(), rng.bool().then(|| b"junk".to_vec()))),
                _ => {
                    (log, seen) = (if rng.bool() { compact(&log) } else { vec![old] }, 0);
                    host.start_over();
                }
            }
            read(&mut host, &log, seen);
            assert_eq!(host.confirmed("orders").unwrap().wanted, truth.wanted, "seed {seed}");

            seen = log.len();
            if let Some(copy) = host.missing_entry("orders", 0) {
                log.push(sealed(&copy));
                ever.push(sealed(&copy));
                truth = copy;
            }
            log.extend(
                host.leftovers(0, 0).into_iter().filter(|_| rng.bool()).map(|name| (name, None)),
            );
            assert_eq!(read(&mut host, &log, seen), [], "seed {seed}");
            for log in [log.clone(), compact(&log)] {
                assert_eq!(
                    reader_of(&log).confirmed("orders").unwrap().wanted,
                    truth.wanted,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn the_loser_of_a_race_is_told_and_only_its_replay_is_reported() {
    let [winner, loser] = [1, 2].map(|version| after(&first(), Change::Deploy(digest(version))));
    let mut control = Control::default();
    assert_eq!(read(&mut control, &[sealed(&winner), sealed(&loser)], 0), []);
    assert_eq!([&winner, &loser].map(|it| control.outcome(&it.id)), [Some(true), Some(false)]);
    assert_eq!(
        read(&mut control, &[sealed(&loser), sealed(&winner), sealed(&first())], 0),
        [Flaw::Old; 3]
    );
}

#[test]
fn a_message_opens_only_under_its_own_name_fleet_and_token() {
    let (name, value) = sealed(&first());
    let value = value.unwrap();
    assert_eq!(KEYS.open(&name, &value).map(|opened| opened.0), Ok(0));
    assert_eq!(KEYS.open("wanted/other", &value), Err(Flaw::Unsigned));
    assert_eq!(Keys::new("refunds", &[TOKEN.into()]).open(&name, &value), Err(Flaw::Unsigned));
    for at in 0..value.len() {
        let mut changed = value.clone();
        changed[at] ^= 1;
        assert!(KEYS.open(&name, &changed).is_err() && KEYS.open(&name, &value[..at]).is_err());
    }
}

#[test]
fn what_is_only_remembered_refuses_replays_and_starts_nothing() {
    let old = first();
    let new = after(&old, Change::Deploy(digest(1)));
    let mut control = Control::remembering(vec![new.clone()]);
    assert_eq!(read(&mut control, &[sealed(&old)], 0), [Flaw::Old]);
    assert_eq!((control.entry("orders"), control.confirmed("orders")), (Some(&new), None));
    assert_eq!(control.leftovers(0, 0), [] as [String; 0]);
}

#[test]
fn a_fleet_that_began_anew_outranks_every_earlier_revision() {
    let old = after(&after(&first(), Change::Deploy(digest(1))), Change::Deploy(digest(2)));
    for new in [Entry::first("orders", first().wanted), first().begun_anew()] {
        let mut control = Control::remembering(vec![old.clone()]);
        assert_eq!(read(&mut control, &[sealed(&new), sealed(&old)], 0), [Flaw::Old]);
        assert_eq!(control.confirmed("orders"), Some(&new));
    }
}

#[test]
fn a_seed_does_not_undo_what_a_running_host_knows_unless_it_has_been_changed_since() {
    let known = after(&after(&first(), Change::Deploy(digest(1))), Change::Deploy(digest(2)));
    let (seed, mut host) = (Entry::first("orders", first().wanted), reader_of(&[sealed(&known)]));
    host.start_over();
    let mut log = vec![sealed(&seed)];
    assert_eq!((read(&mut host, &log, 0), host.leftovers(0, 0)), (vec![], vec![]));
    log.push(sealed(&host.missing_entry("orders", 0).unwrap()));
    read(&mut host, &log, 1);
    for reader in [&host, &reader_of(&log)] {
        assert_eq!(reader.confirmed("orders").unwrap().wanted, known.wanted);
        assert_eq!(reader.missing_entry("orders", 0), None);
    }

    let changed = after(&seed, Change::Deploy(digest(3)));
    let host = reader_of(&[sealed(&known), sealed(&seed), sealed(&changed)]);
    assert_eq!((host.confirmed("orders"), host.missing_entry("orders", 0)), (Some(&changed), None));
}

/// What two hosts knew when they were cut off, and the topic that a third has begun anew.
fn cut_off() -> ([Entry; 2], Vec<Message>) {
    let less = after(&first(), Change::Deploy(digest(1)));
    let more = (2..5).fold(less.clone(), |it, version| after(&it, Change::Deploy(digest(version))));
    ([less, more], vec![sealed(&Entry::first("orders", first().wanted))])
}

fn returning(known: &Entry, log: &[Message]) -> Control {
    let mut host = reader_of(&[sealed(known)]);
    host.start_over();
    read(&mut host, log, 0);
    host
}

#[track_caller]
fn assert_all_follow(wanted: &Wanted, known: &[Entry], log: &[Message]) {
    for reader in known.iter().map(|it| returning(it, log)).chain([reader_of(log)]) {
        assert_eq!(&reader.confirmed("orders").unwrap().wanted, wanted);
        assert_eq!(reader.missing_entry("orders", 0), None);
    }
}

#[test]
fn the_host_that_knows_most_prevails_over_a_seed_and_over_other_repairs() {
    let (known, mut log) = cut_off();
    for entry in &known {
        log.push(sealed(&returning(entry, &log).missing_entry("orders", 0).unwrap()));
    }
    assert_all_follow(&known[1].wanted, &known, &log);
}

#[test]
fn a_change_through_a_host_that_has_read_a_seed_holds_for_all() {
    let (known, mut log) = cut_off();
    let mut paused = returning(&known[0], &log).next_entry(&known[0]);
    paused.wanted.logbook.pause(&Caller::host("a"), None);
    log.push(sealed(&paused));
    assert_all_follow(&paused.wanted, &known, &log);
}

#[test]
fn a_change_that_crossed_a_seed_is_published_again() {
    let ([known, _], mut log) = cut_off();
    let changed = after(&known, Change::Deploy(digest(9)));
    log.push(sealed(&changed));
    log.push(sealed(&returning(&known, &log).missing_entry("orders", 0).unwrap()));
    assert_all_follow(&changed.wanted, &[known], &log);
}

#[test]
fn a_restart_after_a_race_to_seed_deletes_nothing_that_is_in_force() {
    let (winner, loser) = (first(), Entry { began_ms: 2, ..first() });
    let present = after(&winner, Change::Deploy(digest(1)));
    let mut control = Control::remembering(vec![present.clone()]);
    read(&mut control, &[sealed(&winner), sealed(&loser), sealed(&present)], 0);
    assert_eq!(control.confirmed("orders"), Some(&present));
    assert!(!control.leftovers(0, 0).contains(&present.name()));
}

#[test]
fn only_what_another_token_may_have_sealed_keeps_a_processor_from_starting() {
    let name = first().name();
    let junk =
        [("wanted/orders/x".to_owned(), sealed(&first()).1), (name.clone(), Some(b"x".into()))];
    assert!(!reader_of(&junk).has_unreadable("orders"));
    assert!(reader_of(&[(name, sealed(&first()).1)]).has_unreadable("orders"));
}

#[test]
fn one_whole_upload_of_each_named_handler_is_kept_under_the_present_key() {
    let deployed = after(&first(), Change::Deploy(digest(1)));
    let ([a0, a1], [b0, b1]) = (upload(1, "a", 0), upload(1, "b", 0));
    let mut log = [
        &upload(0, "old", 1)[..],
        &[a0, b0, b1, a1],
        &upload(2, "staged", 0),
        &[sealed(&deployed)],
    ]
    .concat();
    let uploads_of = |names: Vec<String>| {
        Vec::from_iter(
            names
                .iter()
                .filter_map(|it| Chunk::parse(it))
                .filter(|it| it.index == 0)
                .map(|it| it.upload),
        )
    };
    let control = reader_of(&log);
    assert_eq!(control.missing_handlers("orders", 0), [digest(0).to_string()]);
    assert_eq!(uploads_of(control.leftovers(0, 0)), ["a"]);
    assert_eq!(uploads_of(control.leftovers(0, 3_600_001)), ["a", "staged"]);

    log.extend(upload(0, "new", 0));
    log.push(sealed(&after(&deployed, Change::RollBack(None))));
    assert_eq!(uploads_of(reader_of(&log).leftovers(0, 0)), ["old", "a", "b"]);
}

#[test]
fn messages_of_the_first_format_open_whole() {
    let lines = include_str!("../../../../tests/fixtures/fleet-v1/control-topic.txt").lines();
    let message = |(name, value): (&str, &str)| (name.to_owned(), hex::decode(value).ok());
    let log = Vec::from_iter(lines.map(|line| message(line.split_once(' ').unwrap())));
    let mut control = Control::default();
    assert_eq!(read(&mut control, &log, 0), []);
    let remembered = include_str!("../../../../tests/fixtures/fleet-v1/remembered.json");
    let remembered: serde_json::Value = serde_json::from_str(remembered).unwrap();
    let entry = control.confirmed("main").unwrap();
    assert_eq!(serde_json::json!([entry]), remembered["entries"]);
    assert!(entry.wanted.logbook.pause.is_some() && entry.wanted.history.canary.is_some());
    assert!(control.has_handler(&digest(1).to_string()));
}
