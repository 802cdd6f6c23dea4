//! What this host asks the others, and its answers to them.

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
        answers.into_iter().flat_map(held).collect()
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
        let name = slot.handle.name();
        if selection.ownership.is_none() {
            self.link.require_touch()?;
        }
        let mut records = slot.treat_if_running(treatment, selection.clone())?;
        let mut unanswered = Vec::new();
        if records.is_none() || selection.ownership.is_none() {
            let ask = Ask::Remedy(treatment, selection.clone());
            let others = self.link.call::<Option<usize>>(name, ask, REMEDY_PATIENCE);
            if others.is_err() && records.is_some_and(|count| count > 0) {
                unanswered.push("the other hosts".to_owned());
            } else {
                for (peer, answer) in others? {
                    match answer {
                        Some(Ok(more)) => {
                            records = more.map(|more| more + records.unwrap_or(0)).or(records)
                        }
                        Some(Err(Refusal { error, .. })) => {
                            unanswered.push(format!("{} ({error})", peer.beat.status.host))
                        }
                        None => unanswered.push(peer.beat.status.host),
                    }
                }
            }
        }
        // Only one host can have the ownership, so the others' silence does not matter.
        unanswered.retain(|_| records.is_none() || selection.ownership.is_none());
        let is_known = records.is_some() || !unanswered.is_empty();
        Ok(is_known.then(|| Affected { records: records.unwrap_or(0), unanswered }))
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
