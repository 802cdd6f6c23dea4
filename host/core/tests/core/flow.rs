//! How much each policy lets through, on a virtual clock. The simulator checks that none loses a record.

use std::sync::Arc;
use std::time::Duration;

use penstock_core::checkpoint::{Checkpoint, Unfinished};
use penstock_core::*;

use crate::rig::*;

#[test]
fn a_rate_limit_is_shared_evenly_and_a_change_causes_no_burst() {
    let mut rig = Rig::new(3, Flow { rate_limit: Some(100.0), ..Flow::default() });
    rig.acks(60 * SECOND);
    rig.feed(0, 0..9000);
    rig.feed(1, 0..3000);
    rig.feed(2, 0..10);
    let epochs = rig.epochs.clone();
    let calls = rig.acks(10 * SECOND);
    let shares =
        [0, 1, 2].map(|partition| calls.iter().filter(|call| call.1 == epochs[partition]).count());
    assert!(shares[0].abs_diff(shares[1]) <= 1 && shares[2] == 10, "{shares:?}");
    assert_near(calls.len(), 1000.0, 0.01);
    rig.reload(|settings| settings.flow.rate_limit = Some(2000.0));
    assert_near(rig.acks(millis(100)).len(), 200.0, 0.1);
    rig.reload(|settings| {
        settings.flow = Flow { partition_rate_limit: Some(10.0), ..Flow::default() }
    });
    assert_near(rig.acks(10 * SECOND).len(), 200.0, 0.02);
}

#[test]
fn a_backlog_of_random_keys_fills_the_slots_until_its_end() {
    let mut rig = Rig::new(1, Flow::default());
    rig.reload(|settings| settings.concurrency = 125);
    let mut rng = fastrand::Rng::with_seed(1);
    rig.feed(0, (0..5000).map(|_| rng.u32(..1250)));
    // That is 40 calls for each slot, with two to spare.
    assert_eq!(rig.run(millis(420), |_, _| (millis(10), Verdict::Ack)).len(), 5000);
}

#[test]
fn keys_with_long_backlogs_leave_most_calls_to_the_others() {
    let mut rig = Rig::new(1, Flow::default());
    rig.reload(|settings| settings.concurrency = 1);
    rig.feed(0, (0..4000).map(|n| n % 10).chain(10..1000));
    let calls = rig.run(millis(900), |_, _| (millis(1), Verdict::Ack));
    let long = calls.iter().filter(|call| key(&call.2) < 10).count();
    assert_near(long, 900.0 / 4.0, 0.05);
}

#[test]
fn keys_that_fill_whole_runs_get_none_ahead_of_their_turn() {
    let mut rig = Rig::new(1, Flow::default());
    rig.feed(0, (0..8000).map(|n| n % 10).chain(10..1010));
    let mut order = Vec::new();
    while let Some(calls) = rig.run_at_once(Pace::Fast, |_| acked()) {
        order.extend(calls.iter().map(key));
    }
    let last_short = order.iter().rposition(|&key| key >= 10).unwrap();
    // At most one run of each long key goes before it.
    assert!(last_short < 1000 + 10 * 256, "{last_short}");
}

#[test]
fn a_record_that_needs_a_run_of_its_own_keeps_its_place_in_line() {
    let mut rig = Rig::new(1, Flow::default());
    rig.feed(0, 0..1000);
    let mut order = Vec::new();
    let result = |call: &RunRecord| match (key(call), call.company) {
        (499, Company::Newcomers) => CallResult::Disturbed,
        _ => acked(),
    };
    while let Some(calls) = rig.run_at_once(Pace::Fast, result) {
        order.extend(calls.iter().map(key));
        if (500..1000).contains(&order.len()) {
            rig.feed(0, (0..1000).map(|n| 1000 * order.len() as u32 + n));
        }
    }
    assert_eq!((order[499], order[1000]), (499, 499));
}

