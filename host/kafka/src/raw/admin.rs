//! Requests through the admin interface.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::Arc;
use std::time::Duration;

use penstock_core::TopicId;
use sys::rd_kafka_AclOperation_t::*;
use sys::rd_kafka_ResourceType_t::*;

use super::client::Queue;
use super::{Client, Event, c_string, check, items, millis, peek_error, sys, text};
use crate::{Code, Error, PartitionInfo, Rights, TopicInfo};

#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Group(&'a str),
    Topic(&'a str),
}

pub type Topics = BTreeMap<String, Result<TopicInfo, Error>>;

/// A request to one broker to describe topics, whose answer is read later.
pub struct TopicQuestion {
    replies: Queue,
    /// A queue must not outlive its client.
    _client: Arc<Client>,
}

impl Client {
    pub fn topic_names(&self, timeout: Duration) -> Result<Vec<String>, Error> {
        let metadata = self.inner.fetch_metadata(None, timeout)?;
        Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    /// The id of a broker that is up, as far as can be told.
    pub fn live_broker(&self, timeout: Duration) -> Result<i32, Error> {
        self.brokers(timeout)?.first().copied().ok_or(Code::BrokerNotAvailable.into())
    }

    /// As of the last time that they were asked for. Asking anew could wait for a silent one.
    pub fn known_brokers(&self, timeout: Duration) -> Result<Vec<i32>, Error> {
        let known = self.known_brokers.lock().clone();
        if known.is_empty() { self.brokers(timeout) } else { Ok(known) }
    }

    /// The ids of all brokers, beginning with the one that answered this request.
    pub fn brokers(&self, timeout: Duration) -> Result<Vec<i32>, Error> {
        let mut metadata = std::ptr::null();
        // SAFETY: the handle is alive. On success the metadata is ours, and is read before it is
        // freed.
        unsafe {
            check(sys::rd_kafka_metadata(
                self.handle(),
                0,
                std::ptr::null_mut(),
                &mut metadata,
                millis(timeout),
            ))?;
            let answered = (*metadata).orig_broker_id;
            let brokers =
                items((*metadata).brokers, (*metadata).broker_cnt as usize).unwrap_or_default();
            let mut ids: Vec<i32> = brokers.iter().map(|broker| broker.id).collect();
            ids.sort_by_key(|&id| id != answered);
            sys::rd_kafka_metadata_destroy(metadata);
            self.known_brokers.lock().clone_from(&ids);
            Ok(ids)
        }
    }

    pub fn describe_topics(
        self: &Arc<Self>,
        broker: i32,
        names: &[String],
        timeout: Duration,
    ) -> Result<Topics, Error> {
        let answer = TopicQuestion::send(self, broker, names, timeout).answer(2 * timeout);
        answer.unwrap_or(Err(Code::OperationTimedOut.into()))
    }

    pub fn settings(
        &self,
        broker: i32,
        resource: Resource<'_>,
        timeout: Duration,
    ) -> Result<BTreeMap<String, String>, Error> {
        let (kind, name) = match resource {
            Resource::Group(name) => (RD_KAFKA_RESOURCE_GROUP, c_string(name)),
            Resource::Topic(name) => (RD_KAFKA_RESOURCE_TOPIC, c_string(name)),
        };
        // SAFETY: the name outlives the request, which copies it. The event owns all that is read
        // from it, and outlives the reading.
        unsafe {
            let event = self.request(Some(broker), timeout, |options, reply| {
                let mut resource = sys::rd_kafka_ConfigResource_new(kind, name.as_ptr());
                sys::rd_kafka_DescribeConfigs(self.handle(), &mut resource, 1, options, reply);
                sys::rd_kafka_ConfigResource_destroy(resource);
            })?;
            let result = sys::rd_kafka_event_DescribeConfigs_result(event.raw());
            let mut settings = BTreeMap::new();
            for &resource in
                array(|count| sys::rd_kafka_DescribeConfigs_result_resources(result, count))
            {
                check(sys::rd_kafka_ConfigResource_error(resource))?;
                for &entry in array(|count| sys::rd_kafka_ConfigResource_configs(resource, count)) {
                    let name = text(sys::rd_kafka_ConfigEntry_name(entry));
                    settings.insert(name, text(sys::rd_kafka_ConfigEntry_value(entry)));
                }
            }
            Ok(settings)
        }
    }

    pub(super) fn request(
        &self,
        broker: Option<i32>,
        timeout: Duration,
        send: impl FnOnce(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
    ) -> Result<Event, Error> {
        let replies = self.reply_queue();
        self.send_request(broker, timeout, &replies, send);
        replies.answer(2 * timeout)
    }

    pub(super) fn reply_queue(&self) -> Queue {
        // SAFETY: the queue is new, and callers drop it before the client.
        unsafe { Queue::new(sys::rd_kafka_queue_new(self.handle())) }
    }

    pub(super) fn send_request(
        &self,
        broker: Option<i32>,
        timeout: Duration,
        replies: &Queue,
        send: impl FnOnce(*mut sys::rd_kafka_AdminOptions_t, *mut sys::rd_kafka_queue_t),
    ) {
        let mut message = [0; 128];
        // SAFETY: the handle is alive, and the request copies the options before they are freed.
        unsafe {
            let options = sys::rd_kafka_AdminOptions_new(
                self.handle(),
                sys::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_ANY,
            );
            sys::rd_kafka_AdminOptions_set_request_timeout(
                options,
                millis(timeout),
                message.as_mut_ptr(),
                message.len(),
            );
            if let Some(id) = broker {
                sys::rd_kafka_AdminOptions_set_broker(
                    options,
                    id,
                    message.as_mut_ptr(),
                    message.len(),
                );
            }
            send(options, replies.raw());
            sys::rd_kafka_AdminOptions_destroy(options);
        }
    }
}

impl TopicQuestion {
    /// With no answer within `timeout`, the answer is an error.
    pub fn send(client: &Arc<Client>, broker: i32, names: &[String], timeout: Duration) -> Self {
        let names: Vec<CString> = names.iter().map(|name| c_string(name)).collect();
        let mut pointers: Vec<*const c_char> = names.iter().map(|name| name.as_ptr()).collect();
        let replies = client.reply_queue();
        // SAFETY: the names outlive this call, and the request copies them.
        client.send_request(Some(broker), timeout, &replies, |options, reply| unsafe {
            sys::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
            let topics =
                sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
            sys::rd_kafka_DescribeTopics(client.handle(), topics, options, reply);
            sys::rd_kafka_TopicCollection_destroy(topics);
        });
        Self { replies, _client: client.clone() }
    }

    /// The answer, if it comes within `wait`. It is given once.
    pub fn answer(&self, wait: Duration) -> Option<Result<Topics, Error>> {
        let event = succeeded(self.replies.poll(wait)?);
        // SAFETY: the event owns all that is read from it, and outlives the reading.
        Some(event.map(|event| unsafe {
            let result = sys::rd_kafka_event_DescribeTopics_result(event.raw());
            let topics = array(|count| sys::rd_kafka_DescribeTopics_result_topics(result, count));
            let named =
                |&topic| (text(sys::rd_kafka_TopicDescription_name(topic)), topic_info(topic));
            topics.iter().map(named).collect()
        }))
    }
}

impl Queue {
    /// The next reply to an admin request.
    pub(super) fn answer(&self, timeout: Duration) -> Result<Event, Error> {
        succeeded(self.poll(timeout).ok_or(Code::OperationTimedOut)?)
    }
}

fn succeeded(event: Event) -> Result<Event, Error> {
    match event.code() {
        Code::NoError => Ok(event),
        code => Err(Error { code, message: event.message() }),
    }
}

/// # Safety
/// `get` returns an array that lives for `'a`, and writes its length.
pub(super) unsafe fn array<'a, T>(get: impl FnOnce(*mut usize) -> *mut T) -> &'a [T] {
    let mut count = 0;
    let start = get(&mut count);
    // SAFETY: the caller vouches for both.
    unsafe { items(start, count) }.unwrap_or_default()
}

/// # Safety
/// `topic` is valid.
unsafe fn topic_info(topic: *const sys::rd_kafka_TopicDescription_t) -> Result<TopicInfo, Error> {
    // SAFETY: the description owns its error, its id and its partitions.
    unsafe {
        peek_error(sys::rd_kafka_TopicDescription_error(topic))?;
        let id = sys::rd_kafka_TopicDescription_topic_id(topic);
        let partitions = array(|count| sys::rd_kafka_TopicDescription_partitions(topic, count));
        let mut details = vec![PartitionInfo::default(); partitions.len()];
        for &partition in partitions {
            let number = sys::rd_kafka_TopicPartitionInfo_partition(partition);
            let Some(detail) = details.get_mut(number as usize) else { continue };
            let leader = sys::rd_kafka_TopicPartitionInfo_leader(partition);
            detail.leader = (!leader.is_null()).then(|| sys::rd_kafka_Node_id(leader));
            sys::rd_kafka_TopicPartitionInfo_isr(partition, &mut detail.in_sync);
            sys::rd_kafka_TopicPartitionInfo_replicas(partition, &mut detail.replicas);
        }
        let mut count = 0;
        let operations = sys::rd_kafka_TopicDescription_authorized_operations(topic, &mut count);
        let may = |operation| items(operations, count).is_none_or(|all| all.contains(&operation));
        Ok(TopicInfo {
            id: TopicId(
                sys::rd_kafka_Uuid_most_significant_bits(id) as u64,
                sys::rd_kafka_Uuid_least_significant_bits(id) as u64,
            ),
            partitions: partitions.len() as i32,
            details,
            rights: Rights {
                read: may(RD_KAFKA_ACL_OPERATION_READ),
                write: may(RD_KAFKA_ACL_OPERATION_WRITE),
                describe_configs: may(RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS),
            },
        })
    }
}
