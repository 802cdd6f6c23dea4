//! Versions of a handler, and switching between them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fleet::Reached;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct Deployment {
    /// `config` if the running handler is the configured one, else `api`.
    pub handler_source: String,
    /// The digest of this host's configured file.
    #[serde(default)]
    pub configured: String,
    /// Oldest first. The last one runs.
    pub versions: Vec<Version>,
    pub canary: Option<CanaryStatus>,
    /// How the last one ended, until the next change of version.
    pub last_canary: Option<CanaryStatus>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Switched {
    #[serde(flatten)]
    pub deployment: Deployment,
    /// Empty with no fleet.
    #[serde(default)]
    pub hosts: Vec<Reached>,
}

/// This is also a stored format, laid out in `docs/formats.md`.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize, JsonSchema)]
pub struct Version {
    pub digest: String,
    /// `config` or `api`.
    pub source: String,
    /// In RFC 3339.
    pub deployed_at: String,
}

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize, JsonSchema)]
pub struct CanaryStatus {
    pub digest: String,
    pub percent: u8,
    /// `running`, `promoted`, `rolled-back`, `replaced`, or `failed` if it rolled itself back.
    pub state: String,
    pub calls: u64,
    /// Records that both versions failed count for neither.
    pub failures: u64,
    /// The running handler's, over the same time.
    pub current_calls: u64,
    pub current_failures: u64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Staged {
    pub digest: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deploy {
    /// Of a version that is staged or in the history.
    pub digest: String,
    /// Gives it this share of the keys, 1 to 99, in place of all.
    pub canary_percent: Option<u8>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promote {
    /// Refuses unless this is the digest of the canary.
    pub digest: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    /// Refuses unless this is the digest of the canary, or with none of the running version.
    pub from: Option<String>,
}
