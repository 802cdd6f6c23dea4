//! Commands that ask Kafka and ZooKeeper directly, and need no running host.

mod dlq;
mod groups;
mod offsets;
mod replay;
mod report;
mod sample;
mod setup;
mod state;

use anyhow::Result;
use clap::Subcommand;

use crate::options::Target;
use crate::table::{Table, or_dash};

#[derive(Subcommand)]
pub enum Command {
    /// Show the group's commits, lag and sparse acks, or reset them
    Offsets(offsets::Options),
    /// Show the group's members and what they own, or prune what crashed hosts left
    Groups(groups::Options),
    /// Show the topics that the processors read and write
    Topics(Target),
    /// Show or create the topics and tables that the configuration needs, and print its least ACLs
    Setup(setup::Options),
    /// List, count, show, replay and redrive dead letters
    Dlq(Box<dlq::Options>),
    /// Show, delete, keep or clear what is stored for each key
    State(state::Options),
    /// Print a topic's records as samples for `test` and `dev`
    Sample(sample::Options),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Offsets(options) => offsets::offsets(options),
            Self::Groups(options) => groups::groups(&options),
            Self::Dlq(options) => dlq::dlq(*options),
            Self::State(options) => state::state(options),
            Self::Sample(options) => sample::sample(options),
            Self::Setup(options) => setup::setup(options),
            Self::Topics(target) => topics(&target),
        }
    }
}

fn topics(target: &Target) -> Result<()> {
    let rows = report::collect(target, penstock_cluster::topics::topics)?;
    let mut table = Table::new("PROCESSOR TOPIC ROLE PARTITIONS RECORDS ERROR");
    for report::Row { processor, item } in &rows {
        let [partitions, records] = [item.partitions.map(i64::from), item.records].map(or_dash);
        let error = or_dash(item.error.as_ref());
        table.row(&[processor, &item.topic, &item.role, &partitions, &records, &error]);
    }
    report::show(target, &rows, &table, "No topics.")
}
