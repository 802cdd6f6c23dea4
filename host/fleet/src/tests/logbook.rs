use std::thread::sleep;
use std::time::Duration;

use crate::{Caller, Logbook};

fn after(logbook: &Logbook, change: fn(&mut Logbook, &Caller)) -> Logbook {
    // Actions are told apart by their times.
    sleep(Duration::from_millis(2));
    let mut changed = logbook.clone();
    change(&mut changed, &Caller::host("a"));
    changed
}

fn paused(logbook: &Logbook) -> Logbook {
    after(logbook, |logbook, caller| logbook.pause(caller, None))
}

#[test]
fn a_pause_from_a_host_that_was_cut_off_holds_unless_a_resume_came_after_it() {
    let before = paused(&Logbook::default());
    let mut fleets = after(&before, Logbook::resume);
    // It has not heard of that resume.
    let own = paused(&before);
    assert!(!fleets.has_ended_pause_of(&own));
    fleets.take_pause_of(&own);
    assert!(fleets.pause.is_some());

    let mut resumed = after(&fleets, Logbook::resume);
    assert!(resumed.has_ended_pause_of(&own));
    resumed.take_pause_of(&own);
    assert_eq!(resumed.pause, None);
}

#[test]
fn only_a_resume_for_silent_hosts_ends_a_pause_that_the_fleet_has_yet_to_hear_of() {
    let own = paused(&Logbook::default());
    assert!(!after(&Logbook::default(), Logbook::resume).has_ended_pause_of(&own));
    assert!(after(&Logbook::default(), Logbook::resume_anyway).has_ended_pause_of(&own));
}
