//! Whom a command did not reach: hosts of a fleet, and members of a group that it has not heard of.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use penstock_api::fleet::Reached;
use penstock_api::operations::{GROUPS, Nothing};

use super::answers::{Answers, Clients};
use super::client::Client;
use crate::table::{self, print_escaped};

/// It is only a note, so it must not hold a command up while Kafka is down.
const PATIENCE: Duration = Duration::from_secs(5);
/// Well below the operations that a host takes at once.
const AT_ONCE: usize = 8;

/// A fleet's hosts, a line each. Fails if one that is live has not taken the change up.
pub fn report<T: serde::Serialize>(
    answers: &Answers<'_, T>,
    hosts_of: impl Fn(&T) -> &[Reached],
    describe: impl Fn(&T) -> String,
) -> Result<()> {
    answers.report(describe)?;
    let hosts = Vec::from_iter(answers.successes().flat_map(hosts_of));
    if answers.need_table() && !hosts.is_empty() {
        let done = hosts.iter().filter(|it| it.problem.is_none()).map(|it| &*it.host);
        let done = Vec::from_iter(done);
        print_escaped(format!(
            "\nIn effect on {} of {} hosts: {}",
            done.len(),
            hosts.len(),
            done.join(", ")
        ));
        for Reached { host, problem, .. } in &hosts {
            problem.iter().for_each(|problem| print_escaped(format!("{host} {problem}")));
        }
    }
    ensure!(
        hosts.iter().all(|it| it.silent || it.problem.is_none()),
        "the fleet has the change, but not every host has taken it up\n  fix: see `penstock status`"
    );
    Ok(())
}

/// Names the members of each processor's group that are neither among the clients nor in their fleets.
pub async fn name_other_members(clients: &Clients) {
    // By group: a client and a processor that it can be asked through, and the hosts that are known.
    let mut groups = BTreeMap::<String, (&Client, String, Vec<String>)>::new();
    let look = async {
        for (client, hosts) in clients.ask(async |client| client.hosts().await).await.all {
            for status in hosts.into_iter().flatten().map(|host| host.status) {
                for p in status.processors.iter().filter(|p| p.error.is_none()) {
                    let group = if p.broadcast { &p.name } else { &p.group };
                    let entry =
                        groups.entry(group.clone()).or_insert((client, p.name.clone(), Vec::new()));
                    entry.2.push(status.host.clone());
                }
            }
        }
        for some in Vec::from_iter(groups.values()).chunks(AT_ONCE) {
            join_all(some.iter().map(|group| name_others_in(group, clients.json))).await;
        }
    };
    let _ = tokio::time::timeout(PATIENCE, look).await;
}

async fn name_others_in(
    (client, processor, known): &(&Client, String, Vec<String>),
    is_json: bool,
) {
    let Ok(groups) = client.get(processor, GROUPS, &Nothing {}).await else { return };
    let members = Vec::from_iter(groups.iter().flat_map(|group| &group.members));
    let others = Vec::from_iter(
        members.iter().map(|it| &*it.id).filter(|id| !known.iter().any(|it| it == id)),
    );
    // A `client.id` of the user's own hides which member is which host.
    if members.len() > known.len() && !others.is_empty() {
        let note = format!(
            "{processor}: not reached, though in its group: {}; give --admin for each, or make them one [fleet]",
            others.join(", ")
        );
        match is_json {
            true => eprintln!("{}", penstock_core::text::printable(note.as_bytes(), 1 << 20)),
            false => table::print_escaped(note),
        }
    }
}
