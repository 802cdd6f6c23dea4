//! A record that the host moved to a topic of its own keeps its identity in headers. They are a
//! stored format, laid out in `docs/formats.md`.

use std::sync::Arc;

use crate::{Header, HeaderRef, Origin, Output, Record, Topic};

const FIRST_HEADER: &str = "penstock.origin.version";
const HEADERS: [&str; 5] = [
    "penstock.origin.topic",
    "penstock.origin.topic.id",
    "penstock.origin.partition",
    "penstock.origin.offset",
    "penstock.origin.timestamp",
];

const ATTEMPTS: &str = "penstock.origin.attempts";
const DUE: &str = "penstock.origin.due";

/// The headers that the host added after a record's own.
pub struct Trailer<'a>(Vec<HeaderRef<'a>>);

impl Trailer<'_> {
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.iter().find(|header| header.0 == name.as_bytes())?.1?).ok()
    }

    pub fn parse<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// `names` are the headers of the topic, its id, the partition, the offset and the timestamp.
    pub(crate) fn origin(&self, names: [&str; 5]) -> Option<Origin> {
        let name = self.text(names[0]).filter(|name| Topic::is_valid_name(name))?;
        let id = u128::from_str_radix(self.text(names[1])?, 16).ok()?;
        Some(Origin {
            topic: Topic { name: name.into(), id: id.into() },
            partition: self.parse(names[2])?,
            offset: self.parse(names[3])?,
            timestamp_ms: Some(self.parse(names[4])?).filter(|&millis| millis != -1),
            failed_attempts: self.parse(ATTEMPTS).unwrap_or(0),
            due_ms: self.parse(DUE),
        })
    }
}

impl Record {
    /// The record without the trailer that starts at the last header of this name, and that trailer.
    pub(crate) fn split_trailer(&self, first: &str) -> Option<(Self, Trailer<'_>)> {
        let mut own: Vec<HeaderRef<'_>> = self.headers().collect();
        let trailer = own.split_off(own.iter().rposition(|header| header.0 == first.as_bytes())?);
        Some((self.with_content(self.value(), &own), Trailer(trailer)))
    }

    /// Takes the origin out of the headers. Only for the host's own topics, since anyone who can
    /// produce to the others could forge an identity.
    pub fn unwrapped(self) -> Self {
        let unwrap = |(mut record, trailer): (Self, Trailer<'_>)| {
            record.origin = Some(Arc::new(trailer.origin(HEADERS)?));
            Some(record)
        };
        self.split_trailer(FIRST_HEADER).and_then(unwrap).unwrap_or(self)
    }

    /// The same key, value and headers, with a fresh timestamp: an old one could expire on arrival.
    pub fn copy_to(&self, topic: &str) -> Output {
        let header = |(name, value): HeaderRef<'_>| Header {
            name: name.to_vec(),
            value: value.map(<[u8]>::to_vec),
        };
        Output {
            topic: topic.to_owned(),
            key: self.key().map(<[u8]>::to_vec),
            value: self.value().map(<[u8]>::to_vec),
            headers: self.headers().map(header).collect(),
            ..Output::default()
        }
    }

    /// A copy that [`unwrapped`](Self::unwrapped) turns back into this record from `origin`.
    pub fn wrapped(&self, topic: &str, origin: &Origin) -> Output {
        let mut copy = self.copy_to(topic);
        copy.add_header(FIRST_HEADER, 1);
        copy.add_header(HEADERS[0], &origin.topic.name);
        copy.add_header(HEADERS[1], origin.topic.id);
        copy.add_header(HEADERS[2], origin.partition);
        copy.add_header(HEADERS[3], origin.offset);
        copy.add_header(HEADERS[4], origin.timestamp_ms.unwrap_or(-1));
        copy.add_header(ATTEMPTS, origin.failed_attempts);
        origin.due_ms.into_iter().for_each(|due| copy.add_header(DUE, due));
        copy
    }

    /// Its origin, given where it was read.
    pub fn identity(&self, topic: &Topic, partition: i32) -> Origin {
        let here = || Origin {
            topic: topic.clone(),
            partition,
            offset: self.offset,
            timestamp_ms: self.timestamp_ms(),
            failed_attempts: 0,
            due_ms: None,
        };
        self.origin.as_deref().map_or_else(here, Origin::clone)
    }
}
