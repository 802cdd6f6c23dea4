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
    mod dashboard;
    mod dead_letters;
    mod deploys;
    mod flow;
    mod handlers;
    mod handovers;
    mod http;
    mod isolation;
    mod languages;
    mod lease;
    mod operations;
    mod producing;
    mod records;
    mod reload;
    mod security;
    mod shutdown;
    mod telemetry;
    mod topics;
    mod zookeeper;
    mod zookeeper_cleanup;
    mod zookeeper_pixy;
}
