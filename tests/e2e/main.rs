//! The real binary, with compiled handlers. One test binary, since each costs a link.

mod aws;
mod bad_input;
mod dev;
mod files;
mod http;
mod project;
mod samples;
mod typed_samples;

/// These need the cluster that `make e2e` starts. Two names of modules decide how a test is run:
///
/// - in `own_cluster`, it starts servers, which takes a core, so few of these run at once;
/// - in `soak`, it repeats something for a minute or more, and only `make soak` runs it.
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
    mod fleet;
    mod flow;
    mod handlers;
    mod handovers;
    mod http;
    mod isolation;
    mod languages;
    mod lease;
    mod letter_filters;
    mod memory;
    mod neighbours;
    mod once;
    mod operations;
    mod output_limits;
    mod postgres;
    mod precompiled;
    mod producing;
    mod raw_headers;
    mod records;
    mod reload;
    mod samples;
    mod schemas;
    mod security;
    mod services;
    mod shutdown;
    mod stalls;
    mod starts;
    mod telemetry;
    mod topics;
    mod turns;
    mod zookeeper;
    mod zookeeper_cleanup;
    mod zookeeper_pixy;

    mod own_cluster {
        mod oauth;
        mod old_brokers;
        mod rights;
        mod truncation;
    }
}
