//! What a release stored must open in every later one, so these fixtures never change.

use std::fmt::Write;
use std::time::Duration;

use base64::prelude::*;
use penstock_core::checkpoint::{Checkpoint, Unfinished};
use penstock_core::*;

fn file(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn commit_metadata_of_the_first_format_opens_whole() {
    let expected = Checkpoint {
        base: 1000,
        topic_id: TopicId(0x0102_0304_0506_0708, 0x090a_0b0c_0d0e_0f10),
        first_partitions: Some(6),
        high_water: 2000,
        unfinished: vec![
            Unfinished {
                failed_attempts: 3,
                due_secs: Some(1_800_000_000),
                ..Unfinished::untried(1000)
            },
            Unfinished::untried(1001),
            Unfinished { failed_attempts: 1, rejected: true, ..Unfinished::untried(1500) },
        ],
        handler: [0xaa, 0xbb, 0xcc, 0xdd],
        history: None,
        topic_entries: None,
        changelog: None,
    };
    assert_eq!(
        Checkpoint::decode(file("tests/fixtures/commit-metadata-v1.txt").trim().as_bytes()),
        Ok(expected)
    );
}

#[test]
fn commit_metadata_with_a_history_entries_and_padding_opens_whole() {
    let stored = file("tests/fixtures/commit-metadata-v1-history.txt");
    let found = Checkpoint::decode(stored.trim().as_bytes()).unwrap();
    let terms = [(3, 900), (5, 990)]
        .map(|(leader_epoch, first_offset)| Term { leader_epoch, first_offset });
    let history = LogHistory {
        terms: terms.into(),
        newest_ms: 1_700_000_000_000,
        records_end: 1000,
        end: 1002,
    };
    assert_eq!((found.base, found.history), (1000, Some(history)));
    assert_eq!(found.topic_entries, Some(vec![2, 0x1234_567b]));
}

#[test]
fn a_dead_letter_has_every_header_of_the_first_format() {
    let long = Duration::from_secs(60);
    let settings = Settings {
        options: Options {
            ordering: Ordering::Key,
            max_attempts: 1,
            commit_interval: long,
            drain_timeout: long,
            ..Options::default()
        },
        group: "billing".to_owned(),
        handler: HandlerDigest([0xab; 32]),
        batch: None,
        concurrency: 1,
        workers: 1,
        buffer_bytes: 1 << 20,
        backoff: Backoff { initial: long, max: long },
        on_failure: OnFailure::DeadLetter { topic: "orders.dlq".to_owned() },
        dead_letter_topic: Some("orders.dlq".to_owned()),
        lease: LeaseTerms { per_commit: None, refresh: long, ..LeaseTerms::default() },
        flow: Flow::default(),
        state: None,
        writers: 0,
    };
    let mut core = Processor::new(settings, Time::ZERO, 0);
    let epoch = crate::rig::open(&mut core, "orders", 3, Checkpoint::default());
    core.poll_commit().unwrap();
    core.handle_committed(&[Ok(())]);
    core.handle_records(
        epoch,
        [Record::new(42, Some(1_700_000_000_000), None, None, &[(b"own", Some(b"kept"))])],
    );
    let ticket = core.poll_run().unwrap().records[0].ticket;
    let outcome = Outcome::failed(FailureKind::CpuTimeout, "too slow".to_owned());
    core.handle_report(Report {
        epoch,
        results: vec![(ticket, CallResult::Decided(outcome))],
        pace: Pace::Fast,
        score: None,
    });

    let mut headers = String::new();
    for Header { name, value } in &core.poll_produce().unwrap().output.headers {
        writeln!(headers, "{}: {}", name.escape_ascii(), value.as_ref().unwrap().escape_ascii())
            .unwrap();
    }
    assert_eq!(headers, file("tests/fixtures/dead-letter-v1.txt"));
}

#[test]
fn the_manual_lists_the_legal_transitions() {
    let manual = file("docs/rebalancing.md");
    for state in State::ALL {
        let names: Vec<String> =
            state.successors().iter().map(|next| format!("`{}`", next.name())).collect();
        let row = format!(
            "| `{}` | {} |",
            state.name(),
            if names.is_empty() { "none".to_owned() } else { names.join(", ") }
        );
        assert!(manual.contains(&row), "no row {row}");
    }
}

#[test]
fn a_start_note_of_the_first_format_opens_whole() {
    let text = include_str!("../../../../tests/fixtures/start-note-v1.txt");
    let note = StartNote { entries: Some(vec![2, 7]), topics_with_commits: vec![0xabcd_0123] };
    assert_eq!(StartNote::decode(text.as_bytes()), note);
    assert_eq!(note.encode(), text.trim());
}

#[test]
fn commit_metadata_with_kept_attempts_and_a_changelog_opens_whole() {
    let stored = file("tests/fixtures/commit-metadata-v1-state.txt");
    let found = Checkpoint::decode(stored.trim().as_bytes()).unwrap();
    let kept = Unfinished { failed_attempts: 2, kept: true, ..Unfinished::untried(103) };
    assert_eq!(
        (&*found.unfinished, found.handler),
        (&[Unfinished::untried(100), kept][..], [0xaa, 0xbb, 0xcc, 0xdd])
    );
    assert_eq!(
        found.changelog,
        Some(ChangelogMark { topic_id: TopicId(0, 9), start: 20, end: 5000, partitions: 6 })
    );
    assert_eq!(Checkpoint::decode(found.encode_whole().as_bytes()), Ok(found));
}

#[test]
fn a_cell_and_its_timers_headers_have_the_first_format() {
    let stored = BASE64_STANDARD.decode(file("tests/fixtures/cell-v1.txt").trim()).unwrap();
    let idle = KeyTimer {
        name: "idle",
        at_ms: 1_700_000_060_000,
        number: 7,
        failed_attempts: 2,
        retry_secs: Some(1_700_000_100),
        rejected_by: None,
    };
    let blocked = KeyTimer {
        name: "é",
        at_ms: 1_700_000_090_000,
        number: 8,
        failed_attempts: 1,
        retry_secs: None,
        rejected_by: Some([0xaa, 0xbb, 0xcc, 0xdd]),
    };
    let contents = Contents {
        written_ms: 1_700_000_000_000,
        value: Some(br#"{"cents":5}"#),
        timers: vec![idle, blocked],
    };
    assert_eq!(Cell::from_stored(Some(&stored)).unwrap().contents(), contents);
    assert_eq!(Cell::from(contents).stored(), Some(&*stored));
    assert!(Cell::from_stored(Some(&[&[2], &stored[1..]].concat())).is_err());

    let call = TimerCall::record(-1, b"k", &idle, "g");
    let lines = call.headers().map(|(name, value)| [name, b": ", value.unwrap(), b"\n"].concat());
    assert_eq!(
        Vec::from_iter(lines).concat(),
        file("tests/fixtures/timer-headers-v1.txt").as_bytes()
    );
}
