//! One redrive of a group at a time, from whatever host or terminal. Each puts a lock into the topic of
//! the notes, and waits for the locks before it to end. This is a stored format, laid out in
//! `docs/formats.md`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::thread;
use std::time::{Duration, Instant};

use penstock_api::Refusal;
use penstock_config::ProcessorConfig;
use penstock_core::TopicPartition;
use penstock_kafka::Tool;

use crate::{Error, redrive_notes, times, topics};

const KEY_START: &str = "lock:";
/// A lock that is not renewed for this long has been left by a redrive that was killed.
const LIFETIME: Duration = Duration::from_secs(60);
const RENEW_AFTER: Duration = Duration::from_secs(5);
/// Past this, a redrive stops, since another may take its lock for dead before the next batch is noted.
const TRUSTED_FOR: Duration = Duration::from_secs(40);
const PATIENCE: Duration = Duration::from_secs(75);

pub struct Lock {
    at: TopicPartition,
    key: Vec<u8>,
    renewed: Instant,
}

impl Lock {
    /// Runs `work` once no earlier redrive is under way.
    pub fn hold<T>(
        config: &ProcessorConfig,
        tool: &mut Tool,
        work: impl FnOnce(&mut Tool, &mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut lock = Self {
            at: TopicPartition { topic: config.redrive_notes_topic().into(), partition: 0 },
            key: format!("{KEY_START}{}", penstock_fleet::random_id()).into(),
            renewed: Instant::now(),
        };
        lock.renew(tool)?;
        let result = lock.await_earlier(tool).and_then(|()| work(tool, &mut lock));
        // If this fails, the lock runs out.
        let _ = redrive_notes::write(tool, &lock.at.topic, vec![(lock.key, None)]);
        result
    }

    /// Call it before each batch.
    pub fn keep(&mut self, tool: &mut Tool) -> Result<(), Error> {
        if self.renewed.elapsed() > TRUSTED_FOR {
            let problem = "the redrive stalled for so long that another may have begun";
            return Err(Refusal::unavailable(problem, "redrive again").into());
        }
        if self.renewed.elapsed() > RENEW_AFTER { self.renew(tool) } else { Ok(()) }
    }

    fn renew(&mut self, tool: &mut Tool) -> Result<(), Error> {
        self.renewed = Instant::now();
        redrive_notes::write(
            tool,
            &self.at.topic,
            vec![(self.key.clone(), Some("psl1".to_owned()))],
        )
    }

    fn await_earlier(&mut self, tool: &mut Tool) -> Result<(), Error> {
        // By key: the offset at which it was made, and the time of its last renewal.
        let (mut locks, mut position) = (BTreeMap::<Vec<u8>, (i64, i64)>::new(), 0);
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let log = topics::logs(&tool.lookup, std::slice::from_ref(&self.at))?[&self.at];
            tool.scan(&self.at, position.max(log.start)..log.end, |_, records| {
                for record in records {
                    let Some(key) =
                        record.key().filter(|key| key.starts_with(KEY_START.as_bytes()))
                    else {
                        continue;
                    };
                    let lock = locks.entry(key.to_vec()).or_insert((record.offset, 0));
                    lock.1 = record.value().and(record.timestamp_ms()).unwrap_or(0);
                }
                Ok::<_, Error>(ControlFlow::Continue(()))
            })?;
            position = log.end;
            let oldest_ms = times::now_ms() - LIFETIME.as_millis() as i64;
            let live = locks.iter().filter(|(key, lock)| lock.1 > oldest_ms || **key == self.key);
            if live.min_by_key(|(_, lock)| lock.0).is_some_and(|(key, _)| *key == self.key) {
                return Ok(());
            }
            self.keep(tool)?;
            thread::sleep(Duration::from_millis(250));
        }
        let problem = "another redrive of this processor is under way";
        Err(Refusal::conflict(problem, "try again once it has ended").into())
    }
}