#[test]
fn a_record_that_got_no_instance_goes_first_and_joins_new_records_if_it_may() {
    let failure = || Failure::new(FailureKind::MemoryLimit, String::new());
    for (loss, refused, then) in [
        (CallResult::Disturbed, Company::Repeats, Company::Newcomers),
        (CallResult::Inconclusive(failure()), Company::Nobody, Company::Nobody),
    ] {
        let mut rig = Rig::new(1, Flow::default());
        rig.feed(0, [0]);
        rig.run_at_once(Pace::Waited, |_| loss.clone());
        let calls = rig.run_at_once(Pace::Waited, |_| CallResult::NoMemory).unwrap();
        assert_eq!(calls[0].company, refused);
        rig.feed(0, 1..1000);
        let calls = rig.acks(millis(30));
        let (_, _, again) = calls.iter().find(|call| key(&call.2) == 0).expect("a call");
        assert_eq!((again.company, again.attempt), (then, 1));
    }
}

#[test]
fn a_long_call_that_just_fits_in_guest_memory_is_left_alone_until_it_returns() {
    let mut rig = Rig::new(1, Flow::default());
    rig.acks(SECOND);
    rig.feed(0, 0..100);
    let Run { epoch, records, .. } = rig.core.poll_run().expect("the long call");
    rig.run_at_once(Pace::Waited, |_| CallResult::NoMemory).expect("a second call");
    assert_eq!(rig.acks(20 * SECOND).len(), 0);
    let results = vec![(records[0].ticket, acked())];
    rig.core.handle_report(Report { epoch, results, pace: Pace::Waited, score: None });
    assert_eq!(rig.acks(SECOND).len(), 99);
}

#[test]
fn a_full_guest_memory_is_told_once_a_minute() {
    let mut rig = Rig::new(1, Flow::default());
    let told = [0, 1, 2, 3].map(|key| {
        rig.feed(0, [key]);
        rig.run_at_once(Pace::Waited, |_| CallResult::NoMemory).expect("a call");
        let told =
            std::iter::from_fn(|| rig.core.poll_event()).any(|event| event == Event::NoMemory);
        rig.acks(25 * SECOND);
        told
    });
    assert_eq!(told, [true, false, false, true]);
}

#[test]
fn batches_keep_their_size_under_a_rate_limit() {
    let mut rig = Rig::new(1, Flow { rate_limit: Some(200.0), ..Flow::default() });
    rig.reload(|settings| settings.batch = Some(Batch::default()));
    rig.feed(0, 0..9000);
    let calls = rig.acks(20 * SECOND);
    assert!(calls.chunk_by(|a, b| a.0 == b.0).all(|batch| batch.len() == 100));
    assert_near(calls.len(), 4000.0, 0.03);
}

#[test]
fn a_hot_key_is_held_to_its_quota_among_many_more_keys_than_the_table_holds() {
    for shaping in [None, Some(Shaping { topic: "shaping".to_owned(), rate: 1.0 })] {
        let diverts = shaping.is_some();
        let mut rig = Rig::new(
            1,
            Flow { quota: Some(Quota { rate: 10.0, burst: 10, shaping }), ..Flow::default() },
        );
        for step in 0..100 {
            rig.feed(0, (1..=2000).map(|n| step * 2000 + n).chain([0; 90]));
            rig.acks(millis(100));
        }
        let hot = rig.calls.iter().filter(|call| key(&call.2) == 0).count();
        assert_near(hot, 110.0, 0.02);
        assert_eq!(
            (rig.calls.len() - hot, rig.sent.len()),
            (200_000, if diverts { 9000 - hot } else { 0 })
        );
        assert_eq!(rig.core.flow_status().hottest[0].key, [0; 4]);
    }
}

