use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::bits::{GapWriter, gap_bits, put_varint};
use super::{
    ACKS, ATTEMPTS, Checkpoint, FIRST_PARTITIONS, FRAME_BYTES, HISTORY, MARKER, PADDING,
    TOPIC_ENTRIES, TOPIC_ID, Unfinished, raw_capacity,
};
use crate::LogHistory;

impl Checkpoint {
    /// Encodes the metadata in at most `max_bytes`. Attempt details that do not fit are left out,
    /// those of the newest records first.
    ///
    /// The core admits only as many records as leave room for every ack. Should the limit drop
    /// below that, the high-water mark is lowered, which can repeat records but never skips one.
    pub fn encode(&self, max_bytes: usize) -> String {
        self.sections(max_bytes).map(seal).unwrap_or_default()
    }

    /// Like `encode`, but padded to about `padded_bytes`, to see whether the broker takes that
    /// much.
    pub(crate) fn encode_padded(&self, max_bytes: usize, padded_bytes: usize) -> String {
        let mut raw = self.sections(max_bytes).unwrap_or_else(|| varints([self.base as u64]));
        // The section's tag and length take 3 bytes, and the checksum 4.
        let padding = raw_capacity(padded_bytes).saturating_sub(raw.len() + 7);
        put_section(&mut raw, PADDING, &vec![0; padding]);
        seal(raw)
    }

    fn sections(&self, max_bytes: usize) -> Option<Vec<u8>> {
        let room = raw_capacity(max_bytes).checked_sub(FRAME_BYTES)?;
        let extras = self.extras_within(room / 2);
        let room = room - extras.len();
        let mut raw = Vec::new();
        put_varint(&mut raw, self.base as u64);
        let id = [self.topic_id.0.to_be_bytes(), self.topic_id.1.to_be_bytes()];
        put_section(&mut raw, TOPIC_ID, id.as_flattened());
        if let Some(count) = self.first_partitions {
            put_section(&mut raw, FIRST_PARTITIONS, &varints([count.into()]));
        }
        if self.high_water > self.base {
            let (listed, high_water, gaps) = self.gaps_within(room * 8);
            let mut acks = varints([(high_water - self.base) as u64, listed.len() as u64]);
            acks.extend(&gaps);
            put_section(&mut raw, ACKS, &acks);
            if let Some(attempts) = self.attempts_within(listed, room - gaps.len()) {
                put_section(&mut raw, ATTEMPTS, &attempts);
            }
        }
        raw.extend(extras);
        Some(raw)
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

    /// Encodes as many unfinished offsets as fit. Returns those, the high-water mark that is safe
    /// for them, and the encoded gaps.
    fn gaps_within(&self, mut room_bits: usize) -> (&[Unfinished], i64, Vec<u8>) {
        let mut writer = GapWriter::default();
        let mut previous = self.base - 1;
        for (count, next) in self.unfinished.iter().enumerate() {
            let gap = next.offset.abs_diff(previous);
            let Some(left) = room_bits.checked_sub(gap_bits(gap)) else {
                return (&self.unfinished[..count], next.offset, writer.bytes);
            };
            room_bits = left;
            writer.push(gap);
            previous = next.offset;
        }
        (&self.unfinished, self.high_water, writer.bytes)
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
                (u64::from(entry.failed_attempts) << 1) | u64::from(entry.rejected),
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
