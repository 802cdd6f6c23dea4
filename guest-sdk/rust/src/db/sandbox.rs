//! The database in the sandbox.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{Row, Statement};
use crate::turns::wit::penstock::turns::database;
use crate::turns::{messages, requests, tasks};
use crate::{Error, Result};

/// By the indexes of their records.
pub type Queues = BTreeMap<u32, Vec<Statement>>;

thread_local! {
    /// By task. They are kept here, so that a call that queues nothing allocates nothing.
    static QUEUED: RefCell<BTreeMap<u32, Queues>> = const { RefCell::new(BTreeMap::new()) };
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub task: u32,
    pub index: u32,
}

impl Call {
    /// `None` unless this call is the one that is running.
    pub fn with_queue<T>(&self, act: impl FnOnce(&mut Vec<Statement>) -> T) -> Option<T> {
        let act = |all: &mut BTreeMap<u32, Queues>| {
            act(all.entry(self.task).or_default().entry(self.index).or_default())
        };
        (self.task == tasks::entered()).then(|| QUEUED.with_borrow_mut(act))
    }
}

pub fn take_queued(task: u32) -> Option<Queues> {
    QUEUED.with_borrow_mut(|all| all.remove(&task))
}

pub fn fetch(query: &Statement) -> Result<Vec<Row>> {
    if tasks::running() != 0 {
        return Err(Error::retry(
            "`.fetch()` would block the records that share an async handler's instance; write `.await` in its place",
        ));
    }
    match database::query(&messages::statement(query)).split_at(4) {
        ([0, 0, 0, 0], json) => Ok(Row::all_of(json)),
        (_, text) => Err(failure(&String::from_utf8_lossy(text))),
    }
}

pub async fn fetch_async(query: Statement) -> Result<Vec<Row>> {
    let answer = requests::open(|ids| messages::say_query(ids, &query)).await;
    answer.map(|response| Row::all_of(&response.body)).map_err(|(_, text)| failure(&text))
}

fn failure(why: &str) -> Error {
    Error::retry(format_args!("the query failed: {why}"))
}