#[test]
fn replaced_records_finish_only_with_the_newest() {
    let mut rig = Rig::new(1, Flow { compaction: Some(SECOND), ..Flow::default() });
    rig.feed(0, [1, 2, 1]);
    assert!(rig.acks(millis(900)).is_empty());
    rig.feed(0, [1]);
    let calls = rig.run(SECOND, |call, _| (SECOND * key(call) * 2, Verdict::Ack));
    assert_eq!(
        calls.iter().map(|call| call.2.record.offset).collect::<std::collections::BTreeSet<_>>(),
        [1, 3].into()
    );
    assert_eq!(rig.core.totals().finished, 0);
    rig.acks(2 * SECOND);
    assert_eq!([rig.core.totals().finished, rig.core.totals().compacted], [3, 2]);
}

#[test]
fn compaction_never_replaces_a_record_with_one_of_another_key() {
    let flow = Flow { compaction: Some(SECOND), ..Flow::default() };
    let mut rig = Rig::with(1, flow, Ordering::Partition);
    rig.feed(0, [1, 2, 3]);
    assert_eq!(rig.acks(2 * SECOND).len(), 3);
}

#[test]
fn shaping_keeps_a_partition_flowing_when_the_handler_is_slower_than_the_quota() {
    let shaping = Some(Shaping { topic: "shaping".to_owned(), rate: 1.0 });
    let quota = Some(Quota { rate: 10.0, burst: 10, shaping });
    let mut rig = Rig::new(1, Flow { quota, ..Flow::default() });
    for step in 1..=600 {
        rig.feed(0, [0; 100].into_iter().chain([step]));
        rig.run(millis(100), |_, _| (millis(200), Verdict::Ack));
    }
    assert_eq!(rig.calls.iter().filter(|call| key(&call.2) != 0).count(), 600);
}

#[test]
fn a_call_that_outlives_its_handler_gives_no_record_up() {
    for verdict in [reject(), retry()] {
        let mut rig = Rig::new(1, Flow::default());
        rig.reload(|settings| settings.options.max_attempts = 1);
        rig.feed(0, [7]);
        rig.run(millis(100), |_, _| (SECOND, verdict.clone()));
        rig.reload(|settings| settings.handler = HandlerDigest([1; 32]));
        assert_eq!(rig.acks(2 * SECOND)[0].2.attempt, 1);
        assert_eq!([rig.core.totals().finished, rig.core.totals().dead_letters], [1, 0]);
    }
}

#[test]
fn listing_a_key_frees_a_record_that_an_earlier_owner_blocked() {
    let list =
        Blocklist { keys: Arc::new([7u32.to_be_bytes().to_vec()].into()), fate: OnFailure::Skip };
    let mut rig = Rig::new(0, Flow { blocklist: Some(list), ..Flow::default() });
    rig.reload(|settings| settings.on_failure = OnFailure::Block);
    let checkpoint = Checkpoint {
        high_water: 1,
        unfinished: vec![Unfinished { rejected: true, ..Unfinished::untried(0) }],
        ..Checkpoint::default()
    };
    rig.epochs.push(open(&mut rig.core, "in", 0, checkpoint));
    rig.feed(0, [7]);
    assert!(rig.acks(SECOND).is_empty());
    assert_eq!(rig.core.totals().finished, 1);
}

#[test]
fn listing_a_key_frees_its_blocked_record() {
    let mut rig = Rig::new(1, Flow::default());
    rig.reload(|settings| settings.on_failure = OnFailure::Block);
    rig.feed(0, [7, 7]);
    rig.run(SECOND, |_, _| (millis(1), reject()));
    let list =
        Blocklist { keys: Arc::new([7u32.to_be_bytes().to_vec()].into()), fate: OnFailure::Skip };
    rig.reload(|settings| settings.flow.blocklist = Some(list));
    assert!(rig.acks(SECOND).is_empty());
    assert_eq!([rig.core.totals().finished, rig.core.totals().blocked_keys], [2, 2]);
}

