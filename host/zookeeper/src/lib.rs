//! Groups that ZooKeeper coordinates. Offsets stay in Kafka.
//!
//! The nodes are a stored format, laid out in `docs/formats.md`.

mod assignment;
mod client;
mod handshake;
mod layout;
mod member;
mod membership;
mod prune;
mod registration;

use std::time::Duration;

pub use membership::ZooKeeperMembership;
pub use prune::Inspector;

/// How to reach an ensemble. It may hold a secret, so it has no `Debug`.
#[derive(Clone, Eq, PartialEq)]
pub struct Ensemble {
    pub servers: Vec<String>,
    /// Empty, or a path with no slash at its end.
    pub chroot: String,
    /// The session timeout to ask for. The server may grant less.
    pub session_timeout: Duration,
    /// `user:password`, for the digest scheme.
    pub auth: Option<String>,
}

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("no such node")]
    NoNode,
    #[error("the node exists")]
    Exists,
    #[error("the node has children")]
    NotEmpty,
    #[error("the node has another version")]
    BadVersion,
    #[error("access to {0} is denied; check `zookeeper.auth` and the node's ACL")]
    Denied(String),
    /// The session can no longer be trusted.
    #[error("{0}")]
    Broken(String),
}

/// ZooKeeper refuses some characters in paths, and a slash would make two nodes of one name.
pub fn is_valid_node_name(name: &str) -> bool {
    let legal = |c: char| c != '/' && !c.is_control() && c < '\u{d7ff}';
    !matches!(name, "" | "." | "..") && name.chars().all(legal)
}
