use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::bits::{GapWriter, gap_bits, put_varint};
use super::{
    ACKS, ATTEMPTS, CHANGELOG, Checkpoint, DEFAULT_MAX_BYTES, FIRST_PARTITIONS, FRAME_BYTES,
    HISTORY, KEPT_ATTEMPTS, MARKER, PADDING, TOPIC_ENTRIES, TOPIC_ID, Unfinished, raw_capacity,
};
use crate::{ChangelogMark, LogHistory};

/// How metadata is fitted to what the broker takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub max_bytes: usize,
    /// Every ack and every kept attempt is written, even if that passes `max_bytes`.
    pub is_whole: bool,
    /// It is padded to the default size, to see whether the broker takes that much.
    pub is_padded: bool,
}

impl Checkpoint {
    /// Encodes the metadata in at most `max_bytes`. Attempt details that do not fit are left out,
    /// those of the newest records first.
    ///
    /// The core admits only as many records as leave room for every ack. Should the limit drop
    /// below that, the high-water mark is lowered, which can repeat records but never skips one.
    pub fn encode(&self, max_bytes: usize) -> String {
        self.encode_as(Layout { max_bytes, is_whole: false, is_padded: false })
    }

    /// Encodes metadata that sheds no ack, no kept attempt and no changelog mark.
    pub fn encode_whole(&self) -> String {
        self.encode_as(Layout { max_bytes: DEFAULT_MAX_BYTES, is_whole: true, is_padded: false })
    }

    /// Encodes all of it, for a place that has no limit.
    pub(crate) fn encode_unlimited(&self) -> String {
        self.encode_as(Layout { max_bytes: 1 << 30, is_whole: true, is_padded: false })
    }

    pub(crate) fn encode_as(&self, layout: Layout) -> String {
        let sections = self.sections(layout);
        if !layout.is_padded {
            return sections.map(seal).unwrap_or_default();
        }
        let mut raw = sections.unwrap_or_else(|| varints([self.base as u64]));
        // The section's tag and length take 3 bytes, and the checksum 4.
        let padding = raw_capacity(DEFAULT_MAX_BYTES).saturating_sub(raw.len() + 7);
        put_section(&mut raw, PADDING, &vec![0; padding]);
        seal(raw)
    }

    /// The highest mark below which the gaps take at most `room_bits`.
    pub(crate) fn mark_within(&self, mut room_bits: usize) -> i64 {
        let mut previous = self.base - 1;
        for next in &self.unfinished {
            let bits = gap_bits(next.offset.abs_diff(previous));
            let Some(left) = room_bits.checked_sub(bits) else { return next.offset };
            (room_bits, previous) = (left, next.offset);
        }
        self.high_water
    }

    fn sections(&self, Layout { max_bytes, is_whole, .. }: Layout) -> Option<Vec<u8>> {
        let room = raw_capacity(max_bytes).checked_sub(FRAME_BYTES).or(is_whole.then_some(0))?;
        let required = if is_whole { self.required_sections() } else { Vec::new() };
        let room = room.saturating_sub(required.len());
        let mut extras = self.extras_within(room / 2);
        let high_water = match is_whole {
            true => self.high_water,
            false => self.mark_within((room - extras.len()) * 8),
        };
        let listed = &self.unfinished[..self.unfinished.partition_point(|u| u.offset < high_water)];
        let gaps = gaps_between(self.base, listed);
        if gaps.len() + extras.len() > room {
            extras.clear();
        }
        let mut raw = Vec::new();
        put_varint(&mut raw, self.base as u64);
        put_section(&mut raw, TOPIC_ID, &u128::from(self.topic_id).to_be_bytes());
        if let Some(count) = self.first_partitions {
            put_section(&mut raw, FIRST_PARTITIONS, &varints([count.into()]));
        }
        if self.high_water > self.base {
            let mut acks = varints([(high_water - self.base) as u64, listed.len() as u64]);
            acks.extend(&gaps);
            put_section(&mut raw, ACKS, &acks);
            let room = room.saturating_sub(extras.len() + gaps.len());
            if let Some(attempts) = self.attempts_within(listed, room) {
                put_section(&mut raw, ATTEMPTS, &attempts);
            }
        }
        raw.extend(extras);
        raw.extend(required);
        Some(raw)
    }

