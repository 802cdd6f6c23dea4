//! What an operator is told of a record that has not finished.

use penstock_core::checkpoint::Checkpoint;
use penstock_core::*;

use crate::rig::{Rig, millis, open};

fn oldest(rig: &Rig) -> (Waiting, Option<String>) {
    let oldest = rig.core.status().next().unwrap().oldest.unwrap();
    (oldest.waiting, oldest.error)
}

/// `dev` stops at an error of the database, so a handler's must not pass for one.
#[test]
fn a_record_that_is_being_written_shows_only_the_errors_of_the_database() {
    let mut rig = Rig::new(0, Flow::default());
    rig.core = Processor::new(Settings { writers: 1, ..rig.settings.clone() }, rig.now, 1);
    rig.epochs.push(open(&mut rig.core, "in", 0, Checkpoint::default()));
    rig.feed(0, [7]);
    let failure = Failure::new(FailureKind::Reject, "no such row".to_owned());
    rig.run(millis(5), |_, _| (millis(1), Verdict::Reject(failure.clone())));
    let write = rig.core.poll_write(&mut |_, _| Outlook::Clear).unwrap();
    assert_eq!(oldest(&rig), (Waiting::Database, None));

    rig.core.handle_written(write.id, WriteResult::Interrupted("reset".to_owned()));
    assert_eq!(oldest(&rig), (Waiting::Database, Some("reset".to_owned())));
}
