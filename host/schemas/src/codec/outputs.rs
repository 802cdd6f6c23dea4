//! From an output with JSON to the same, encoded.

use std::sync::Arc;

use penstock_core::{Header, Output, Wait};

use super::{Codec, Trouble, no_such_type, wait};
use crate::misfit::{Fit, Misfit};
use crate::registry::{Miss, Pick, Registered, Registry};
use crate::{Format, Part, Side};

/// An output's key or value.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub topic: &'a str,
    pub format: &'a Format,
    pub side: Side,
    pub part: &'a Part,
}

/// The bytes, and the header that has their schema's id if they do not.
type Encoded = (Vec<u8>, Option<Vec<u8>>);

impl Codec {
    /// Whether calls may start. An output that had to wait would have its call made again, so none
    /// starts before the registry has answered for these topics.
    pub fn check_outputs<'a>(
        &'a self,
        topics: impl Iterator<Item = &'a String>,
    ) -> Result<(), Wait> {
        let (Some(registry), mut waits) = (&self.registry, None) else { return Ok(()) };
        for (subject, pick) in
            topics.flat_map(|topic| self.places(topic)).filter_map(|place| place.schema(None).ok())
        {
            if let Err(miss @ (None | Some(Miss::NoAnswer(_)))) =
                registry.by_subject(&subject, &pick)
            {
                waits = Some(wait(miss, None));
            }
        }
        waits.map_or(Ok(()), Err)
    }

    /// Whether a record whose output had to wait may be called again.
    pub fn check_awaited(&self, awaited: &Wait) -> Result<(), Wait> {
        let Some((registry, key)) = self.registry.as_ref().zip(awaited.subject.as_ref()) else {
            return Ok(());
        };
        registry.has_answer(key).map_err(|miss| wait(miss, Some(key.clone())))
    }

    /// `awaited` is what its record has last waited for.
    pub fn encode(&self, output: &mut Output, awaited: Option<&Wait>) -> Result<(), Trouble> {
        let Output { topic, key, value, headers, .. } = output;
        for place in self.places(topic) {
            let name = place.side.header().as_bytes();
            headers.retain(|header| header.name != name);
            let Some(bytes) = (if place.side == Side::Key { &mut *key } else { &mut *value })
            else {
                continue;
            };
            let (encoded, header) = match &self.registry {
                Some(registry) => self.encode_part(registry, place, bytes, awaited)?,
                None => (
                    place
                        .part
                        .check_with_files(place.side, bytes)
                        .map_err(|misfit| place.trouble("its schema file", &misfit))?,
                    None,
                ),
            };
            *bytes = encoded;
            headers.extend(header.map(|value| Header { name: name.into(), value: Some(value) }));
        }
        Ok(())
    }

    pub(super) fn places<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = Place<'a>> {
        let format = self.formats.of(topic).into_iter();
        format.flat_map(move |format| {
            format.parts().map(move |(side, part)| Place { topic, format, side, part })
        })
    }

    fn encode_part(
        &self,
        registry: &Arc<Registry>,
        place: Place<'_>,
        bytes: &[u8],
        awaited: Option<&Wait>,
    ) -> Result<Encoded, Trouble> {
        let early = |misfit| place.trouble("its format", &misfit);
        let given =
            place.part.names_types.then(|| place.part.parse(bytes)).transpose().map_err(early)?;
        let type_name = given.and_then(|typed| typed.type_name);
        let (subject, pick) = place.schema(type_name.as_deref()).map_err(early)?;
        let waits = |miss| {
            let key = pick.key(&subject);
            let blames_handler = registry.has_answered_since(&key, self.created);
            Trouble::Waits(Wait { blames_handler, ..wait(miss, Some(key)) })
        };
        let found = registry.by_subject(&subject, &pick).map_err(waits)?;
        self.write(place, &found, type_name.as_deref(), bytes).map_err(|misfit| {
            let key = pick.key(&subject);
            // A new field and its schema arrive together, and the host may not have heard of the schema.
            let is_final = self.formats.is_dry_run
                || awaited.is_some_and(|awaited| awaited.subject.as_ref() == Some(&key));
            match !is_final && registry.doubt(&key) {
                true => waits(None),
                false => place.trouble(&format!("version {} of {subject}", found.version), &misfit),
            }
        })
    }

    fn write(
        &self,
        Place { format, side, part, .. }: Place<'_>,
        found: &Registered,
        type_name: Option<&str>,
        bytes: &[u8],
    ) -> Fit<Encoded> {
        let type_name = type_name.or(part.type_name.as_deref());
        let named = type_name
            .map(|name| found.schema.named(name).ok_or_else(|| no_such_type(type_name)))
            .transpose()?;
        let (schema, mut out) =
            (named.as_ref().unwrap_or(&found.schema), Vec::with_capacity(16 + bytes.len() / 2));
        found.guid.filter(|_| format.id_in_header).unwrap_or(found.id).write(&mut out);
        schema.write_choice(format.counts_maps, &mut out);
        let start = out.len();
        schema.encode(part.parse_for(schema, side, bytes, &mut Vec::new())?.json, &mut out)?;
        Ok(match () {
            () if self.formats.is_dry_run => (part.print(schema, &out[start..])?, None),
            () if format.id_in_header => (out.split_off(start), Some(out)),
            () => (out, None),
        })
    }
}

impl Place<'_> {
    /// The subject, and which of its schemas.
    pub fn schema(self, type_name: Option<&str>) -> Fit<(String, Pick)> {
        let Self { topic, format, side, part } = self;
        let subject = part.subject_for(topic, side, type_name).ok_or_else(|| {
            Misfit::new("has no type to name its subject; set `type` or `name_types` in `formats`")
        })?;
        let type_name = type_name.or(part.type_name.as_deref());
        Ok((
            subject,
            match part.files.as_ref().filter(|_| format.registers) {
                Some(files) => Pick::Register(
                    files.find(type_name).ok_or_else(|| no_such_type(type_name))?.sources,
                ),
                None => part.version.map_or(Pick::Latest, Pick::Version),
            },
        ))
    }

    fn trouble(self, schema: &str, misfit: &Misfit) -> Trouble {
        Trouble::Misfit(format!(
            "the {} of the output to {} does not fit {schema}: {misfit}",
            self.side, self.topic
        ))
    }
}
