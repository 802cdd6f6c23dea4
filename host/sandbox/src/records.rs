//! What stands between a record and its call, and between an outcome and the core: the formats, the
//! grants and the limits.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use penstock_core::text::printable;
use penstock_core::{
    CallFault, CallResult, Failure, FailureKind, Outcome, Output, Readiness, RunRecord, Statement,
    Topic, Verdict, Wait,
};
use penstock_schemas::{Codec, Trouble};
use penstock_topics::TopicSet;

use crate::guest::MAX_TRANSFER_BYTES;
use crate::terms::Terms;

const MAX_OUTPUTS: usize = 10_000;
const MAX_HEADERS: usize = 100_000;

/// The processor's own topics, which no pattern in `outputs` grants.
#[derive(Clone, Default, PartialEq)]
pub struct Reserved {
    pub names: BTreeSet<String>,
    /// That of its changelogs.
    pub prefix: Option<String>,
    pub inputs: TopicSet,
}

impl Reserved {
    pub fn has(&self, topic: &str) -> bool {
        self.names.contains(topic)
            || self.prefix.as_ref().is_some_and(|prefix| topic.starts_with(prefix))
            || self.inputs.matches(topic)
    }
}

impl Terms {
    /// Decodes the records of one call that are from `topic`, as far as they can be.
    pub fn prepare(&self, topic: &Topic, calls: &mut [RunRecord]) {
        let (Some(codec), mut bytes) = (&self.codec, 0) else { return };
        for call in calls {
            if !matches!(call.readiness, Readiness::Ready) {
                let decoded = self.decode(codec, topic, call).map_err(|trouble| match trouble {
                    Trouble::Misfit(reason) => {
                        CallFault::Failed(Outcome::rejected(FailureKind::BadRecord, reason))
                    }
                    Trouble::UnknownSchema(reason) => {
                        CallFault::Failed(Outcome::failed(FailureKind::BadRecord, reason))
                    }
                    Trouble::Waits(wait) => CallFault::Waits(Arc::new(wait)),
                });
                call.readiness = decoded.map_or_else(
                    |fault| Readiness::Refused(Box::new(fault)),
                    |()| Readiness::Ready,
                );
            }
            bytes += call.record.size() as u64;
            if bytes >= self.limits.memory_limit.0 || !matches!(call.readiness, Readiness::Ready) {
                return;
            }
        }
    }

    /// What these records get in place of a call, if none can be made.
    pub fn refusal(&self, calls: &[RunRecord]) -> Option<CallFault> {
        let has_bad_headers = |RunRecord { record, .. }: &RunRecord| {
            // Each header takes several bytes, so only a large record needs counting.
            record.headers_unreadable
                || (record.size() > MAX_HEADERS && record.headers().count() > MAX_HEADERS)
        };
        let bytes: usize = calls.iter().map(|call| call.record.size()).sum();
        if calls.iter().any(has_bad_headers) {
            let reason = "the record's headers are malformed, or more than 100,000";
            Some(CallFault::Failed(Outcome::rejected(FailureKind::BadRecord, reason.to_owned())))
        } else if bytes as u64 >= self.limits.memory_limit.0 {
            Some(CallFault::Failed(self.memory_failure(bytes).into()))
        } else {
            calls.iter().find_map(|call| match &call.readiness {
                Readiness::Refused(fault) => Some((**fault).clone()),
                _ => None,
            })
        }
    }

    pub fn memory_failure(&self, bytes: usize) -> Failure {
        let limit = self.limits.memory_limit;
        let reason = format!(
            "the handler needs more than memory_limit ({limit}) for this record of {bytes} bytes"
        );
        Failure::new(FailureKind::MemoryLimit, reason)
    }

