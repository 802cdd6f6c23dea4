//! The real binary, with compiled handlers. One test binary, since each costs a link.

mod bad_input;
mod dev;
mod http;
mod project;

/// These need the cluster that `make e2e` starts.
mod on_kafka {
    mod admin;
    mod batches;
    mod brokers;
    mod handlers;
    mod handovers;
    mod http;
    mod isolation;
    mod languages;
    mod producing;
    mod records;
    mod security;
    mod shutdown;
    mod topics;
    mod zookeeper;
    mod zookeeper_cleanup;
    mod zookeeper_pixy;
}
