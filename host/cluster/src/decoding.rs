//! Showing typed records as their handler sees them.

use std::time::Instant;

use penstock_config::ProcessorConfig;
use penstock_core::Record;
use penstock_schemas::Codec;
use tokio::runtime::Handle;

/// For one command. It blocks, on a thread of a tokio runtime that is not a worker.
pub struct Decoder {
    codec: Result<Option<Codec>, String>,
    began: Option<Instant>,
}

impl Decoder {
    pub fn new(config: &ProcessorConfig) -> Self {
        Self { codec: Codec::new(&config.grants.formats), began: None }
    }

    /// Decodes a record of this topic, if that is typed. After an error, the record is as it was.
    pub fn decode(&mut self, topic: &str, record: &mut Record) -> Result<(), String> {
        let Some(codec) = self.codec.as_ref()? else { return Ok(()) };
        let began = *self.began.get_or_insert_with(Instant::now);
        let decoded = Handle::current().block_on(codec.decode_patiently(topic, record, began))?;
        decoded.into_iter().for_each(|decoded| *record = decoded);
        Ok(())
    }

    /// What `check --connect` says of the registry.
    pub(crate) fn survey(&self, config: &ProcessorConfig) -> Vec<Result<String, String>> {
        match &self.codec {
            Ok(Some(codec)) => Handle::current().block_on(codec.survey(config.named_outputs())),
            Ok(None) => Vec::new(),
            Err(error) => vec![Err(error.clone())],
        }
    }
}
