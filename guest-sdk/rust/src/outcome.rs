use std::fmt::Display;

use serde::Serialize;

use crate::{Error, Header, Result, Verdict};

/// A verdict, which takes effect once the broker has confirmed every output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Outcome {
    pub verdict: Verdict,
    pub outputs: Vec<Output>,
}

impl Outcome {
    pub fn ack() -> Self {
        Self { verdict: Verdict::Ack, outputs: Vec::new() }
    }

    /// Short for [`Error::retry`] as an outcome.
    pub fn retry(reason: impl Display) -> Self {
        Error::retry(reason).into()
    }

    /// Short for [`Error::reject`] as an outcome.
    pub fn reject(reason: impl Display) -> Self {
        Error::reject(reason).into()
    }

    /// Adds a record for the host to produce.
    pub fn output(mut self, output: Output) -> Self {
        self.outputs.push(output);
        self
    }

    pub fn is_ack(&self) -> bool {
        self.verdict == Verdict::Ack
    }

    pub fn is_retry(&self) -> bool {
        matches!(self.verdict, Verdict::Retry { .. })
    }

    pub fn is_reject(&self) -> bool {
        matches!(self.verdict, Verdict::Reject { .. })
    }
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::ack()
    }
}

impl From<Error> for Outcome {
    fn from(Error(verdict): Error) -> Self {
        Self { verdict, outputs: Vec::new() }
    }
}

impl<T: Into<Outcome>> From<Result<T>> for Outcome {
    fn from(result: Result<T>) -> Self {
        result.map_or_else(Into::into, Into::into)
    }
}

/// What a batch handler may return.
pub trait IntoOutcomes {
    fn into_outcomes(self, records: usize) -> Vec<Outcome>;
}

impl IntoOutcomes for Vec<Outcome> {
    fn into_outcomes(self, _: usize) -> Vec<Outcome> {
        self
    }
}

impl IntoOutcomes for () {
    fn into_outcomes(self, records: usize) -> Vec<Outcome> {
        vec![Outcome::ack(); records]
    }
}

impl<T: IntoOutcomes> IntoOutcomes for Result<T> {
    fn into_outcomes(self, records: usize) -> Vec<Outcome> {
        self.map_or_else(|error| vec![error.into(); records], |all| all.into_outcomes(records))
    }
}

/// A record for the host to produce. Its topic must be in the processor's `outputs`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Output {
    pub topic: String,
    /// Absent: chosen from the key, as Kafka's Java producer would.
    pub partition: Option<i32>,
    /// Absent: now.
    pub timestamp_ms: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

impl Output {
    /// With no value set, the output is a tombstone.
    pub fn to(topic: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            partition: None,
            timestamp_ms: None,
            key: None,
            value: None,
            headers: Vec::new(),
        }
    }

    pub fn key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn value(self, value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..self }
    }

    /// Sets the value to JSON. Rejects the record if `value` has no JSON form.
    pub fn json(self, value: &impl Serialize) -> Result<Self> {
        Ok(self.value(to_json(value)?))
    }

    /// Likewise the key.
    pub fn key_json(self, key: &impl Serialize) -> Result<Self> {
        Ok(self.key(to_json(key)?))
    }

    pub fn header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push(Header { name: name.into(), value: Some(value.into()) });
        self
    }

    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn timestamp_ms(self, millis: i64) -> Self {
        Self { timestamp_ms: Some(millis), ..self }
    }
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(|error| Error::reject(format_args!("the output has no JSON form: {error}")))
}
