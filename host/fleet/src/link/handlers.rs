//! Handlers on their way through the control topic. They travel as WebAssembly, never as native code.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use penstock_api::Refusal;
use penstock_core::TopicPartition;
use penstock_kafka::Error;

use super::{CONTROL, Link, View};
use crate::uploads::{CHUNK_BYTES, Chunk};

/// So few that a pause does not wait long for its turn to be written.
const CHUNKS_AT_ONCE: usize = 8;
const READ_BACK_PATIENCE: Duration = Duration::from_secs(60);
/// A call that names a handler can overtake its chunks.
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(10);

impl Link {
    /// Does nothing if the topic has it.
    pub fn upload(&self, digest: &str, bytes: &[u8]) -> Result<(), Refusal> {
        self.require_current()?;
        let is_there = |view: &View| view.control.uploads.holds(digest, self.key(view));
        if is_there(&self.view()) {
            return Ok(());
        }
        let (upload, count) = (crate::random_id(), bytes.len().div_ceil(CHUNK_BYTES));
        let name = |index| {
            Chunk { digest: digest.to_owned(), upload: upload.clone(), index, count }.name()
        };
        let chunks =
            bytes.chunks(CHUNK_BYTES).enumerate().map(|(index, part)| (name(index), Some(part)));
        Vec::from_iter(chunks)
            .chunks(CHUNKS_AT_ONCE)
            .try_for_each(|some| self.write(CONTROL, some))?;
        self.wait_for(READ_BACK_PATIENCE, |view| is_there(view).then_some(()))
            .ok_or_else(|| self.unavailable())
    }

    /// The caller checks the digest.
    pub fn download(&self, digest: &str) -> Result<Vec<u8>, Refusal> {
        let topic = &self.topics[CONTROL];
        let missing = || {
            let problem = format!("the topic {} does not hold {digest}", topic.name);
            Refusal::not_found(problem, "deploy that handler's file again")
        };
        let offsets = self.wait_for(ARRIVAL_PATIENCE, |view| view.control.uploads.find(digest));
        let offsets = offsets.ok_or_else(missing)?;
        let mut parts = BTreeMap::from_iter(offsets.iter().map(|&offset| (offset, None)));
        let ((&first, _), (&last, _)) =
            parts.first_key_value().zip(parts.last_key_value()).ok_or_else(missing)?;
        let at = TopicPartition { topic: topic.name.as_str().into(), partition: 0 };
        let read = self.new_tool().and_then(|mut tool| {
            tool.scan(&at, first..last + 1, |_, records| {
                for record in records {
                    let Some(part) = parts.get_mut(&record.offset) else { continue };
                    let name = String::from_utf8_lossy(record.key().unwrap_or_default());
                    *part = self.keys.open(&name, record.value().unwrap_or_default()).ok();
                }
                Ok::<_, Error>(ControlFlow::Continue(()))
            })
        });
        read.map_err(|error| Refusal::unavailable(topic.unreachable(&error), "try again"))?;
        let mut bytes = Vec::with_capacity(offsets.len() * CHUNK_BYTES);
        for offset in &offsets {
            bytes.extend(parts.remove(offset).flatten().ok_or_else(missing)?.1);
        }
        Ok(bytes)
    }
}
