//! The guest's side of `penstock:turns`.

mod events;
pub(crate) mod messages;
pub(crate) mod requests;
pub(crate) mod tasks;
pub(crate) mod timers;

use self::events::{Input, Reader};
use self::messages::Outcomes;
use self::wit::penstock::turns::host;
use crate::export::Call;

pub mod wit {
    wit_bindgen::generate!({ path: "../../wit/turns", world: "handler", pub_export_macro: true });
}

pub mod batch_wit {
    wit_bindgen::generate!({
        path: "../../wit/turns",
        world: "batch-handler",
        pub_export_macro: true,
        export_macro_name: "export_batch",
        with: { "penstock:turns/host@1.0.0": crate::turns::wit::penstock::turns::host },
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

pub fn turn<I: Input, O: Outcomes>(events: &[u8], handle: fn(I) -> Call<O>) {
    let mut acked = 0;
    loop {
        let position = host::next(std::mem::take(&mut acked));
        if position == NONE {
            return timers::set_alarm();
        }
        let mut event = Reader::at(events, position);
        let [kind, task] = event.numbers();
        match kind {
            START => match handle(I::read(event)) {
                Call::Ended(outcomes) => {
                    acked = messages::end(task, outcomes);
                    continue;
                }
                Call::Async(call) => {
                    tasks::start(task, Box::pin(async move { messages::end(task, call.await) }));
                }
            },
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
