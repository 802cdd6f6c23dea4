//! What producers do, with header names taken as bytes.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use penstock_core::Output;
use sys::rd_kafka_vtype_t::*;
use sys::{
    rd_kafka_vu_s__bindgen_ty_1 as Value, rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 as Memory,
};

use super::{Client, Event, c_string, pointer, sys, take_error};
use crate::{Code, Error};

const ANY_PARTITION: i32 = -1;

/// The hash by which the client picks a key's partition. With it, the host knows where an output
/// will go before sending it.
#[derive(Clone, Copy)]
pub enum Partitioner {
    Murmur2,
    Crc32,
    Fnv1a,
}

impl Partitioner {
    /// The one that this value of the property `partitioner` selects. `None` for the partitioner
    /// that ignores keys.
    pub fn named(name: Option<&String>) -> Option<Self> {
        match name.map(|name| name.trim_end_matches("_random")) {
            None | Some("murmur2") => Some(Self::Murmur2),
            Some("consistent") => Some(Self::Crc32),
            Some("fnv1a") => Some(Self::Fnv1a),
            Some(_) => None,
        }
    }

    pub fn place(self, key: &[u8], partitions: i32) -> Option<i32> {
        let hash = match self {
            Self::Murmur2 => sys::rd_kafka_msg_partitioner_murmur2,
            Self::Crc32 => sys::rd_kafka_msg_partitioner_consistent,
            Self::Fnv1a => sys::rd_kafka_msg_partitioner_fnv1a,
        };
        let (data, none) = (key.as_ptr().cast(), ptr::null_mut());
        // SAFETY: the key is valid for its length, and the other pointers are not read.
        (partitions > 0)
            .then(|| unsafe { hash(ptr::null(), data, key.len(), partitions, none, none) })
    }
}

/// A client's handle for one topic. It spares each send a search by name under the client's lock.
pub struct TopicHandle {
    client: Arc<Client>,
    topic: NonNull<sys::rd_kafka_topic_t>,
}

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for TopicHandle {}

impl TopicHandle {
    pub fn new(client: &Arc<Client>, name: &str) -> Result<Self, Error> {
        let name = c_string(name);
        // SAFETY: the client is alive, the name is copied, and the last error is this thread's.
        unsafe {
            NonNull::new(sys::rd_kafka_topic_new(client.handle(), name.as_ptr(), ptr::null_mut()))
                .map(|topic| Self { client: client.clone(), topic })
                .ok_or_else(|| Code::from(sys::rd_kafka_last_error()).into())
        }
    }

    /// Copies the output into the client's queue. Its delivery report carries `token`.
    pub fn produce(&self, output: &Output, token: usize) -> Result<(), Error> {
        let memory = |bytes: &Option<Vec<u8>>| {
            let (ptr, size) = pointer(bytes.as_deref());
            Value { mem: Memory { ptr, size } }
        };
        // SAFETY: every pointer is valid for its length during the call, and all of it is copied.
        // The header list passes to librdkafka only if the call succeeds.
        unsafe {
            let headers = match output.headers.len() {
                0 => ptr::null_mut(),
                count => sys::rd_kafka_headers_new(count),
            };
            for header in &output.headers {
                let (value, len) = pointer(header.value.as_deref());
                let name = &header.name;
                sys::rd_kafka_header_add(
                    headers,
                    name.as_ptr().cast(),
                    name.len() as isize,
                    value,
                    len as isize,
                );
            }
            let fields = [
                (RD_KAFKA_VTYPE_RKT, Value { rkt: self.topic.as_ptr() }),
                (
                    RD_KAFKA_VTYPE_PARTITION,
                    Value { i32_: output.partition.unwrap_or(ANY_PARTITION) },
                ),
                (RD_KAFKA_VTYPE_MSGFLAGS, Value { i: sys::RD_KAFKA_MSG_F_COPY }),
                (RD_KAFKA_VTYPE_KEY, memory(&output.key)),
                (RD_KAFKA_VTYPE_VALUE, memory(&output.value)),
                (RD_KAFKA_VTYPE_TIMESTAMP, Value { i64_: output.timestamp_ms.unwrap_or(0) }),
                (RD_KAFKA_VTYPE_OPAQUE, Value { ptr: ptr::without_provenance_mut(token) }),
                (RD_KAFKA_VTYPE_HEADERS, Value { headers }),
            ]
            .map(|(vtype, u)| sys::rd_kafka_vu_t { vtype, u });
            let count = fields.len() - usize::from(headers.is_null());
            let result =
                take_error(sys::rd_kafka_produceva(self.client.handle(), fields.as_ptr(), count));
            if result.is_err() && !headers.is_null() {
                sys::rd_kafka_headers_destroy(headers);
            }
            result
        }
    }
}

impl Drop for TopicHandle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its client is still alive.
        unsafe { sys::rd_kafka_topic_destroy(self.topic.as_ptr()) };
    }
}

impl Client {
    /// Fails every message that has not gone out yet. With `all`, it also fails those that went out
    /// and have no answer. Their delivery reports are queued by the time this returns.
    pub fn purge(&self, all: bool) {
        let sent = if all { sys::RD_KAFKA_PURGE_F_INFLIGHT } else { 0 };
        // SAFETY: the handle is alive.
        unsafe { sys::rd_kafka_purge(self.handle(), sys::RD_KAFKA_PURGE_F_QUEUE | sent) };
    }
}

impl Event {
    /// The next token and result of a delivery report.
    pub fn next_delivery(&mut self) -> Option<(usize, Code)> {
        self.next_receipt().map(|(token, code, _)| (token, code))
    }

    /// The same, with the offset at which the record was written.
    pub fn next_receipt(&mut self) -> Option<(usize, Code, i64)> {
        // SAFETY: the event is alive and owns the message. Other kinds of event have none.
        let message = unsafe { sys::rd_kafka_event_message_next(self.raw()).as_ref() }?;
        Some((message._private.addr(), message.err.into(), message.offset))
    }
}

#[cfg(test)]
mod tests {
    use penstock_core::TopicPartition;

    use super::*;
    use crate::{Connection, EmbeddedBroker, Tool};

    /// A wrong guess would let an output overtake the first send to its partition.
    #[test]
    fn keys_are_placed_where_the_configured_client_sends_them() {
        let broker = EmbeddedBroker::start().unwrap();
        for name in [None, Some("murmur2"), Some("consistent_random"), Some("fnv1a")] {
            let (topic, name) = (name.unwrap_or("default"), name.map(String::from));
            broker.create_topic(topic, 7).unwrap();
            let partitioner = Partitioner::named(name.as_ref()).unwrap();
            let properties = name.map(|name| ("partitioner".into(), name)).into_iter().collect();
            let connection = Connection {
                brokers: vec![broker.address()],
                host_id: "a".into(),
                properties,
                login: None,
            };

            let (mut outputs, mut expected) = (Vec::new(), [0; 7]);
            for key in (0..200).map(|key| format!("key-{key}").into_bytes()) {
                expected[partitioner.place(&key, 7).unwrap() as usize] += 1;
                outputs.push(Output { topic: topic.into(), key: Some(key), ..Output::default() });
            }
            let mut tool = Tool::new(&connection, "group").unwrap();
            assert!(tool.produce(&outputs).iter().all(Result::is_ok));
            let all: Vec<_> =
                (0..7).map(|partition| TopicPartition { topic: topic.into(), partition }).collect();
            let ranges = tool.lookup.log_ranges(&all).unwrap();
            assert_eq!(Vec::from_iter(all.iter().map(|at| ranges[at].end)), expected, "{topic}");
        }
    }
}
