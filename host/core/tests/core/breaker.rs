//! Telling an outage from bad records.

use penstock_core::*;

use crate::rig::*;
use crate::world::START;

fn with_breaker() -> Rig {
    let breaker = BreakerSettings {
        min_keys: 20,
        failure_share: 0.8,
        probe_interval: SECOND,
        ramp: 5 * SECOND,
        patience: 3600 * SECOND,
    };
    Rig::new(1, Flow { breaker: Some(breaker), ..Flow::default() })
}

#[test]
fn an_outage_makes_no_dead_letter_at_a_trickle_or_in_a_flood() {
    for per_tenth in [1, 10] {
        let mut rig = with_breaker();
        for step in 0..600 {
            rig.feed(0, (0..per_tenth).map(|n| (step * per_tenth + n) % 500));
            rig.run(millis(100), |_, _| (millis(1), retry()));
        }
        let late = rig.calls.iter().filter(|call| call.0 > START + 10 * SECOND).count();
        assert_near(late, 50.0, 0.03);
        let mut most = 0;
        rig.run(2 * SECOND, |_, in_flight| {
            most = most.max(in_flight);
            (millis(20), Verdict::Ack)
        });
        assert!((1..20).contains(&most), "{most}");
        rig.acks(5 * SECOND);
        let totals = rig.core.totals();
        assert_eq!(
            [totals.finished, totals.dead_letters, totals.breaker_openings],
            [600 * u64::from(per_tenth), 0, 1]
        );
    }
}

#[test]
fn poison_neither_opens_the_breaker_nor_keeps_it_open() {
    let poison = |call: &RunRecord, _| {
        (millis(1), if key(call).is_multiple_of(10) { retry() } else { Verdict::Ack })
    };
    let mut rig = with_breaker();
    rig.feed(0, 0..5000);
    rig.run(20 * SECOND, poison);
    rig.feed(0, [0, 10, 20, 0, 10, 20]);
    for _ in 0..300 {
        rig.feed(0, [1]);
        rig.run(millis(10), poison);
    }
    assert_eq!([rig.core.totals().dead_letters, rig.core.totals().breaker_openings], [506, 0]);

    for healthy in [1, 100] {
        let mut rig = with_breaker();
        rig.feed(0, (0..19).map(|n| n * 10).chain((0..healthy).map(|n| n * 10 + 1)));
        rig.run(30 * SECOND, |_, _| (millis(1), retry()));
        rig.run(60 * SECOND, poison);
        let totals = rig.core.totals();
        assert_eq!([totals.finished, totals.dead_letters], [19 + u64::from(healthy), 19]);
    }
}

#[test]
fn poison_ahead_of_every_other_record_holds_the_breaker_open_only_for_its_patience() {
    let mut rig = with_breaker();
    rig.feed(0, (0..20).chain(0..20));
    let sink = |call: &RunRecord, _| {
        (millis(1), if call.record.offset < 20 { retry() } else { Verdict::Ack })
    };
    rig.run(3590 * SECOND, sink);
    assert_eq!(rig.core.totals().finished, 0);
    rig.run(200 * SECOND, sink);
    assert_eq!([rig.core.totals().finished, rig.core.totals().dead_letters], [40, 20]);
}

fn dead_letters(rig: &Rig) -> u64 {
    rig.core.totals().dead_letters
}

#[test]
fn an_outage_on_a_topic_with_few_keys_makes_no_dead_letter() {
    for keys in [1, 2, 5] {
        let mut rig = with_breaker();
        rig.feed(0, (0..1000).map(|n| n % keys));
        let sink = |call: &RunRecord, _| {
            (millis(1), if call.record.offset < 100 { Verdict::Ack } else { retry() })
        };
        rig.run(1800 * SECOND, sink);
        assert_eq!(rig.core.totals().breaker_openings, u64::from(keys > 1));
        rig.acks(30 * SECOND);
        assert_eq!([rig.core.totals().finished, dead_letters(&rig)], [1000, 0], "{keys} keys");
    }
}

#[test]
fn one_bad_record_is_given_up_on_wherever_it_lies_among_good_ones() {
    for (bad, takes) in [(0, 1), (25, 1), (49, 1), (25, 5000)] {
        let mut rig = with_breaker();
        rig.feed(0, 0..50);
        rig.run(16 * SECOND, |call, _| match key(call) == bad {
            true => (millis(takes), retry()),
            false => (millis(1), Verdict::Ack),
        });
        assert_eq!([rig.core.totals().finished, dead_letters(&rig)], [50, 1], "{bad}");
    }
}

#[test]
fn with_no_other_key_to_try_a_record_waits_for_patience_or_the_next_ack() {
    for next_comes in [false, true] {
        let mut rig = with_breaker();
        let sink =
            |call: &RunRecord, _| (millis(1), if key(call) == 7 { retry() } else { Verdict::Ack });
        rig.feed(0, [1]);
        rig.run(millis(100), sink);
        rig.feed(0, [7]);
        rig.run(3000 * SECOND, sink);
        let left = rig.core.holdups(rig.epochs[0]).next().unwrap().patience.unwrap();
        assert_eq!((left.as_secs(), dead_letters(&rig)), (600, 0));
        rig.feed(0, next_comes.then_some(2));
        rig.run(if next_comes { SECOND } else { 601 * SECOND }, sink);
        assert_eq!(dead_letters(&rig), 1);
    }
}

#[test]
fn an_outage_longer_than_patience_makes_no_dead_letter_while_further_keys_fail() {
    let mut rig = with_breaker();
    for key in 0..30 {
        rig.feed(0, [key]);
        rig.run(600 * SECOND, |_, _| (millis(1), retry()));
    }
    assert_eq!(dead_letters(&rig), 0);
}
