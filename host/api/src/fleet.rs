//! Hosts that act as one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::HostStatus;

/// How one host is getting on with its fleet's topics.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct FleetLink {
    pub name: String,
    /// Why it cannot use them, or should not rely on them.
    pub trouble: Option<String>,
    /// Those that were forged, damaged, too large or replayed, since the host started.
    pub ignored_messages: u64,
    /// Where the last of them is, and what was wrong with it.
    pub last_ignored: Option<String>,
    pub last_ignored_ms_ago: Option<u64>,
}

/// Every host of the fleet, or with no fleet just the one that answers.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Overview {
    pub fleet: Option<String>,
    /// The id of the host that answers.
    pub served_by: String,
    /// False for the token that can only read.
    pub can_change: bool,
    /// In the order of their ids.
    pub hosts: Vec<FleetHost>,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct FleetHost {
    /// The last that it published. A host does so every 2 s.
    pub status: HostStatus,
    /// How long ago that was heard.
    pub age_ms: u64,
    /// It has not been heard for 10 s, and did not say that it was stopping.
    pub silent: bool,
    pub differences: Vec<Difference>,
}

/// A way in which a host is not as its fleet wants it.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Difference {
    pub processor: String,
    /// The rest of a sentence that begins with the host.
    pub what: String,
}

/// Whether a change has taken effect on one host.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
pub struct Reached {
    pub host: String,
    /// A silent host takes the change up when it is back, and before it runs anything if it restarts.
    pub silent: bool,
    /// Why not, as the rest of a sentence that begins with the host.
    pub problem: Option<String>,
}
