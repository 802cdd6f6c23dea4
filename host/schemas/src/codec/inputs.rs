//! From a record to the same with JSON.

use std::sync::Arc;

use penstock_core::{HeaderRef, Record, TimerCall};

use super::{Codec, Trouble, wait};
use crate::bytes::Bytes;
use crate::frame::SchemaId;
use crate::registry::{Miss, Pick, Registry};
use crate::schema::Schema;
use crate::{Format, Part, Side};

impl Codec {
    /// `None` if its topic is not typed. A key or a value that is absent stays so.
    pub fn decode(&self, topic: &str, record: &Record) -> Result<Option<Record>, Trouble> {
        let Some(format) = self.formats.of(topic) else { return Ok(None) };
        let (mut key, mut value) = (None, None);
        for (side, part) in format.parts() {
            let (bytes, json) = if side == Side::Key {
                (record.key(), &mut key)
            } else {
                (record.value(), &mut value)
            };
            *json = bytes
                .map(|bytes| self.decode_part((topic, format), (side, part), record, bytes))
                .transpose()?;
        }
        // A handler that passes its headers on must not pass on an id that no longer holds.
        let is_id = |(name, _): &HeaderRef<'_>| {
            format.parts().any(|(side, _)| *name == side.header().as_bytes())
        };
        let headers = Vec::from_iter(record.headers().filter(|header| !is_id(header)));
        Ok(Some(record.with_parts(
            key.as_deref().or(record.key()),
            value.as_deref().or(record.value()),
            &headers,
        )))
    }

    fn decode_part(
        &self,
        (topic, format): (&str, &Format),
        (side, part): (Side, &Part),
        record: &Record,
        bytes: &[u8],
    ) -> Result<Vec<u8>, Trouble> {
        let Some(registry) = &self.registry else {
            return part.check_with_files(side, bytes).map_err(|misfit| {
                Trouble::Misfit(format!("the {side} does not fit its schema file: {misfit}"))
            });
        };
        let misfit = |id: SchemaId| {
            move |misfit| Trouble::Misfit(format!("the {side} does not fit schema {id}: {misfit}"))
        };
        // A timer has its key's bytes, and none of the headers that came with them.
        let is_timer = record.offset < 0 || TimerCall::of(record).is_some();
        if is_timer && format.id_in_header {
            let subject = part.subject_for(topic, side, None).unwrap_or_default();
            // If it does not fit, its writer may have put the id before it.
            if let Ok(json) = part.print(&timer_schema(registry, &subject, part)?, bytes) {
                return Ok(json);
            }
        }
        let header = record.header(side.header());
        let mut rest = Bytes(header.unwrap_or(bytes));
        let id = SchemaId::read(&mut rest).ok_or_else(|| {
            let fix = match is_timer {
                true => "a timer has no headers, so check `id_in` and `key_version` in `formats`",
                false => "no registry's serializer wrote it, so check `formats`",
            };
            Trouble::Misfit(format!("the {side} does not begin with a schema's id; {fix}"))
        })?;
        let schema = registry.by_id(id, part.subject.as_deref()).map_err(|miss| match miss {
            Some(Miss::Unknown(text) | Miss::Unusable(text)) => Trouble::UnknownSchema(text),
            other => Trouble::Waits(wait(other, None)),
        })?;
        let schema = schema.read_choice(format.counts_maps, &mut rest).map_err(misfit(id))?;
        part.print(&schema, if header.is_some() { bytes } else { rest.0 }).map_err(misfit(id))
    }
}

/// The latest version will not do: one with its fields in another order would read a wrong key.
fn timer_schema(registry: &Arc<Registry>, subject: &str, part: &Part) -> Result<Schema, Trouble> {
    let waits = |miss| Trouble::Waits(wait(miss, None));
    let unpinned =
        "a timer's key has lost the header with its schema's id; set `key_version` in `formats`";
    let version = part.version.ok_or_else(|| waits(Some(Miss::Unusable(unpinned.to_owned()))))?;
    let schema = registry.by_subject(subject, &Pick::Version(version)).map_err(waits)?.schema;
    Ok(part.type_name.as_deref().and_then(|name| schema.named(name)).unwrap_or(schema))
}
