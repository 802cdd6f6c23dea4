//! PostgreSQL: each partition's fence and rows, and the steps by which it takes a write.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use penstock_core::*;

use super::judge::Ownership;
use super::{Act, Outside};

/// The server ends a transaction whose host has been silent for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Database {
    partitions: BTreeMap<i32, Partition>,
    /// The partitions and positions of the redriven letters that were acked. There is no seal, since each
    /// copy here has a script of its own.
    letters: BTreeSet<(i32, i64)>,
    pub open: Vec<Open>,
    pub down_until: Time,
    /// The handler's table is missing until then.
    pub broken_until: Time,
}

#[derive(Clone, Debug, Default)]
struct Partition {
    fence: i64,
    applied_below: i64,
    rows: BTreeMap<(i64, i64), Vec<u8>>,
}

/// One try at a write.
#[derive(Clone, Debug)]
pub struct Open {
    /// `None` once its host has stopped waiting.
    pub host: Option<usize>,
    write: Arc<Write>,
    /// One for each part.
    ownerships: Vec<Ownership>,
    stage: Stage,
    stepped: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Sent,
    /// It has checked the fences, holds their locks, and has added its rows.
    Locked,
    /// The request to commit is on the wire, and arrives even if its host has gone.
    Ending,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Mishap {
    /// The connection is lost. With `true`, a commit that is on the wire still arrives.
    Disconnect(bool),
    Deadlock,
}

/// A host's side.
#[derive(Clone, Debug, Default)]
pub struct Client {
    pub raises: VecDeque<Question>,
    pub fenced: VecDeque<(Question, Result<Fenced, String>)>,
    pub results: VecDeque<(WriteId, WriteResult)>,
}

/// Some records write nothing.
pub fn writes(offset: i64) -> bool {
    offset % 5 != 4
}

/// It names its record, or its timer by the negative number. The model acts on its `trouble`.
pub fn statement(position: i64, cuts: i64, trouble: &str) -> Statement {
    Statement { sql: trouble.to_owned(), params: format!("{position} {cuts}"), expect_rows: None }
}

fn note(record: &WriteRecord, letters: &mut BTreeSet<(i32, i64)>) {
    match &record.letter {
        Some((it, LetterEnd::Acked)) => _ = letters.insert((it.partition, it.position)),
        Some((it, LetterEnd::New)) => _ = letters.remove(&(it.partition, it.position)),
        _ => {}
    }
}

impl Open {
    pub fn is_orphan(&self) -> bool {
        self.host.is_none()
    }

    fn locks(&self, partition: i32) -> bool {
        self.stage != Stage::Sent && self.write.parts.iter().any(|part| part.partition == partition)
    }
}

impl Database {
    pub fn begin(&mut self, host: usize, write: Arc<Write>, ownerships: Vec<Ownership>, now: Time) {
        self.open.push(Open {
            host: Some(host),
            write,
            ownerships,
            stage: Stage::Sent,
            stepped: now,
        });
    }

    /// A write waits for an earlier try of it, and for another that has noted the same letter.
    pub fn can_step(&self, index: usize) -> bool {
        let own = &self.open[index];
        let letters = |open: &Open| {
            Vec::from_iter(
                open.write
                    .records()
                    .filter_map(|it| it.letter.as_ref().map(|(id, _)| (id.partition, id.position))),
            )
        };
        let holds_up = |other: &Open| match own.stage {
            Stage::Sent => {
                other.stage != Stage::Sent
                    && other.write.id == own.write.id
                    && other.ownerships.contains(&own.ownerships[0])
            }
            Stage::Locked => {
                other.stage == Stage::Ending
                    && letters(other).iter().any(|it| letters(own).contains(it))
            }
            Stage::Ending => false,
        };
        !self.open.iter().any(holds_up)
    }

    pub fn can_raise(&self, partition: i32) -> bool {
        !self.open.iter().any(|open| open.locks(partition))
    }

    pub fn raise(&mut self, partition: i32, now: Time) -> Result<Fenced, String> {
        if now < self.down_until {
            return Err("it is down".to_owned());
        }
        let Partition { fence, applied_below, rows } =
            self.partitions.entry(partition).or_default();
        *fence += 1;
        Ok(Fenced {
            fence: *fence,
            applied_below: *applied_below,
            rows: rows.values().cloned().collect(),
        })
    }

    pub fn host_exited(&mut self, host: usize) {
        self.open.retain(|open| open.host != Some(host) || open.stage == Stage::Ending);
        self.open.iter_mut().for_each(|open| _ = open.host.take_if(|own| *own == host));
    }

