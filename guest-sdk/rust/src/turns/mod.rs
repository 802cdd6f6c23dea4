//! The guest's side of `penstock:turns`.

mod events;
pub(crate) mod messages;
pub(crate) mod requests;
pub(crate) mod tasks;
pub(crate) mod timers;

use self::events::{Input, Reader, Start};
use self::messages::Outcomes;
use self::wit::penstock::turns::host;
use crate::Outcome;
use crate::export::{Call, OnTimer};
use crate::state::{Access, no_timer_function};

pub mod wit {
    wit_bindgen::generate!({ path: "../../wit/turns", world: "handler", pub_export_macro: true });
}

pub mod batch_wit {
    wit_bindgen::generate!({
        path: "../../wit/turns",
        world: "batch-handler",
        pub_export_macro: true,
        export_macro_name: "export_batch",
        with: { "penstock:turns/host@1.0.0": crate::turns::wit::penstock::turns::host, "penstock:turns/database@1.0.0": crate::turns::wit::penstock::turns::database },
    });
}

/// The end of a turn, no alarm, or the length of an absent field.
const NONE: u32 = u32::MAX;
const START: u32 = 1;
const ANSWER: u32 = 2;
const CANCEL: u32 = 3;
const ALARM: u32 = 4;
/// The error code of a request that was dropped with its task.
const DROPPED: u32 = 7;
// The kinds of extras.
const STATE: u32 = 1;
const TIMERS: u32 = 2;
const TIMER_CALL: u32 = 3;
const STATEMENT: u32 = 3;

pub fn turn<I: Input, O: Outcomes>(events: &[u8], handle: fn(I) -> Call<O>, on_timer: OnTimer) {
    let mut acked = 0;
    loop {
        let position = host::next(std::mem::take(&mut acked));
        if position == NONE {
            return timers::set_alarm();
        }
        let mut event = Reader::at(events, position);
        let [kind, task] = event.numbers();
        match kind {
            START => {
                let mut cells = Vec::new();
                tasks::set_entered(task);
                let ended = match (event.start((task, on_timer.is_some()), &mut cells), on_timer) {
                    (Start::Records(input), _) => begin(task, handle(input), cells),
                    (Start::Timer(timer), Some(on_timer)) => begin(task, on_timer(timer), cells),
                    (Start::Timer(_), None) => {
                        begin(task, Call::Ended(Outcome::from(no_timer_function())), cells)
                    }
                };
                if let Some(bare_ack) = ended {
                    acked = bare_ack;
                    continue;
                }
            }
            ANSWER => {
                // The host is cancelling the task. If it saw the error and panicked, its neighbours
                // would lose their instance.
                if requests::answered(event) == DROPPED {
                    tasks::cancel(task);
                }
            }
            CANCEL => tasks::cancel(task),
            ALARM => timers::fire(),
            _ => panic!("an event of the unknown kind {kind}"),
        }
        acked = tasks::run_woken(task);
    }
}

/// Returns what [`messages::end`] does, if the call has ended already.
fn begin<O: Outcomes>(task: u32, call: Call<O>, cells: Vec<(usize, Access)>) -> Option<u32> {
    match call {
        Call::Ended(outcomes) => Some(messages::end(task, outcomes, &cells)),
        Call::Async(call) => {
            tasks::start(task, Box::pin(async move { messages::end(task, call.await, &cells) }));
            None
        }
    }
}
