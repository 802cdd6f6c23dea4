//! Which record a redriven dead letter stands for, so that all its copies together apply once.

use crate::{DeadLetter, Origin, Output, Record, TimerCall, Topic};

/// A stored format, laid out in `docs/formats.md`.
const HEADER: &str = "penstock.redriven";

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LetterId {
    pub topic: Topic,
    pub partition: i32,
    /// The offset at which it was first read, or a timer's number with a minus sign.
    pub position: i64,
    /// Of its key and value, since a log that is cut back gives an offset out again.
    pub seal: u32,
}

/// What a record's end means for the notes of which letters were applied.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum LetterEnd {
    /// A copy was acked. It fails as a duplicate if the letter is noted, and notes it otherwise.
    Acked,
    /// A copy was given up on. It fails likewise, and notes nothing.
    GivenUp,
    /// The record itself becomes a letter. Any note is from before a reset, and goes.
    New,
}

impl LetterId {
    /// For a record that was read at `here`, which `is_redrive_topic` or not.
    pub(crate) fn of(
        record: &Record,
        here: (&Topic, i32),
        is_redrive_topic: bool,
        group: &str,
    ) -> Option<Self> {
        (is_redrive_topic || record.header(HEADER).is_some()).then_some(())?;
        let origin = record.identity(here.0, here.1);
        let position =
            marked(record, &origin, group).or(is_redrive_topic.then_some(origin.offset))?;
        Some(Self { position, ..Self::own(record, here, group) })
    }

    /// That of the letter which this record would become.
    pub(crate) fn own(record: &Record, here: (&Topic, i32), group: &str) -> Self {
        let origin = record.identity(here.0, here.1);
        let seal = seal(record, &origin, group);
        Self { topic: origin.topic, partition: origin.partition, position: origin.offset, seal }
    }
}

impl DeadLetter {
    /// A copy in the source topic gets a new offset, so it has to carry its old one.
    pub fn mark(&self, copy: &mut Output) {
        let Self { record, origin, group, .. } = self;
        if marked(record, origin, group).is_none() {
            let timer = TimerCall::of(record).filter(|_| origin.offset < 0);
            let position = timer.map_or(origin.offset, |timer| -(timer.number as i64));
            copy.add_header(HEADER, format!("{position}:{:08x}", seal(record, origin, group)));
        }
    }
}

fn marked(record: &Record, origin: &Origin, group: &str) -> Option<i64> {
    let (position, sealed) = str::from_utf8(record.header(HEADER)?).ok()?.split_once(':')?;
    position
        .parse()
        .ok()
        .filter(|_| u32::from_str_radix(sealed, 16) == Ok(seal(record, origin, group)))
}

/// Handlers copy headers to their outputs, and those must not pass for the letter.
fn seal(record: &Record, origin: &Origin, group: &str) -> u32 {
    let mut sum = crc32fast::Hasher::new();
    sum.update(format!("{group}/{}/{}/", origin.topic.name, origin.partition).as_bytes());
    [record.key(), record.value()].into_iter().flatten().for_each(|bytes| sum.update(bytes));
    sum.finalize()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TopicId;

    #[test]
    fn a_mark_of_version_1_names_its_letter_and_no_other_record() {
        let topic = Topic { name: "in".into(), id: TopicId(1, 2) };
        let position = |value: &[u8], group| {
            let headers = [(HEADER.as_bytes(), Some(&b"7:7ffc6707"[..]))];
            let record = Record::new(90, None, Some(b"k"), Some(value), &headers);
            LetterId::of(&record, (&topic, 3), false, group).map(|letter| letter.position)
        };
        assert_eq!(
            [position(b"v", "g"), position(b"w", "g"), position(b"v", "h")],
            [Some(7), None, None]
        );
    }
}
