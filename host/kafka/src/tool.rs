//! Reading, producing and committing from outside a group, for operators' commands. All of it blocks.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::{Commit, Epoch, Output, Record, TopicPartition};

use crate::{
    Code, Committer, Connection, Diagnostics, Error, Fetched, Fetcher, Group, Lookup, Producer,
};

/// How long the cluster may say nothing.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Tool {
    pub lookup: Lookup,
    connection: Connection,
    group: Arc<Group>,
    diagnostics: Arc<Diagnostics>,
    producer: Producer<()>,
}

impl Tool {
    /// Use it on the thread that made it.
    pub fn new(connection: &Connection, group: &str) -> Result<Self, Error> {
        let diagnostics = Arc::default();
        let group = Group::new(connection, group, None, &thread::current(), &diagnostics)?;
        let producer = Producer::new(connection, &thread::current(), &diagnostics);
        Ok(Self {
            lookup: Lookup::new(group.clone()),
            connection: connection.clone(),
            group,
            diagnostics,
            producer,
        })
    }

    pub fn commit(
        &self,
        entries: impl IntoIterator<Item = (TopicPartition, i64, String)>,
    ) -> Result<(), Error> {
        let commits: Vec<_> = entries
            .into_iter()
            .map(|(at, offset, metadata)| {
                (at, Commit { epoch: Epoch::default(), offset, metadata })
            })
            .collect();
        let mut committer = Committer::new(self.group.clone());
        committer.send(commits.iter().map(|(at, commit)| (at, commit)));
        wait(|| Ok(committer.poll()))?.first_error.map_or(Ok(()), |code| Err(code.into()))
    }

    /// Returns once the broker has confirmed them all.
    pub fn produce(&mut self, outputs: &[Output]) -> Result<(), Error> {
        let failed = |reason| Error { code: Code::Fail, message: reason };
        for output in outputs {
            self.producer.send((), output, false).map_err(|error| failed(error.reason))?;
        }
        let (mut open, mut failure) = (outputs.len(), None);
        wait(|| {
            self.producer.poll(|(), result| {
                open -= 1;
                failure = failure.take().or(result.err());
            });
            Ok((open == 0).then_some(()))
        })?;
        failure.map_or(Ok(()), |error| Err(failed(error.reason)))
    }

    /// Shows `visit` the records in this range, some at a time, until it has had enough.
    pub fn scan<E: From<Error>>(
        &mut self,
        at: &TopicPartition,
        range: Range<i64>,
        mut visit: impl FnMut(&mut Self, Vec<Record>) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        if range.is_empty() {
            return Ok(());
        }
        let mut fetcher = Fetcher::new(
            &self.connection,
            &self.group.id,
            1 << 20,
            &thread::current(),
            &self.diagnostics,
        )?;
        fetcher.start(at, Epoch::default(), range.start)?;
        let mut position = range.start;
        while position < range.end {
            let (mut records, mut failure, before) = (Vec::new(), None, position);
            wait(|| {
                fetcher.pull(|_, fetched| match fetched {
                    Fetched::Records(more) => {
                        records.extend(more.inspect(|record| position = record.offset + 1))
                    }
                    Fetched::End(offset) => position = position.max(offset),
                    Fetched::Failed(error) => failure = Some(error),
                })?;
                failure.take().map_or(Ok((position > before).then_some(())), Err)
            })?;
            records.retain(|record| record.offset < range.end);
            if visit(self, records)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn wait<T>(mut poll: impl FnMut() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(value) = poll()? {
            return Ok(value);
        }
        thread::park_timeout(Duration::from_millis(20));
    }
    Err(Code::OperationTimedOut.into())
}
