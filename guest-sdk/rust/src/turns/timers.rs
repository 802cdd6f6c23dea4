//! Every sleep of the instance, on the host's one alarm.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::task::Waker;
use std::time::Instant;

use super::{NONE, host};

/// When it is due, and a number that tells it from others of that moment.
pub type Timer = (Instant, u64);

struct Timers {
    all: BTreeMap<Timer, Waker>,
    made: u64,
    /// What the host's alarm is set for.
    alarm: Option<Instant>,
}

thread_local! {
    static TIMERS: RefCell<Timers> = const { RefCell::new(Timers { all: BTreeMap::new(), made: 0, alarm: None }) };
}

pub fn add(due: Instant, waker: &Waker) -> Timer {
    TIMERS.with_borrow_mut(|timers| {
        timers.made += 1;
        timers.all.insert((due, timers.made), waker.clone());
        (due, timers.made)
    })
}

/// False if it has fired.
pub fn remove(timer: Timer) -> bool {
    TIMERS.with_borrow_mut(|Timers { all, .. }| {
        // Most have, and then lie before the first, which spares the search.
        all.first_key_value().is_some_and(|(first, _)| *first <= timer)
            && all.remove(&timer).is_some()
    })
}

pub fn fire() {
    let now = Instant::now();
    TIMERS.with_borrow_mut(|timers| timers.alarm = None);
    let pop_due = |timers: &mut Timers| {
        Some(timers.all.first_entry().filter(|first| first.key().0 <= now)?.remove())
    };
    while let Some(waker) = TIMERS.with_borrow_mut(pop_due) {
        waker.wake();
    }
}

pub fn set_alarm() {
    TIMERS.with_borrow_mut(|timers| {
        let first = timers.all.first_key_value().map(|((due, _), _)| *due);
        if std::mem::replace(&mut timers.alarm, first) != first {
            let micros = |due: Instant| (due - Instant::now()).as_micros() + 1;
            host::wake_after(
                first.map_or(NONE, |due| micros(due).min(u128::from(NONE - 1)) as u32),
            );
        }
    });
}