    /// Returns the hosts that were waiting for one, each with what it will hear.
    pub fn time_out(&mut self, now: Time) -> Vec<(usize, (WriteId, WriteResult))> {
        let idle = self
            .open
            .extract_if(.., |it| it.stage == Stage::Locked && now >= it.stepped + IDLE_TIMEOUT);
        idle.filter_map(|it| {
            Some((it.host?, (it.write.id, WriteResult::Interrupted(String::new()))))
        })
        .collect()
    }

    /// Whether the rows of each partition have been replaced by one.
    pub fn is_tidy(&self) -> bool {
        self.open.is_empty() && self.partitions.values().all(|partition| partition.rows.len() <= 1)
    }

    fn lock(&self, write: &Write) -> Option<WriteResult> {
        let parts = || write.parts.iter().map(|part| (part, &self.partitions[&part.partition]));
        let fenced = parts().enumerate().filter(|(_, (part, stored))| part.fence != stored.fence);
        let fenced = Vec::from_iter(fenced.map(|(index, _)| index));
        if !fenced.is_empty() {
            return Some(WriteResult::Fenced(fenced));
        }
        parts()
            .any(|(part, stored)| stored.rows.contains_key(&(part.fence, part.number)))
            .then_some(WriteResult::Applied)
    }

    /// A deferred constraint fails only in the commit, which names no record.
    fn run(&self, write: &Write, now: Time) -> Option<WriteResult> {
        let (mut noted, mut is_deferred) = (self.letters.clone(), false);
        for (index, record) in write.records().enumerate() {
            let copy = record.letter.as_ref().filter(|(_, end)| *end != LetterEnd::New);
            let fault = match record.statements.first().map(|statement| &*statement.sql) {
                _ if copy.is_some_and(|(it, _)| noted.contains(&(it.partition, it.position))) => {
                    Some(WriteFault::Duplicate)
                }
                Some(trouble) if trouble == "broken" || now < self.broken_until => {
                    Some(WriteFault::Broken(String::new()))
                }
                Some("refused") => Some(WriteFault::Refused(String::new())),
                Some("slow") => Some(WriteFault::Failed(String::new())),
                trouble => {
                    is_deferred |= trouble == Some("deferred");
                    None
                }
            };
            if let Some(fault) = fault {
                return Some(WriteResult::Failed(vec![index], fault));
            }
            note(record, &mut noted);
        }
        is_deferred.then(|| WriteResult::Failed(Vec::new(), WriteFault::Refused(String::new())))
    }
}

impl Outside {
    /// Takes this transaction's next step, or has it fail. Returns what its host is to hear.
    pub fn step_write(&mut self, index: usize, act: Act) -> Option<(WriteId, WriteResult)> {
        let (now, database) = (self.now, &mut self.database);
        let Open { write, stage, ownerships, .. } = database.open[index].clone();
        let mishap = match act {
            Act::FailWrite(_, mishap) => Some(mishap),
            _ => (now < database.down_until).then_some(Mishap::Disconnect(true)),
        };
        let result = match (stage, mishap) {
            (Stage::Ending, Some(Mishap::Disconnect(true))) => {
                database.open[index].host = None;
                return Some((write.id, WriteResult::Unknown(String::new())));
            }
            (Stage::Sent, Some(_)) | (Stage::Ending, Some(Mishap::Disconnect(_))) => {
                Some(WriteResult::Unknown(String::new()))
            }
            (Stage::Locked, Some(Mishap::Disconnect(_))) => {
                Some(WriteResult::Interrupted(String::new()))
            }
            (_, Some(Mishap::Deadlock)) => Some(WriteResult::Contended(String::new())),
            (Stage::Sent, None) => database.lock(&write),
            (Stage::Locked, None) => database.run(&write, now),
            (Stage::Ending, None) => {
                self.commit_write(index);
                return Some((write.id, WriteResult::Applied));
            }
        };
        let Some(result) = result else {
            let open = &mut database.open[index];
            (open.stage, open.stepped) =
                (if stage == Stage::Sent { Stage::Locked } else { Stage::Ending }, now);
            return None;
        };
        database.open.remove(index);
        if let (WriteResult::Failed(_, fault), [record]) =
            (&result, &Vec::from_iter(write.records())[..])
        {
            self.judge.write_failed(ownerships[0], record.offset, fault);
        }
        Some((write.id, result))
    }

    pub fn commit_write(&mut self, index: usize) {
        let Open { write, ownerships, .. } = self.database.open.remove(index);
        for (part, at) in write.parts.iter().zip(ownerships) {
            let stored = self.database.partitions.get_mut(&part.partition).unwrap();
            stored.rows.insert((part.fence, part.number), part.row.clone());
            if let Some(tidy) = part.tidy {
                stored.rows = stored.rows.split_off(&(part.fence, tidy.keep_from));
                stored.applied_below = tidy.applied_below;
            }
            for record in &part.records {
                note(record, &mut self.database.letters);
                self.judge.write_committed(at, record, &self.logs[at.partition]);
            }
        }
    }
}