    /// The sections without which a transaction's commit would not be the whole truth.
    fn required_sections(&self) -> Vec<u8> {
        let (mut sections, mut kept, mut next_index) = (Vec::new(), self.handler.to_vec(), 0);
        for (index, entry) in self.unfinished.iter().enumerate().filter(|(_, entry)| entry.kept) {
            kept.extend(varints([(index - next_index) as u64, marks(entry)]));
            next_index = index + 1;
        }
        if next_index > 0 {
            put_section(&mut sections, KEPT_ATTEMPTS, &kept);
        }
        if let Some(ChangelogMark { topic_id, start, end, partitions }) = self.changelog {
            let numbers = varints([start as u64, end as u64, partitions as u64]);
            put_section(
                &mut sections,
                CHANGELOG,
                &[&u128::from(topic_id).to_be_bytes(), &*numbers].concat(),
            );
        }
        sections
    }

    /// Encodes the sections for the history and the topic entries, each only if it fits in `room`.
    fn extras_within(&self, room: usize) -> Vec<u8> {
        let history = self.history.as_ref().map(history_bytes);
        let entries = (self.topic_entries.as_ref())
            .map(|entries| entries.iter().flat_map(|entry| entry.to_be_bytes()).collect());
        let mut extras = Vec::new();
        for (tag, body) in [(HISTORY, history), (TOPIC_ENTRIES, entries)] {
            let before = extras.len();
            body.iter().for_each(|body: &Vec<u8>| put_section(&mut extras, tag, body));
            if extras.len() > room {
                extras.truncate(before);
            }
        }
        extras
    }

    fn attempts_within(&self, listed: &[Unfinished], room: usize) -> Option<Vec<u8>> {
        let first_due = listed.iter().filter_map(|u| u.due_secs).min().unwrap_or(0);
        let mut section = self.handler.to_vec();
        put_varint(&mut section, first_due);
        let header_len = section.len();
        let mut next_index = 0;
        for (index, entry) in listed.iter().enumerate() {
            if !entry.has_history() {
                continue;
            }
            let bytes = varints([
                (index - next_index) as u64,
                marks(entry),
                entry.due_secs.map_or(0, |due| due - first_due + 1),
            ]);
            if section.len() - header_len + bytes.len() > room {
                break;
            }
            section.extend(bytes);
            next_index = index + 1;
        }
        (section.len() > header_len).then_some(section)
    }
}

fn gaps_between(base: i64, listed: &[Unfinished]) -> Vec<u8> {
    let (mut writer, mut previous) = (GapWriter::default(), base - 1);
    for next in listed {
        writer.push(next.offset.abs_diff(previous));
        previous = next.offset;
    }
    writer.bytes
}

fn marks(entry: &Unfinished) -> u64 {
    (u64::from(entry.failed_attempts) << 1) | u64::from(entry.rejected)
}

/// Turns the raw bytes into metadata, with the checksum, base64 and the marker.
fn seal(mut raw: Vec<u8>) -> String {
    raw.extend(crc32fast::hash(&raw).to_be_bytes());
    format!("{MARKER}{}", STANDARD_NO_PAD.encode(raw))
}

fn history_bytes(history: &LogHistory) -> Vec<u8> {
    let &LogHistory { ref terms, newest_ms, records_end, end } = history;
    let mut bytes = varints([end as u64, end.abs_diff(records_end), newest_ms as u64]);
    for term in terms {
        let epoch = term.leader_epoch.wrapping_add(1) as u32;
        bytes.extend(varints([epoch.into(), records_end.abs_diff(term.first_offset)]));
    }
    bytes
}

fn varints<const N: usize>(values: [u64; N]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for value in values {
        put_varint(&mut bytes, value);
    }
    bytes
}

fn put_section(out: &mut Vec<u8>, tag: u64, body: &[u8]) {
    put_varint(out, tag);
    put_varint(out, body.len() as u64);
    out.extend(body);
}
