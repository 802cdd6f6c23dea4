//! Commands that talk to running hosts, one or several.

mod answers;
mod blocked;
mod client;
mod deploy;
mod hosts;
mod status;

use anyhow::Result;
use clap::Subcommand;
use penstock_api::held::Paused;
use penstock_api::operations::{Nothing, Operation, PAUSE, RESUME};

use self::answers::Fleet;
pub use self::hosts::Access;
use self::hosts::Hosts;

#[derive(Subcommand)]
pub enum Command {
    /// Show each processor's state, partitions, lag and versions
    Status(Hosts),
    /// Switch running hosts to a handler, with no rebalance
    Deploy(deploy::Options),
    /// Give the canary every key
    Promote(Hosts),
    /// End the canary, or go back to the version before
    Rollback(deploy::Rollback),
    /// Show the records that hold partitions up, or act on them
    Blocked(blocked::Options),
    /// Start no further call, until `resume` or a restart
    Pause(Hosts),
    /// End a pause
    Resume(Hosts),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(hosts) => status::status(&hosts.connect()?).await,
            Self::Deploy(options) => deploy::deploy(options).await,
            Self::Promote(hosts) => deploy::promote(&hosts.connect()?).await,
            Self::Rollback(options) => deploy::roll_back(options).await,
            Self::Blocked(options) => blocked::blocked(options).await,
            Self::Pause(hosts) => set_paused(&hosts.connect()?, &PAUSE, "paused").await,
            Self::Resume(hosts) => set_paused(&hosts.connect()?, &RESUME, "resumed").await,
        }
    }
}

async fn set_paused(fleet: &Fleet, how: &Operation<Nothing, Paused>, done: &str) -> Result<()> {
    fleet.ask(async |host| host.post(how, &Nothing {}).await).await.report(|_| done.to_owned())
}
