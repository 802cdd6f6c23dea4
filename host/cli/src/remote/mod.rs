//! Commands that talk to running hosts, one or several.

mod answers;
mod blocked;
mod client;
mod dashboard;
mod deploy;
mod hosts;
mod reach;
mod status;

use anyhow::{Result, ensure};
use clap::Subcommand;
use penstock_api::logbook::{PauseRequest, Paused};
use penstock_api::operations::{ACTIONS, Nothing, Operation, PAUSE, RESUME};
use serde::Serialize;

use self::answers::Clients;
pub use self::client::Client;
pub use self::deploy::read_handler;
pub use self::hosts::Access;
use self::hosts::Hosts;
use crate::table::{Table, or_dash};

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
    /// Start no further call until `resume`, not even after a restart
    Pause {
        /// Why, for whoever finds it paused
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        hosts: Hosts,
    },
    /// End a pause
    Resume(Hosts),
    /// Show who did what, newest first
    Actions(Hosts),
    /// Open the dashboard in a browser, signed in
    Dashboard(dashboard::Options),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(hosts) => status::status(&hosts.connect().await?).await,
            Self::Deploy(options) => deploy::deploy(options).await,
            Self::Promote(hosts) => deploy::promote(&hosts.connect().await?).await,
            Self::Rollback(options) => deploy::roll_back(options).await,
            Self::Blocked(options) => blocked::blocked(options).await,
            Self::Pause { reason, hosts } => {
                set_paused(&hosts, &PAUSE, &PauseRequest { reason }).await
            }
            Self::Resume(hosts) => set_paused(&hosts, &RESUME, &Nothing {}).await,
            Self::Actions(hosts) => actions(&hosts.connect().await?).await,
            Self::Dashboard(options) => dashboard::dashboard(options).await,
        }
    }
}

async fn set_paused<In: Serialize>(
    hosts: &Hosts,
    how: &Operation<In, Paused>,
    request: &In,
) -> Result<()> {
    let clients = hosts.connect().await?;
    let answers = clients.ask(async |host| host.post(how, request).await).await;
    let word = |it: &Paused| if it.paused { "paused" } else { "resumed" }.to_owned();
    let reported = reach::report(&answers, |it| &it.hosts, word);
    let missed = reach::name_other_members(&clients).await;
    reported?;
    ensure!(!missed.strangers && !missed.silent, reach::NOT_ALL);
    Ok(())
}

async fn actions(clients: &Clients) -> Result<()> {
    let ask =
        async |host: &Client| host.get(&host.processor().await?.name, ACTIONS, &Nothing {}).await;
    let answers = clients.ask(ask).await;
    if answers.need_table() {
        let mut actions = Vec::from_iter(answers.successes().flatten());
        actions.sort_by(|a, b| b.at.cmp(&a.at));
        let mut table = Table::new("AT BY FROM ACTION");
        for action in actions {
            table.row(&[&action.at, &action.by, &or_dash(action.from.as_ref()), &action.what]);
        }
        table.print("Nothing has been done.");
    }
    answers.conclude()
}
