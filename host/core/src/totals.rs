//! What a processor counts. The admin API serves this as it is, so names and comments are public.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{FailureKind, Release};

/// Since the host started.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(!default)]
pub struct Totals {
    pub acks: u64,
    pub retries: u64,
    pub rejects: u64,
    /// Failed attempts by kind.
    pub failures: BTreeMap<Cow<'static, str>, u64>,
    pub finished: u64,
    pub dead_letters: u64,
    pub skipped: u64,
    pub outputs: u64,
    pub produce_errors: u64,
    pub commits: u64,
    pub commit_errors: u64,
    /// Transactions that were committed.
    pub transactions: u64,
    /// Transactions that were aborted. What they held is written again, with no new call.
    pub aborts: u64,
    /// Transactions whose result never came, so that their partitions were opened anew.
    pub unknown_commits: u64,
    /// Times that the group gave or took partitions.
    pub rebalances: u64,
    pub assignments: u64,
    /// Ended ownerships by how they ended.
    pub releases: BTreeMap<Cow<'static, str>, u64>,
    pub lease_expiries: u64,
    pub offset_resets: u64,
    /// Times that a partition's log was found cut back.
    pub log_truncations: u64,
    /// Times that work had to wait for a rate limit.
    pub rate_waits: u64,
    /// Times that a record had to wait for a schema.
    pub schema_waits: u64,
    /// Times that a record had to wait for the database, or for the topic of an output before its write.
    pub database_waits: u64,
    /// Records whose statements were committed.
    pub records_written: u64,
    /// Records that were slowed or diverted for their key's quota.
    pub over_quota: u64,
    pub blocked_keys: u64,
    /// Records that finished with a newer one of their key.
    pub compacted: u64,
    /// Records that finished as a copy in a retry or shaping topic.
    pub moved: u64,
    pub breaker_openings: u64,
    /// Changes of state that went to a changelog.
    pub cells_written: u64,
    /// Keys whose state was deleted by `ttl`.
    pub cells_expired: u64,
    /// Timers whose calls were acked and committed.
    pub timers_fired: u64,
}

impl Totals {
    pub(crate) fn count_failure(&mut self, kind: FailureKind) {
        *self.failures.entry(kind.name().into()).or_default() += 1;
    }

    pub(crate) fn count_release(&mut self, kind: Release) {
        *self.releases.entry(kind.name().into()).or_default() += 1;
    }

    /// With a zero for each kind that has not happened, so that its metric exists from the start.
    pub(crate) fn with_all_kinds(mut self) -> Self {
        FailureKind::ALL
            .iter()
            .for_each(|kind| _ = self.failures.entry(kind.name().into()).or_default());
        Release::ALL
            .iter()
            .for_each(|kind| _ = self.releases.entry(kind.name().into()).or_default());
        self
    }
}
