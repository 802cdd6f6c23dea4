//! What can be asked of one processor, below `/processors/{processor}`.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::{GroupReport, Move, PartitionOffsets, Reset, TopicReport};
use crate::deploys::{Deploy, Deployment, Promote, Rollback};
use crate::held::{Affected, HeldPartition, Paused, Selection};
use crate::letters::{Letter, Place, Progress, Redrive, Replay, ReplayRequest, Summary, Window};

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

pub const DEPLOY: Operation<Deploy, Deployment> =
    post("/deploy", "Switch to a version, or start a canary");
pub const PROMOTE: Operation<Promote, Deployment> = post("/promote", "Give the canary every key");
pub const ROLLBACK: Operation<Rollback, Deployment> =
    post("/rollback", "End the canary, or go back one version");

pub const PAUSE: Operation<Nothing, Paused> = post("/pause", "Start no further call");
pub const RESUME: Operation<Nothing, Paused> = post("/resume", "End a pause");
pub const BLOCKED: Operation<Nothing, Vec<HeldPartition>> =
    get("/blocked", "The records that hold partitions up");
pub const RETRY: Operation<Selection, Affected> = post("/blocked/retry", "Try held records now");
pub const DEAD_LETTER: Operation<Selection, Affected> =
    post("/blocked/dead-letter", "Dead-letter held records");
pub const SKIP: Operation<Selection, Affected> =
    post("/blocked/skip", "Finish held records, and keep no copy");

pub const OFFSETS: Operation<Nothing, Vec<PartitionOffsets>> =
    get("/offsets", "Commits, lag and sparse acks");
pub const RESET: Operation<Reset, Vec<Move>> =
    post("/offsets/reset", "Move the commits of a group with no members");
pub const GROUPS: Operation<Nothing, Vec<GroupReport>> = get("/groups", "Members and owners");
pub const TOPICS: Operation<Nothing, Vec<TopicReport>> =
    get("/topics", "The topics that it reads and writes");

pub const LETTERS: Operation<Window, Vec<Summary>> = get("/dlq", "List dead letters");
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
