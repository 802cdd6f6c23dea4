//! From a record to the same with JSON.

use penstock_core::{HeaderRef, Record};

use super::{Codec, Trouble, wait};
use crate::bytes::Bytes;
use crate::frame::SchemaId;
use crate::registry::{Miss, Pick};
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
        if record.offset < 0 && format.id_in_header {
            let subject = part.subject_for(topic, side, None).unwrap_or_default();
            let found =
                registry.by_subject(&subject, &part.version.map_or(Pick::Latest, Pick::Version));
            let found = found.map_err(|miss| Trouble::Waits(wait(miss, None)))?;
            let schema = part.type_name.as_deref().and_then(|name| found.schema.named(name));
            return part
                .print(schema.as_ref().unwrap_or(&found.schema), bytes)
                .map_err(misfit(found.id));
        }
        let header = record.header(side.header());
        let mut rest = Bytes(header.unwrap_or(bytes));
        let id = SchemaId::read(&mut rest).ok_or_else(|| {
            Trouble::Misfit(format!("the {side} does not begin with a schema's id, so no registry's serializer wrote it; check `formats`"))
        })?;
        let subject = || part.subject_for(topic, side, None).filter(|_| part.subject.is_some());
        let schema = registry.by_id(id, subject).map_err(|miss| match miss {
            Some(Miss::Unknown(text) | Miss::Unusable(text)) => Trouble::UnknownSchema(text),
            other => Trouble::Waits(wait(other, None)),
        })?;
        let schema = schema.read_choice(format.counts_maps, &mut rest).map_err(misfit(id))?;
        part.print(&schema, if header.is_some() { bytes } else { rest.0 }).map_err(misfit(id))
    }
}
