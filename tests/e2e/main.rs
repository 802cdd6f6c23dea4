//! The real binary, with compiled handlers. One test binary, since each costs a link.

mod bad_input;
mod dev;
mod http;
mod project;

/// These need the cluster that `make e2e` starts.
mod on_kafka {
    mod admin;
    mod batches;
    mod blame;
    mod brokers;
    mod commit_sizes;
    mod dashboard;
    mod dead_letters;
    mod deploy_stalls;
    mod deploys;
    mod flow;
    mod handlers;
    mod handovers;
    mod http;
    mod isolation;
    mod languages;
    mod lease;
    mod memory;
    mod neighbours;
    mod old_brokers;
    mod operations;
    mod output_limits;
    mod producing;
    mod raw_headers;
    mod records;
    mod reload;
    mod rights;
    mod security;
    mod shutdown;
    mod stalls;
    mod starts;
    mod telemetry;
    mod topics;
    mod truncation;
    mod zookeeper;
    mod zookeeper_cleanup;
    mod zookeeper_pixy;
}
