//! Reading, producing and committing from outside a group, for operators' commands. Every call
//! blocks.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::{Commit, Epoch, Output, ProduceError, Record, TopicId, TopicPartition};

use crate::{
    Code, Committer, Connection, Diagnostics, Error, Fetched, Fetcher, Group, Lookup, Producer,
    SendAs,
};

/// How long to wait for an answer from the cluster.
const PATIENCE: Duration = Duration::from_secs(30);
/// The most partitions in one commit. The broker writes a commit as one batch, of limited size.
const COMMIT_ENTRIES: usize = 200;

/// The clients with which an operator's command works on one group and its topics.
pub struct Tool {
    pub lookup: Lookup,
    connection: Connection,
    group: Arc<Group>,
    diagnostics: Arc<Diagnostics>,
    producer: Producer<usize>,
}

impl Tool {
    /// The clients wake the calling thread, so use the tool on the thread that made it.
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
            .map(|(partition, offset, metadata)| Commit {
                epoch: Epoch::default(),
                partition,
                offset,
                metadata,
            })
            .collect();
        let mut committer = Committer::new(self.group.clone());
        commits.chunks(COMMIT_ENTRIES).try_for_each(|commits| {
            committer.send(commits);
            wait(|| Ok(committer.poll()))?.first_error.map_or(Ok(()), |code| Err(code.into()))
        })
    }

    /// Sends copies of records in their order, and returns what became of each. A record that the
    /// broker refuses does not stop the others. After any other failure nothing more is sent, and
    /// the records that were not sent are `HandedBack`.
    pub fn produce(&mut self, outputs: &[Output]) -> Vec<Result<(), ProduceError>> {
        let mut results = vec![Err(ProduceError::HandedBack); outputs.len()];
        let mut answered = self.send(outputs, 0..outputs.len(), SendAs::Batched, &mut results);
        for index in 0..outputs.len() {
            // Try twice, since it may take a refusal for the producer to learn that the record has
            // to be compressed.
            for _ in 0..2 {
                if answered && results[index].is_err() {
                    answered = self.send(
                        outputs,
                        index..index + 1,
                        SendAs::AloneOrCompressed,
                        &mut results,
                    );
                }
            }
            if matches!(results[index], Err(ProduceError::Failed(_))) {
                break;
            }
        }
        results
    }

    /// Sends the outputs at `indexes`, and stops at the first that the producer turns down. Returns
    /// whether all that were sent had an answer in time.
    fn send(
        &mut self,
        outputs: &[Output],
        indexes: Range<usize>,
        send_as: SendAs,
        results: &mut [Result<(), ProduceError>],
    ) -> bool {
        let mut open = 0;
        for index in indexes {
            if let Err(error) = self.producer.send(index, &outputs[index], send_as) {
                results[index] = Err(error);
                break;
            }
            results[index] = Err(ProduceError::Failed("the broker does not confirm it".to_owned()));
            open += 1;
        }
        let all_answered = wait(|| {
            self.producer.poll(|index, result| (results[index], open) = (result, open - 1));
            self.producer.poll_stalls(|index, reason| {
                results[index] = Err(ProduceError::Failed(reason.to_owned()))
            });
            Ok((open == 0).then_some(()))
        });
        if all_answered.is_err() {
            // Replace the producer, or its late answers would be taken for those of later sends.
            self.producer = Producer::new(&self.connection, &thread::current(), &self.diagnostics);
        }
        all_answered.is_ok()
    }

    /// Ends each range before any open transaction, for which [`scan`](Self::scan) would wait.
    pub fn keep_readable(
        &self,
        ranges: &mut BTreeMap<TopicPartition, Range<i64>>,
    ) -> Result<(), Error> {
        let ends = self.fetcher()?.readable_ends(ranges.keys(), PATIENCE)?;
        for (at, range) in ranges {
            range.end = ends.get(at).map_or(range.end, |&end| end.min(range.end));
        }
        Ok(())
    }

    fn fetcher(&self) -> Result<Fetcher, Error> {
        let Self { connection, group, diagnostics, .. } = self;
        Fetcher::new(connection, &group.id, 1 << 20, &thread::current(), diagnostics)
    }

    /// Passes the records in this range to `visit`, some at a time, until `visit` returns `Break`.
    pub fn scan<E: From<Error>>(
        &mut self,
        at: &TopicPartition,
        range: Range<i64>,
        mut visit: impl FnMut(&mut Self, Vec<Record>) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        if range.is_empty() {
            return Ok(());
        }
        let mut fetcher = self.fetcher()?;
        fetcher.start((at, TopicId::default()), Epoch::default(), range.start)?;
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
                    Fetched::Reconnected => failure = Some(Code::BrokerTransportFailure.into()),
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

pub(crate) fn wait<T>(mut poll: impl FnMut() -> Result<Option<T>, Error>) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(value) = poll()? {
            return Ok(value);
        }
        thread::park_timeout(Duration::from_millis(20));
    }
    Err(Code::OperationTimedOut.into())
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;

    use super::*;

    #[test]
    fn sends_that_were_given_up_on_do_not_answer_for_later_ones() {
        let cluster = MockCluster::new(2).unwrap();
        cluster.create_topic("out", 1, 1).unwrap();
        cluster.partition_leader("out", 0, Some(2)).unwrap();
        let brokers = vec![cluster.bootstrap_servers()];
        let connection = Connection { brokers, host_id: "a".into(), ..Connection::default() };
        let mut tool = Tool::new(&connection, "group").unwrap();
        let outputs = vec![Output { topic: "out".into(), ..Output::default() }; 3];
        assert!(tool.produce(&outputs).iter().all(Result::is_ok));

        cluster.broker_down(2).unwrap();
        assert!(tool.produce(&outputs).iter().all(Result::is_err));
        cluster.broker_up(2).unwrap();
        assert!(tool.produce(&outputs[..1])[0].is_ok());
    }
}
