//! Which letters of one partition have been redriven. As text, this is a stored format, laid out in
//! `docs/formats.md`.

use std::ops::Range;

use penstock_core::{Record, TopicId};

/// With offsets of 9 digits, so many take 800 KB.
pub const MAX_RANGES: usize = 40_000;

#[derive(Default)]
pub struct Done {
    /// How often the log was found to be cut back. That voids the notes from before.
    cuts: u32,
    /// The latest leader epoch and timestamp of these letters. One that took the offset of a lost
    /// letter has a later one.
    epoch: i32,
    newest_ms: i64,
    /// Ascending, and with room between each two.
    ranges: Vec<Range<i64>>,
}

impl Done {
    /// What is noted about an earlier topic of the same name does not count.
    pub fn decode(note: &[u8], id: TopicId) -> Option<Self> {
        let fields: Vec<&str> = str::from_utf8(note).ok()?.split(':').collect();
        let ["psr2", noted, ranges, cuts, epoch, newest_ms] = fields[..] else { return None };
        let (cuts, epoch, newest_ms) =
            (cuts.parse().ok()?, epoch.parse().ok()?, newest_ms.parse().ok()?);
        let done = Self { cuts, epoch, newest_ms, ..Self::of_ranges(ranges)? };
        Some(if noted == id.to_string() { done } else { Self::default() })
    }

    /// It says nothing of the letters themselves, so [`see`](Self::see) each of them.
    pub fn decode_first_format(note: &[u8], id: TopicId) -> Option<Self> {
        let (noted, ranges) = str::from_utf8(note).ok()?.strip_prefix("psr1:")?.split_once(':')?;
        Self::of_ranges(if noted == id.to_string() { ranges } else { "" })
    }

    fn of_ranges(text: &str) -> Option<Self> {
        let mut done = Self::default();
        for range in text.split(',').filter(|range| !range.is_empty()) {
            let (first, last) = range.split_once('-')?;
            done.add(first.parse().ok()?..last.parse::<i64>().ok()?.checked_add(1)?);
        }
        Some(done)
    }

    pub fn encode(&self, id: TopicId) -> String {
        let ranges: Vec<String> =
            self.ranges.iter().map(|range| format!("{}-{}", range.start, range.end - 1)).collect();
        format!("psr2:{id}:{}:{}:{}:{}", ranges.join(","), self.cuts, self.epoch, self.newest_ms)
    }

    /// Every record that a range covers has to be seen.
    pub fn see(&mut self, record: &Record) {
        self.epoch = self.epoch.max(record.leader_epoch);
        self.newest_ms = self.newest_ms.max(record.timestamp_ms().unwrap_or(0));
    }

    pub fn is_older_than(&self, record: &Record) -> bool {
        record.leader_epoch > self.epoch || record.timestamp_ms() > Some(self.newest_ms)
    }

    pub fn add(&mut self, range: Range<i64>) {
        if !range.is_empty() {
            let first = self.ranges.partition_point(|old| old.end < range.start);
            let touched = first..self.ranges.partition_point(|old| old.start <= range.end);
            let join =
                |all: Range<i64>, old: &Range<i64>| all.start.min(old.start)..all.end.max(old.end);
            let joined = self.ranges[touched.clone()].iter().fold(range, join);
            self.ranges.splice(touched, [joined]);
        }
    }

    pub fn contains(&self, offset: i64) -> bool {
        self.covers(&(offset..offset + 1))
    }

    pub fn covers(&self, offsets: &Range<i64>) -> bool {
        let next = self.ranges.get(self.ranges.partition_point(|range| range.end < offsets.end));
        offsets.is_empty() || next.is_some_and(|range| range.start <= offsets.start)
    }

    /// Whether the note would still fit in a message, with these offsets added.
    pub fn has_room_for(&self, more: &[Range<i64>]) -> bool {
        let mut all = Self { ranges: self.ranges.clone(), ..*self };
        more.iter().for_each(|range| all.add(range.clone()));
        all.ranges.len() <= MAX_RANGES.max(self.ranges.len())
    }