#[test]
fn a_retry_goes_to_the_tier_of_its_delay_with_every_header_of_the_first_format() {
    let tier = |seconds: u32| Tier { delay: seconds * SECOND, topic: format!("retry.{seconds}") };
    let mut rig = Rig::new(1, Flow { retry_tiers: vec![tier(60), tier(600)], ..Flow::default() });
    rig.feed(0, [59, 60, 599, 7200]);
    let failure = || Failure::new(FailureKind::Retry, String::new());
    rig.run(SECOND, |call, _| {
        (
            millis(1),
            Verdict::Retry {
                failure: failure(),
                after: Some(key(call) * SECOND),
                throttled: false,
            },
        )
    });
    assert_eq!(
        rig.sent.iter().map(|copy| &*copy.topic).collect::<Vec<_>>(),
        ["retry.60", "retry.60", "retry.600"]
    );

    let fixture = include_str!("../../../../tests/fixtures/origin-headers-v1.txt");
    let stored: Vec<HeaderRef<'_>> = fixture
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())))
        .collect();
    let written: Vec<HeaderRef<'_>> =
        rig.sent[0].headers.iter().map(|header| (&*header.name, header.value.as_deref())).collect();
    assert_eq!(written, stored);
    let read = Record::new(0, None, None, None, &stored).unwrapped();
    let origin = read.origin.as_deref().unwrap();
    assert_eq!(
        (read.headers().count(), origin.offset, origin.failed_attempts, origin.due_ms),
        (0, 1, 1, Some(1_000_060_001))
    );
}

/// For each of three capacities: the share that `auto` uses, its retries for each ack, and its last
/// limit in tenths of the capacity.
fn follow_capacity(sink: impl Fn(usize, usize) -> (Duration, Verdict)) -> Vec<(f64, f64, usize)> {
    // One stays idle, so the slots that are kept for it are never used.
    let mut rig = Rig::new(4, Flow { min_concurrency: Some(4), ..Flow::default() });
    rig.reload(|settings| settings.options.max_attempts = 0);
    let mut next = 0;
    let phase = |capacity: usize| {
        let before = rig.core.totals();
        for _ in 0..100 {
            for partition in 0..3 {
                let status = rig.core.status().find(|status| status.epoch == rig.epochs[partition]);
                let room = 2000 - status.unwrap().unfinished as u32;
                rig.feed(partition, next..next + room);
                next += room;
            }
            rig.run(millis(100), |_, in_flight| sink(in_flight, capacity));
        }
        let after = rig.core.totals();
        let acks = (after.acks - before.acks) as f64;
        (
            acks / (capacity * 500) as f64,
            (after.retries - before.retries) as f64 / acks,
            rig.core.flow_status().concurrency * 10 / capacity,
        )
    };
    [40, 160, 20].map(phase).into()
}

#[test]
fn auto_follows_a_sink_that_queues_and_one_that_refuses() {
    let noise = || millis(20).mul_f64(0.8 + 0.4 * fastrand::f64());
    fastrand::seed(1);
    let queueing = follow_capacity(|in_flight, capacity| {
        (noise().mul_f64((in_flight as f64 / capacity as f64).max(1.0)), Verdict::Ack)
    });
    assert!(queueing.iter().all(|&(used, _, tenths)| used > 0.85 && tenths <= 20), "{queueing:?}");
    let refusing = follow_capacity(|in_flight, capacity| {
        if in_flight < capacity { (noise(), Verdict::Ack) } else { (millis(1), retry()) }
    });
    assert!(
        refusing.iter().all(|&(used, retries, _)| used > 0.8 && retries < 0.15),
        "{refusing:?}"
    );
    let flaky = follow_capacity(|in_flight, capacity| {
        (
            noise().mul_f64((in_flight as f64 / capacity as f64).max(1.0)),
            if fastrand::u8(..10) == 0 { retry() } else { Verdict::Ack },
        )
    });
    assert!(flaky.iter().all(|&(used, ..)| used > 0.7), "{flaky:?}");
}