    /// Encodes the outputs. If any can never be produced, the result is a reject with none of them.
    /// `awaited` is what the record last waited for.
    pub fn vet(&self, mut outcome: Outcome, awaited: Option<&Wait>) -> CallResult {
        if !outcome.statements.is_empty() {
            if outcome.verdict != Verdict::Ack {
                outcome.statements.clear();
            } else if let Err(reason) = self.check_statements(&outcome.statements) {
                return Outcome::rejected(FailureKind::Database, reason).into();
            }
        }
        let count = outcome.outputs.len();
        let fault = if count > MAX_OUTPUTS {
            Some(format!("{count} outputs from one call, where the limit is {MAX_OUTPUTS}"))
        } else {
            outcome.outputs.iter().find_map(|output| self.fault_of(output))
        };
        match fault.map_or_else(
            || self.encode(&mut outcome.outputs, awaited),
            |fault| Err(Trouble::Misfit(fault)),
        ) {
            Ok(()) => outcome.into(),
            Err(Trouble::Waits(wait)) => CallResult::Waits(Arc::new(wait)),
            Err(trouble) => Outcome::rejected(FailureKind::BadOutput, trouble.into_text()).into(),
        }
    }

    fn check_statements(&self, statements: &[Statement]) -> Result<(), String> {
        let (database, count) = (self.database()?, statements.len());
        if count > Statement::MAX_COUNT {
            return Err(format!(
                "{count} statements from one call, where the limit is {}; pass arrays",
                Statement::MAX_COUNT
            ));
        }
        statements.iter().try_for_each(|statement| database.check(statement))
    }

    fn decode(&self, codec: &Codec, topic: &Topic, call: &mut RunRecord) -> Result<(), Trouble> {
        // A copy in a private topic has the format of its origin.
        let topic = call.record.origin.as_ref().map_or(topic, |origin| &origin.topic);
        let outputs = self.check_outputs(codec, call.awaited.as_deref());
        // Even if it has to wait for those, so that its own schema is looked up meanwhile.
        let decoded = codec.decode(&topic.name, &call.record);
        outputs.map_err(Trouble::Waits)?;
        decoded.map(|decoded| decoded.into_iter().for_each(|record| call.record = record))
    }

    fn check_outputs(&self, codec: &Codec, awaited: Option<&Wait>) -> Result<(), Wait> {
        if !self.knows_outputs.load(Relaxed) {
            codec.check_outputs(self.grants.outputs.iter().flat_map(|topics| &topics.names))?;
            self.knows_outputs.store(true, Relaxed);
        }
        awaited.map_or(Ok(()), |awaited| codec.check_awaited(awaited))
    }

    fn encode(&self, outputs: &mut [Output], awaited: Option<&Wait>) -> Result<(), Trouble> {
        let (Some(codec), mut bytes) = (&self.codec, 0) else { return Ok(()) };
        for output in outputs {
            codec.encode(output, awaited)?;
            bytes +=
                [&output.key, &output.value].into_iter().flatten().map(Vec::len).sum::<usize>();
            if bytes > MAX_TRANSFER_BYTES {
                return Err(Trouble::Misfit(
                    "once encoded, the outputs are more than 64 MiB".to_owned(),
                ));
            }
        }
        Ok(())
    }

    fn fault_of(&self, output: &Output) -> Option<String> {
        let (name, topic) = (&output.topic, || printable(output.topic.as_bytes(), 260));
        let outputs = self.grants.outputs.as_ref();
        let is_named = outputs.is_some_and(|topics| topics.names.contains(name));
        if !is_named && !Topic::is_valid_name(name) {
            Some(format!("\"{}\" is no topic name: use {}", topic(), Topic::NAME_RULE))
        } else if !is_named
            && outputs.is_some_and(|topics| !topics.matches(name) || self.grants.reserved.has(name))
        {
            let (topic, processor) = (topic(), &self.processor);
            Some(format!(
                "the handler may not produce to {topic}: add \"{topic}\" to `outputs` under [processors.{processor}]"
            ))
        } else if output.partition.is_some_and(|partition| partition < 0) {
            Some(format!("the output to {} has a negative partition", topic()))
        } else if output.timestamp_ms.is_some_and(|millis| millis <= 0) {
            Some(format!("the output to {} has a timestamp that is not positive", topic()))
        } else {
            None
        }
    }
}
