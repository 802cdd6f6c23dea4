//! The real binary, with compiled handlers. One test binary, since each costs a link.

mod bad_input;
mod dev;

/// These need the cluster that `make e2e` starts.
mod on_kafka {
    mod admin;
    mod brokers;
    mod handlers;
    mod handovers;
    mod isolation;
    mod producing;
    mod records;
    mod security;
    mod shutdown;
    mod topics;
    mod zookeeper;
    mod zookeeper_cleanup;
    mod zookeeper_pixy;
}
