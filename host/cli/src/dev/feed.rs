//! Produces samples no faster than the host commits them, because the embedded broker silently
//! drops what does not fit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use penstock_api::status::ProcessorStatus;
use penstock_core::Waiting;
use penstock_kafka::{Connection, EmbeddedBroker, Feeder};
use penstock_runtime::ProcessorHandle;

use crate::project::test::sql::{self, Replies};
use crate::samples::{Sample, Samples};

const REFUSED: &str = "the embedded broker refused a record";
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The broker drops whole batches, and the oldest unfinished record may be in a large one.
const WINDOW_BYTES: usize = EmbeddedBroker::PARTITION_BYTES / 2;

pub struct Feed<'a> {
    pub sent: u64,
    /// Samples that could not be read.
    pub refused: u64,
    /// Whether a record that waits for a missing table may yet get another handler.
    pub awaits_deploys: bool,
    last_error: Option<String>,
    topic: String,
    feeder: Feeder,
    /// Set while the samples' `db` stand in for the database.
    replies: Option<Arc<Mutex<Replies>>>,
    processor: &'a ProcessorHandle,
    /// The size of each record that is not committed yet, oldest first.
    window: VecDeque<usize>,
    window_bytes: usize,
}

impl<'a> Feed<'a> {
    pub fn new(
        connection: &Connection,
        topic: String,
        processor: &'a ProcessorHandle,
        replies: Option<Arc<Mutex<Replies>>>,
    ) -> Result<Self> {
        Ok(Self {
            sent: 0,
            refused: 0,
            awaits_deploys: false,
            last_error: None,
            topic,
            feeder: Feeder::new(connection)?,
            processor,
            replies,
            window: VecDeque::new(),
            window_bytes: 0,
        })
    }

    /// Returns once every sample has finished.
    pub async fn run(&mut self, mut samples: Samples) -> Result<()> {
        while let Some(sample) = samples.recv().await {
            let Ok(Sample { mut record, advance, place, .. }) = sample
                .and_then(|sample| self.take_replies(sample))
                .inspect_err(|problem| eprintln!("error: {problem}"))
            else {
                self.refused += 1;
                continue;
            };
            if advance.is_some() {
                eprintln!("{place}: `advance` is for `penstock test`; here timers keep real time");
                continue;
            }
            (record.topic, record.partition) = (self.topic.clone(), None);
            // The cost counts every byte twice.
            let size = record.cost() / 2;
            self.wait_until_at_most(WINDOW_BYTES.saturating_sub(size)).await?;
            self.feeder.send(&record).context(REFUSED)?;
            self.sent += 1;
            self.window.push_back(size);
            self.window_bytes += size;
        }
        self.wait_until_at_most(0).await
    }

    fn take_replies(&self, sample: Sample) -> Result<Sample, String> {
        if let Some((replies, json)) = self.replies.as_ref().zip(sample.db.as_ref()) {
            replies
                .lock()
                .add(sql::parse(json).map_err(|problem| format!("{}: {problem}", sample.place))?);
        }
        Ok(sample)
    }

    pub async fn status(&self) -> Result<ProcessorStatus> {
        self.processor.status().await.context("the processor does not answer")
    }

    async fn wait_until_at_most(&mut self, bytes: usize) -> Result<()> {
        while self.window_bytes > bytes {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.feeder.poll().context(REFUSED)?;
            let status = self.status().await?;
            if let Some(error) = status.error {
                bail!("{error}");
            }

            let oldest = status.partitions.first().and_then(|partition| partition.oldest.as_ref());
            if let Some(error) = oldest
                .filter(|it| it.state == Waiting::Database.name())
                .and_then(|it| it.error.as_ref())
            {
                ensure!(self.awaits_deploys, "the database: {error}");
                if self.last_error.replace(error.clone()).as_ref() != Some(error) {
                    eprintln!("error: the database: {error}");
                }
            }
            let committed = status.partitions.first().and_then(|partition| partition.committed);
            let open = self.sent.saturating_sub(committed.unwrap_or(0) as u64);
            let done = self.window.len().saturating_sub(open as usize);
            self.window_bytes -= self.window.drain(..done).sum::<usize>();
        }
        Ok(())
    }
}