    /// A note of just these ranges, which a reader joins to the rest.
    pub fn part(&self, ranges: Vec<Range<i64>>) -> Self {
        Self { ranges, ..*self }
    }

    pub fn runs(&self) -> usize {
        self.ranges.len()
    }

    /// Forgets the offsets from this one on.
    pub fn cut(&mut self, offset: i64) {
        (self.ranges, self.cuts) = (self.within(0..offset), self.cuts.saturating_add(1));
    }

    pub fn would_grow_by(&self, other: &Self) -> bool {
        let is_new = |range: &Range<i64>| !self.covers(range);
        other.cuts == self.cuts && other.ranges.iter().any(is_new)
    }

    pub fn join(&mut self, other: Self) {
        if other.cuts > self.cuts {
            *self = other;
        } else if other.cuts == self.cuts {
            self.epoch = self.epoch.max(other.epoch);
            self.newest_ms = self.newest_ms.max(other.newest_ms);
            other.ranges.into_iter().for_each(|range| self.add(range));
        }
    }

    pub fn end(&self) -> Option<i64> {
        self.ranges.last().map(|range| range.end)
    }

    pub fn within(&self, bounds: Range<i64>) -> Vec<Range<i64>> {
        clip(self.ranges.iter().cloned(), &bounds)
    }

    pub fn gaps(&self, bounds: Range<i64>) -> Vec<Range<i64>> {
        let starts = [bounds.start].into_iter().chain(self.ranges.iter().map(|done| done.end));
        let ends = self.ranges.iter().map(|done| done.start).chain([bounds.end]);
        clip(starts.zip(ends).map(|(start, end)| start..end), &bounds)
    }
}

fn clip(ranges: impl Iterator<Item = Range<i64>>, bounds: &Range<i64>) -> Vec<Range<i64>> {
    let clipped = ranges.map(|range| range.start.max(bounds.start)..range.end.min(bounds.end));
    clipped.filter(|range| !range.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: TopicId = TopicId(1, 2);

    #[test]
    fn a_note_of_the_first_format_opens_whole() {
        let note = include_str!("../../../tests/fixtures/redrive-note-v1.txt").trim().as_bytes();
        let mut done = Done::decode_first_format(note, ID).unwrap();
        assert_eq!(done.within(0..30), [0..5, 10..11]);
        assert_eq!(done.gaps(2..30), [5..10, 11..30]);
        done.add(5..10);
        assert_eq!(done.gaps(0..11), []);
        assert_eq!(Done::decode_first_format(note, TopicId(1, 3)).unwrap().end(), None);
    }

    #[test]
    fn ranges_join_in_whatever_order_they_come() {
        let mut done = Done::default();
        [8..9, 0..2, 4..5, 3..3, 2..4, 12..14, 7..13].into_iter().for_each(|range| done.add(range));
        assert_eq!(done.within(0..30), [0..5, 7..14]);
        assert_eq!([4, 5, 6, 7, 14].map(|it| done.contains(it)), [true, false, false, true, false]);
    }

    #[test]
    fn a_full_note_takes_only_what_makes_it_no_longer() {
        let mut done = Done::default();
        (0..MAX_RANGES as i64).for_each(|n| done.add(900_000_000 + 2 * n..900_000_001 + 2 * n));
        assert!(done.encode(ID).len() < 900_000);
        assert!(!done.has_room_for(&[0..1, 5..5]));
        assert!(done.has_room_for(&[0..1, 900_000_001..900_000_002]));
    }

    #[test]
    fn a_note_of_the_second_format_opens_whole() {
        let note = include_str!("../../../tests/fixtures/redrive-note-v2.txt").trim();
        let done = Done::decode(note.as_bytes(), ID).unwrap();
        assert_eq!(done.within(0..30), [0..5, 10..11]);
        assert_eq!((done.cuts, done.epoch, done.newest_ms), (1, 7, 1_798_172_400_000));
        assert_eq!(done.encode(ID), note);
        assert_eq!(Done::decode(note.as_bytes(), TopicId(1, 3)).unwrap().end(), None);
    }
}
