//! Whom a command did not reach: hosts of a fleet, and members of a group that it has not heard of.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use penstock_api::fleet::{FleetHost, Reached};
use penstock_api::operations::{GROUPS, Nothing};

use super::answers::{Answers, Clients};
use super::client::Client;
use crate::table::{self, print_escaped};

/// It is only a note, so it must not hold a command up while Kafka is down.
const PATIENCE: Duration = Duration::from_secs(5);
/// Well below the operations that a host takes at once.
const AT_ONCE: usize = 8;

pub const NOT_ALL: &str =
    "the fleet has the change, but not every host has taken it up\n  fix: see `penstock status`";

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
        table::print("");
        print_escaped(format!(
            "In effect on {} of {} hosts: {}",
            done.len(),
            hosts.len(),
            done.join(", ")
        ));
        for Reached { host, problem, .. } in &hosts {
            problem.iter().for_each(|problem| print_escaped(format!("{host} {problem}")));
        }
    }
    ensure!(hosts.iter().all(|it| it.silent || it.problem.is_none()), NOT_ALL);
    Ok(())
}

/// Members of the processors' groups that a fleet's command has not reached.
#[derive(Default)]
pub struct Missed {
    /// The fleet has not heard of them.
    pub strangers: bool,
    /// They may still be calling their handlers.
    pub silent: bool,
}

/// One processor's group, with a client through which to ask for its members.
struct Group<'a> {
    client: &'a Client,
    processor: String,
    is_in_fleet: bool,
    /// Each host that the clients know of, with whether it is silent.
    known: Vec<(String, bool)>,
}

/// Names the members of each processor's group that are neither among the clients nor live in their fleets.
pub async fn name_other_members(clients: &Clients) -> Missed {
    let (mut groups, mut missed) = (BTreeMap::new(), Missed::default());
    let look = async {
        for (client, hosts) in clients.ask(async |client| client.hosts().await).await.all {
            for FleetHost { status, silent, .. } in hosts.into_iter().flatten() {
                for p in
                    status.processors.iter().filter(|p| p.error.is_none() || status.fleet.is_some())
                {
                    let (processor, is_in_fleet) = (p.name.clone(), status.fleet.is_some());
                    let key = (if p.broadcast { &p.name } else { &p.group }).clone();
                    let group = groups.entry(key).or_insert(Group {
                        client,
                        processor,
                        is_in_fleet,
                        known: Vec::new(),
                    });
                    group.known.push((status.host.clone(), silent));
                }
            }
        }
        for some in Vec::from_iter(groups.values()).chunks(AT_ONCE) {
            let members = join_all(some.iter().map(|group| group.members())).await;
            some.iter()
                .zip(members)
                .for_each(|(it, members)| it.name_others(&members, clients.json, &mut missed));
        }
    };
    let _ = tokio::time::timeout(PATIENCE, look).await;
    missed
}

impl Group<'_> {
    async fn members(&self) -> Vec<String> {
        let groups = self.client.get(&self.processor, GROUPS, &Nothing {}).await;
        groups.into_iter().flatten().flat_map(|group| group.members).map(|it| it.id).collect()
    }

    fn name_others(&self, members: &[String], is_json: bool, missed: &mut Missed) {
        let is_known = |id: &str, silent| self.known.contains(&(id.to_owned(), silent));
        let others =
            Vec::from_iter(members.iter().map(String::as_str).filter(|id| !is_known(id, false)));
        // A `client.id` of the user's own hides which member is which host.
        if others.is_empty()
            || members.len() <= self.known.iter().filter(|(_, silent)| !silent).count()
        {
            return;
        }
        missed.silent |= others.iter().any(|id| is_known(id, true));
        missed.strangers |= self.is_in_fleet && others.iter().any(|id| !is_known(id, true));
        let advice = match self.is_in_fleet {
            true => "they have just died, are cut off, or lack this [fleet] or its token",
            false => "give --admin for each, or make them one [fleet]",
        };
        let note = format!(
            "{}: not reached, though in its group: {}; {advice}",
            self.processor,
            others.join(", ")
        );
        match is_json {
            true => eprintln!("{}", penstock_core::text::printable(note.as_bytes(), 1 << 20)),
            false => print_escaped(note),
        }
    }
}
