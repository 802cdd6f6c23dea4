//! The bytes of a turn, as `docs/turns.md` lays them out.

mod events;
mod messages;

pub use self::events::{Events, Fault, Response};
pub use self::messages::{LogLine, Malformed, Message, Messages, Query, Request, read_statement};

// The kinds of extras.
const STATE: u32 = 1;
const TIMERS: u32 = 2;
const TIMER_CALL: u32 = 3;
const STATEMENT: u32 = 3;
/// As a length, it stands for a field that is absent.
const ABSENT: u32 = u32::MAX;
