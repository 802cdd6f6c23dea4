use std::fmt;
use std::sync::Arc;

/// Kafka's id for one incarnation of a topic. Zero where the broker has no topic ids.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
pub struct TopicId(pub u64, pub u64);

impl TopicId {
    /// False when either id is unknown.
    pub fn differs_from(self, other: Self) -> bool {
        self != other && self != Self::default() && other != Self::default()
    }
}

impl From<u128> for TopicId {
    fn from(id: u128) -> Self {
        Self((id >> 64) as u64, id as u64)
    }
}

impl From<TopicId> for u128 {
    fn from(TopicId(high, low): TopicId) -> Self {
        Self::from(high) << 64 | Self::from(low)
    }
}

impl fmt::Display for TopicId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.0, self.1)
    }
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
}

impl Topic {
    /// What Kafka accepts as a topic's name, for error messages.
    pub const NAME_RULE: &str = "1 to 249 letters, digits, dots, underscores and hyphens";

    pub fn is_valid_name(name: &str) -> bool {
        let legal = |c: u8| c.is_ascii_alphanumeric() || b"._-".contains(&c);
        (1..=249).contains(&name.len()) && name.bytes().all(legal) && name != "." && name != ".."
    }
}

#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct TopicPartition {
    pub topic: Arc<str>,
    pub partition: i32,
}

impl fmt::Display for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.partition)
    }
}

/// Where a record was first produced, and what it brings along.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Origin {
    pub topic: Topic,
    pub partition: i32,
    pub offset: i64,
    pub timestamp_ms: Option<i64>,
    pub failed_attempts: u32,
    /// Milliseconds since the Unix epoch before which it should not run.
    pub due_ms: Option<u64>,
}

/// A header's name and value. Kafka does not require either to be text.
pub type HeaderRef<'a> = (&'a [u8], Option<&'a [u8]>);

const ABSENT: u32 = u32::MAX;
/// The queue entry, key lane and allocator rounding that come with each buffered record.
const OVERHEAD_BYTES: usize = 240;

/// One fetched record. It owns a single allocation, so a stuck record pins only its own bytes.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Record {
    pub offset: i64,
    /// Of the leader that wrote it.
    pub leader_epoch: i32,
    timestamp_ms: i64,
    key_len: u32,
    value_len: u32,
    /// Some headers were malformed and are missing, so no handler may see it.
    pub headers_unreadable: bool,
    /// Set if the host moved it here from another topic.
    pub origin: Option<Arc<Origin>>,
    /// Key, value, then each header as two lengths, a name and a value.
    data: Arc<[u8]>,
}

impl Record {
    pub fn new(
        offset: i64,
        timestamp_ms: Option<i64>,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[HeaderRef<'_>],
    ) -> Self {
        let size = |field: Option<&[u8]>| field.map_or(0, <[u8]>::len);
        let header_bytes: usize = headers.iter().map(|(n, v)| 8 + n.len() + size(*v)).sum();
        let mut data: Arc<[u8]> =
            std::iter::repeat_n(0, size(key) + size(value) + header_bytes).collect();
        let mut free = Arc::get_mut(&mut data).expect("not shared yet");
        let mut put = |bytes: &[u8]| {
            let (head, tail) = std::mem::take(&mut free).split_at_mut(bytes.len());
            head.copy_from_slice(bytes);
            free = tail;
        };
        put(key.unwrap_or_default());
        put(value.unwrap_or_default());
        for &(name, value) in headers {
            put(&length_of(Some(name)).to_le_bytes());
            put(&length_of(value).to_le_bytes());
            put(name);
            put(value.unwrap_or_default());
        }
        Self {
            offset,
            leader_epoch: 0,
            timestamp_ms: timestamp_ms.unwrap_or(-1),
            key_len: length_of(key),
            value_len: length_of(value),
            headers_unreadable: false,
            origin: None,
            data,
        }
    }

    /// The same record in the same place, with another value and other headers.
    pub(crate) fn with_content(&self, value: Option<&[u8]>, headers: &[HeaderRef<'_>]) -> Self {
        self.with_parts(self.key(), value, headers)
    }

    /// Likewise with another key.
    pub fn with_parts(
        &self,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[HeaderRef<'_>],
    ) -> Self {
        Self {
            leader_epoch: self.leader_epoch,
            headers_unreadable: self.headers_unreadable,
            origin: self.origin.clone(),
            ..Self::new(self.offset, self.timestamp_ms(), key, value, headers)
        }
    }

    pub(crate) fn key_only(&self) -> Self {
        self.with_content(None, &[])
    }

    pub fn timestamp_ms(&self) -> Option<i64> {
        (self.timestamp_ms != -1).then_some(self.timestamp_ms)
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers().filter(|header| header.0 == name.as_bytes()).last()?.1
    }

    pub fn key(&self) -> Option<&[u8]> {
        take(&mut &self.data[..], self.key_len)
    }

    pub fn value(&self) -> Option<&[u8]> {
        let mut rest = &self.data[..];
        take(&mut rest, self.key_len);
        take(&mut rest, self.value_len)
    }

    pub fn headers(&self) -> impl Iterator<Item = HeaderRef<'_>> {
        let mut rest = &self.data[..];
        take(&mut rest, self.key_len);
        take(&mut rest, self.value_len);
        std::iter::from_fn(move || {
            let (name_len, tail) = rest.split_first_chunk()?;
            let (value_len, tail) = tail.split_first_chunk()?;
            rest = tail;
            let name = take(&mut rest, u32::from_le_bytes(*name_len))?;
            Some((name, take(&mut rest, u32::from_le_bytes(*value_len))))
        })
    }

    /// Bytes of key, value and headers.
    pub fn size(&self) -> usize {
        self.data.len()
    }

    /// What the record counts against `buffer_memory`.
    pub(crate) fn cost(&self) -> usize {
        self.size() + OVERHEAD_BYTES
    }
}

fn length_of(field: Option<&[u8]>) -> u32 {
    field.map_or(ABSENT, |bytes| u32::try_from(bytes.len()).expect("Kafka lengths are 32-bit"))
}

fn take<'a>(rest: &mut &'a [u8], len: u32) -> Option<&'a [u8]> {
    (len != ABSENT).then(|| {
        let (head, tail) = rest.split_at(len as usize);
        *rest = tail;
        head
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_differs_from_empty() {
        let headers: [HeaderRef; 3] = [(b"a", None), (b"a", Some(b"")), (b"\xff", Some(b"v"))];
        for key in [None, Some(&b""[..]), Some(b"key")] {
            for value in [None, Some(&b""[..]), Some(b"value")] {
                let record = Record::new(1, None, key, value, &headers);
                assert_eq!((record.key(), record.value()), (key, value));
                assert_eq!(record.headers().collect::<Vec<_>>(), headers);
            }
        }
    }
}
