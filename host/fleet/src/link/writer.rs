//! Sealing messages and sending them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_core::{Output, ProduceError};
use penstock_kafka::Tool;

use super::Link;

/// How long to wait for another write to the topic.
const QUEUE_PATIENCE: Duration = Duration::from_secs(30);

/// The clients are made for the first write, and again after one has failed.
#[derive(Default)]
pub(super) struct Writer(Mutex<Option<Tool>>);

impl Writer {
    /// For a topic that is not the one that the clients know.
    pub fn start_over(&self) {
        if let Some(old) = self.0.try_lock().and_then(|mut tool| tool.take()) {
            penstock_kafka::discard(old);
        }
    }
}

impl Link {
    /// Each message is a name with its content, or with none for a tombstone.
    pub(super) fn write(
        &self,
        topic: usize,
        messages: &[(String, Option<&[u8]>)],
    ) -> Result<(), Refusal> {
        let (key, topic_name) = (self.key(&self.view()), &self.topics[topic].name);
        let seal = |(name, content): &(String, Option<&[u8]>)| Output {
            topic: topic_name.clone(),
            partition: Some(0),
            key: Some(name.clone().into()),
            value: content.map(|content| self.keys.seal(key, name, content)),
            ..Output::default()
        };
        let sent = self.send(topic, &Vec::from_iter(messages.iter().map(seal)));
        let trouble =
            sent.err().map(|why| format!("cannot write to the topic {topic_name}: {why}"));
        self.view().topics[topic].write_trouble = trouble.clone().map(|why| (why, Instant::now()));
        trouble.map_or(Ok(()), |problem| {
            let fix = "mend that, and see `penstock status`, since the message may yet arrive";
            Err(Refusal::unavailable(problem, fix))
        })
    }

    pub(super) fn new_tool(&self) -> Result<Tool, penstock_kafka::Error> {
        let (connection, group) = self.connection();
        Tool::new(&connection, &group)
    }

    fn send(&self, topic: usize, outputs: &[Output]) -> Result<(), String> {
        let mut kept = self.writers[topic]
            .0
            .try_lock_for(QUEUE_PATIENCE)
            .ok_or("an earlier write is stuck")?;
        let mut tool = kept.take().map_or_else(|| self.new_tool(), Ok).map_err(|it| it.message)?;
        let Some(error) = tool.produce(outputs).into_iter().find_map(Result::err) else {
            *kept = Some(tool);
            return Ok(());
        };
        penstock_kafka::discard(tool);
        Err(match error {
            ProduceError::Refused(reason) | ProduceError::Failed(reason) => reason.to_string(),
            ProduceError::HandedBack | ProduceError::MustGoAlone => "it was not sent".to_owned(),
        })
    }
}
