//! Where a new owner begins.

use penstock_core::checkpoint::{Checkpoint, Unfinished};
use penstock_core::*;

const ID: TopicId = TopicId(1, 1);
const LOG: LogRange = LogRange { start: 10, end: 100 };
const LATEST: StartPolicy = StartPolicy {
    start_from: Position::Latest,
    out_of_range: Some(Position::Earliest),
    pixy_acks: false,
};

fn commit(topic_id: TopicId, unfinished: &[i64], high_water: i64) -> Committed {
    let (base, unfinished) =
        (unfinished[0], unfinished.iter().copied().map(Unfinished::untried).collect());
    let checkpoint = Checkpoint { base, topic_id, high_water, unfinished, ..Checkpoint::default() };
    Committed { offset: base, metadata: checkpoint.encode(4096).into() }
}

#[test]
fn latest_skips_history_but_not_a_partition_that_was_added_later() {
    let base = |partition| LATEST.resolve((ID, partition), 6, LOG, None).unwrap().checkpoint.base;
    assert_eq!((base(5), base(6)), (100, 10));
}

#[test]
fn acks_survive_a_reset_that_retention_caused() {
    let start = LATEST.resolve((ID, 0), 6, LOG, Some(&commit(ID, &[3, 20], 50))).unwrap();
    assert_eq!(start.warnings, [StartWarning::Reset(OutOfRange { offset: 3, log: LOG }, 10)]);
    let unfinished: Vec<i64> =
        (10..52).filter(|&offset| !start.checkpoint.is_finished(offset)).collect();
    assert_eq!(unfinished, [20, 50, 51]);
}

#[test]
fn nothing_of_an_earlier_topic_applies() {
    let start = LATEST.resolve((ID, 0), 6, LOG, Some(&commit(TopicId(2, 2), &[20], 50))).unwrap();
    assert_eq!((start.checkpoint.base, start.checkpoint.high_water), (10, 10));
    assert_eq!(start.warnings, [StartWarning::Recreated]);
}

#[test]
fn stop_refuses_an_offset_outside_the_log() {
    let stop = StartPolicy { out_of_range: None, ..LATEST };
    let refused = stop.resolve((ID, 0), 6, LOG, Some(&commit(ID, &[200], 201)));
    assert_eq!(refused.unwrap_err(), OutOfRange { offset: 200, log: LOG });
}
