//! Delivery as a pure state machine: no I/O, no clock, no threads.
//!
//! [`Processor`] is the entry point, and its documentation states the calling protocol.

mod agenda;
mod budget;
mod canary;
mod cell;
mod changelog;
pub mod checkpoint;
mod cut;
mod dead_letter;
mod event;
mod execution;
mod flow;
mod histogram;
mod ids;
mod keys;
mod letter_id;
mod log_history;
mod membership;
pub mod metrics;
mod options;
mod origin;
mod outbox;
mod outcome;
mod ownership;
mod pacer;
mod processor;
mod receipt;
mod record;
mod run;
mod settings;
mod source;
mod start;
mod start_note;
mod state;
mod statement;
mod status;
mod store;
pub mod text;
mod time;
mod topic_starts;
mod totals;
pub mod turn;
mod write;

pub use canary::{CanaryId, Score};
pub use cell::{CallState, Cell, Changes, Contents, Key, KeyTimer, TimerCall, UnreadableCell};
pub use changelog::{ChangelogFacts, ChangelogMark, Restore, StateFault, StoreMark};
pub use cut::{Cut, CutPart, CutResult, Forecast, Outlook};
pub use dead_letter::DeadLetter;
pub use event::{
    Commit, CommitError, Epoch, Event, Fate, Notice, Produce, ProduceError, Question, Release,
    Repeat, SendId,
};
pub use execution::{
    CallFault, Crash, Execution, Sharing, TaskId, TaskLimits, Tasks, UnknownTask, Version, Work,
};
pub use flow::{
    Blocklist, BreakerSettings, BreakerState, Flow, FlowStatus, HotKey, Quota, Shaping, Tier,
};
pub use histogram::Histogram;
pub use keys::Remedy;
pub use letter_id::{LetterEnd, LetterId};
pub use log_history::{LogHistory, Term};
pub use membership::{Change, Membership};
pub use options::{Delivery, OnFailure, OnOutOfRange, Options, Ordering, StateOptions};
pub use outcome::{Failure, FailureKind, Header, Outcome, Output, Verdict};
pub use pacer::{Pacer, Pacers};
pub use processor::{Processor, TopicList};
pub use record::{HeaderRef, Origin, Record, Topic, TopicId, TopicPartition};
pub use run::{CallResult, Company, Pace, Readiness, Report, Run, RunRecord, Ticket, Wait};
pub use settings::{Backoff, Batch, HandlerDigest, LeaseTerms, Settings};
pub use start::{
    Committed, Facts, LogRange, OutOfRange, Position, Start, StartPolicy, StartWarning,
};
pub use start_note::StartNote;
pub use state::State;
pub use statement::Statement;
pub use status::{Holdup, PartitionStatus, Waiting};
pub use store::{StoreAnswer, StoreRequest, WakePlace};
pub use time::Time;
pub use topic_starts::{InputTopic, Inputs, TopicStarts, entry_digest};
pub use totals::Totals;
pub use write::{Fenced, Tidy, Write, WriteFault, WriteId, WritePart, WriteRecord, WriteResult};
