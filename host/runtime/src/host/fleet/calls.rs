//! What this host asks the others, and its answers to them.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use penstock_api::held::{Affected, HeldPartition, Selection, Treatment};
use penstock_api::logbook::LogEntry;
use penstock_api::{Refusal, RefusalKind};
use penstock_fleet::{Ask, Call, Peer};
use serde_json::{Value, json};

use super::Fleet;
use crate::host::{Host, Slot};

const MAX_OPEN_CALLS: usize = 32;
const LOOK_PATIENCE: Duration = Duration::from_secs(5);
/// By then the call has expired, so a host that has not acted never will.
const REMEDY_PATIENCE: Duration = Duration::from_secs(15);

impl Host {
    pub(super) fn answer_calls(self: &Arc<Self>, calls: mpsc::Receiver<Call>) -> io::Result<()> {
        let host = self.clone();
        let answer = move || {
            let link = &host.fleet.get().expect("it has been joined").link;
            let mut open = Vec::<thread::JoinHandle<()>>::new();
            for call in calls {
                open.retain(|thread| !thread.is_finished());
                if open.len() >= MAX_OPEN_CALLS {
                    let problem = format!("{MAX_OPEN_CALLS} requests are under way");
                    link.reply(&call, Err(Refusal::new(RefusalKind::Busy, problem, "try again")));
                    continue;
                }
                let (host, link) = (host.clone(), link.clone());
                open.extend(
                    thread::Builder::new().spawn(move || link.reply(&call, host.answer(&call))),
                );
            }
        };
        thread::Builder::new().name("fleet-calls".into()).spawn(answer).map(drop)
    }

    fn answer(&self, call: &Call) -> Result<Value, Refusal> {
        let slot = self.slot(&call.processor)?;
        Ok(match &call.ask {
            Ask::Stage { digest, is_canary } => {
                self.allow_deploys()?;
                json!(self.stage(&slot, &self.file_of(&slot.store, digest)?, *is_canary)?)
            }
            Ask::Held => json!(slot.held_if_running()?),
            Ask::Remedy(treatment, selection) => {
                json!(slot.treat_if_running(*treatment, selection.clone())?)
            }
            Ask::Logs => json!(slot.logs()),
        })
    }
}

impl Fleet {
    /// A host that does not answer is represented by the oldest records of its last status.
    pub fn held_by_others(&self, processor: &str) -> Vec<HeldPartition> {
        let asked = self.link.call(processor, Ask::Held, LOOK_PATIENCE);
        let answers = asked.unwrap_or_else(|_| {
            let view = self.link.view();
            view.peers.others(Instant::now()).map(|peer| (peer.clone(), None)).collect()
        });
        let held = |(peer, answer): (Peer, Option<Result<_, _>>)| {
            answer.and_then(Result::ok).unwrap_or_else(|| last_known(&peer, processor))
        };
        let silent = self.silent_owners(processor, &Selection::default());
        let silent = silent.into_iter().filter(|it| {
            answers.iter().all(|(asked, _)| asked.beat.status.run != it.beat.status.run)
        });
        let mut all = Vec::from_iter(silent.flat_map(|peer| last_known(&peer, processor)));
        all.extend(answers.into_iter().flat_map(held));
        all
    }

    pub fn logs_of_others(&self, processor: &str) -> Vec<LogEntry> {
        let answers = self.link.call::<Vec<LogEntry>>(processor, Ask::Logs, LOOK_PATIENCE);
        answers.into_iter().flatten().filter_map(|(_, answer)| answer?.ok()).flatten().collect()
    }

    /// `None` if no host has the ownership that it names.
    pub fn treat(
        &self,
        slot: &Slot,
        treatment: Treatment,
        selection: &Selection,
    ) -> Result<Option<Affected>, Refusal> {
        let (name, names_one_host) = (slot.handle.name(), selection.ownership.is_some());
        if !names_one_host {
            self.link.require_touch()?;
        }
        let own = slot.treat_if_running(treatment, selection.clone())?;
        let mut affected = Affected { records: own.unwrap_or(0), unanswered: Vec::new() };
        if names_one_host && own.is_some() {
            return Ok(Some(affected));
        }
        let ask = Ask::Remedy(treatment, selection.clone());
        let answers = match self.link.call::<Option<usize>>(name, ask, REMEDY_PATIENCE) {
            // What this host has done must still be told.
            Err(_) if affected.records > 0 => {
                return Ok(Some(Affected {
                    unanswered: vec!["the other hosts".into()],
                    ..affected
                }));
            }
            answers => answers?,
        };
        for (peer, answer) in answers {
            let host = peer.beat.status.host;
            match answer {
                Some(Ok(Some(records))) if names_one_host => {
                    return Ok(Some(Affected { records, unanswered: Vec::new() }));
                }
                Some(Ok(records)) => affected.records += records.unwrap_or(0),
                Some(Err(Refusal { error, .. })) => {
                    affected.unanswered.push(format!("{host} ({error})"))
                }
                None => affected.unanswered.push(host),
            }
        }
        affected
            .unanswered
            .extend(self.silent_owners(name, selection).into_iter().map(|it| it.beat.status.host));
        affected.unanswered.sort();
        affected.unanswered.dedup();
        Ok((!names_one_host || !affected.unanswered.is_empty()).then_some(affected))
    }

    /// Silent hosts that had one of the chosen partitions, which no live host has taken over.
    fn silent_owners(&self, processor: &str, selection: &Selection) -> Vec<Peer> {
        let (view, now) = (self.link.view(), Instant::now());
        let owned = |peer: &Peer| {
            let partitions = peer.processor(processor).into_iter().flat_map(|it| &it.partitions);
            Vec::from_iter(partitions.map(|at| (at.topic.clone(), at.partition)))
        };
        let covered = BTreeSet::from_iter(view.peers.live(now).flat_map(owned));
        let is_missed = |at: &(String, i32)| {
            selection.topic.as_ref().is_none_or(|topic| *topic == at.0)
                && selection.partition.is_none_or(|partition| partition == at.1)
                && !covered.contains(at)
        };
        let silent = view.peers.silent(now).filter(|peer| owned(peer).iter().any(is_missed));
        silent.cloned().collect()
    }
}

fn last_known(peer: &Peer, processor: &str) -> Vec<HeldPartition> {
    let partitions = peer.processor(processor).into_iter().flat_map(|status| &status.partitions);
    let held = partitions.filter_map(|at| {
        let oldest = at.oldest.clone().filter(|oldest| at.blocked > 0 || oldest.error.is_some())?;
        Some(HeldPartition {
            host: peer.beat.status.host.clone(),
            ownership: None,
            topic: at.topic.clone(),
            partition: at.partition,
            lag: at.lag,
            records: vec![oldest],
            unlisted: at.blocked.saturating_sub(1),
        })
    });
    held.collect()
}
