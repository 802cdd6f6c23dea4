//! What can be asked of one processor, below `/processors/{processor}`.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::{GroupReport, Move, PartitionOffsets, Reset, TopicReport};
use crate::deploys::{Deploy, Promote, Rollback, Switched};
use crate::held::{Affected, HeldPartition, Selection};
use crate::letters::{
    Counts, Letter, Place, Progress, Redrive, Replay, ReplayRequest, Summary, Window,
};
use crate::logbook::{Action, LogEntry, PauseRequest, Paused};
use crate::state::{CellQuery, CellReport};

/// A route with its input and its answer. The input is the query of a GET, or the JSON of a POST.
pub struct Operation<In, Out> {
    pub is_post: bool,
    pub path: &'static str,
    pub summary: &'static str,
    types: PhantomData<fn(In) -> Out>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// The one route whose input is no JSON, but a compiled handler. It answers with
/// [`Staged`](crate::deploys::Staged).
pub const UPLOAD_PATH: &str = "/versions";

/// These two are about no processor, and are right below [`BASE`](crate::BASE).
pub const FLEET_PATH: &str = "/fleet";
pub const TICKET_PATH: &str = "/tickets";

pub const DEPLOY: Operation<Deploy, Switched> =
    post("/deploy", "Switch to a version, or start a canary");
pub const PROMOTE: Operation<Promote, Switched> = post("/promote", "Give the canary every key");
pub const ROLLBACK: Operation<Rollback, Switched> =
    post("/rollback", "End the canary, or go back one version");

pub const PAUSE: Operation<PauseRequest, Paused> = post("/pause", "Start no further call");
pub const RESUME: Operation<Nothing, Paused> = post("/resume", "End a pause");
pub const BLOCKED: Operation<Nothing, Vec<HeldPartition>> =
    get("/blocked", "The records that hold partitions up");
pub const RETRY: Operation<Selection, Affected> = post("/blocked/retry", "Try held records now");
pub const DEAD_LETTER: Operation<Selection, Affected> =
    post("/blocked/dead-letter", "Dead-letter held records");
pub const SKIP: Operation<Selection, Affected> =
    post("/blocked/skip", "Finish held records, and keep no copy");

pub const ACTIONS: Operation<Nothing, Vec<Action>> =
    get("/actions", "Who did what: the last 100 actions, newest first");
pub const LOGS: Operation<Nothing, Vec<LogEntry>> =
    get("/logs", "The handler's last 200 log lines, oldest first");
pub const STATE: Operation<CellQuery, Vec<CellReport>> =
    get("/state", "A key's value and timers, in each partition that has any");

pub const OFFSETS: Operation<Nothing, Vec<PartitionOffsets>> =
    get("/offsets", "Commits, lag and sparse acks");
pub const RESET: Operation<Reset, Vec<Move>> =
    post("/offsets/reset", "Move the commits of a group with no members");
pub const GROUPS: Operation<Nothing, Vec<GroupReport>> = get("/groups", "Members and owners");
pub const TOPICS: Operation<Nothing, Vec<TopicReport>> =
    get("/topics", "The topics that it reads and writes");

pub const LETTERS: Operation<Window, Vec<Summary>> = get("/dlq", "List dead letters");
pub const COUNTS: Operation<Window, Counts> = get("/dlq/counts", "Count dead letters by reason");
pub const LETTER: Operation<Place, Letter> = get("/dlq/letter", "One dead letter, whole");
pub const REPLAY: Operation<ReplayRequest, Replay> =
    post("/dlq/replay", "Run a dead letter, and produce nothing");
pub const REDRIVE: Operation<Redrive, Progress> =
    post("/dlq/redrive", "Redrive up to 10,000 dead letters; repeat while some remain");

const fn get<In, Out>(path: &'static str, summary: &'static str) -> Operation<In, Out> {
    Operation { is_post: false, path, summary, types: PhantomData }
}

const fn post<In, Out>(path: &'static str, summary: &'static str) -> Operation<In, Out> {
    Operation { is_post: true, path, summary, types: PhantomData }
}
