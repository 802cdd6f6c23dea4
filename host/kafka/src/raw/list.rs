//! Lists of partitions, read without assuming that commit metadata is text.

use penstock_core::TopicPartition;
use rdkafka::{Offset, TopicPartitionList};

use super::{items, sys, text};
use crate::Code;

#[derive(Default)]
pub struct List(TopicPartitionList);

/// One partition of a [`List`], copied out of librdkafka's memory.
pub struct Entry {
    pub partition: TopicPartition,
    pub offset: i64,
    pub metadata: Vec<u8>,
    pub code: Code,
}

impl List {
    pub fn at<'a>(entries: impl IntoIterator<Item = (&'a TopicPartition, Offset)>) -> Self {
        let mut list = Self::default();
        for (partition, offset) in entries {
            list.push(partition, offset, "");
        }
        list
    }

    pub fn push(&mut self, at: &TopicPartition, offset: Offset, metadata: &str) {
        let mut entry = self.0.add_partition(&at.topic, at.partition);
        entry.set_offset(offset).expect("offsets are never negative");
        if !metadata.is_empty() {
            entry.set_metadata(metadata);
        }
    }

    pub fn entries(&self) -> Vec<Entry> {
        // SAFETY: the list is alive.
        unsafe { read(self.raw()) }
    }

    pub(super) fn raw(&self) -> *mut sys::rd_kafka_topic_partition_list_t {
        self.0.ptr()
    }
}

/// # Safety
/// `list` is null or valid.
pub(super) unsafe fn read(list: *const sys::rd_kafka_topic_partition_list_t) -> Vec<Entry> {
    // SAFETY: a valid list has `cnt` elements, each with a C string and sized metadata.
    unsafe {
        let elements = list.as_ref().and_then(|list| items(list.elems, list.cnt as usize));
        let entry = |element: &sys::rd_kafka_topic_partition_t| Entry {
            partition: TopicPartition {
                topic: text(element.topic).into(),
                partition: element.partition,
            },
            offset: element.offset,
            metadata: items(element.metadata.cast::<u8>(), element.metadata_size)
                .unwrap_or_default()
                .to_vec(),
            code: element.err.into(),
        };
        elements.unwrap_or_default().iter().map(entry).collect()
    }
}
