//! A client handle, its queues and their events.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::thread::Thread;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use parking_lot::Mutex;
use penstock_core::TopicId;
use rdkafka::ClientConfig;
use rdkafka::client::DefaultClientContext;
use rdkafka::types::RDKafkaType;

use super::traffic::Traffic;
use super::unpacking::FetchSize;
use super::{Sasl, check, list, millis, sys, text};
use crate::{Code, Connection, Diagnostics, Error, Login};

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Kind {
    /// The group consumer. Its rebalance events arrive on the same queue as its other events.
    Member,
    /// The fetching consumer. Its records arrive on a queue of their own, apart from its events.
    Fetcher,
    Producer,
}

pub struct Client {
    // Fields are dropped in order, and the queues must be dropped before the handle in `inner`.
    pub(super) events: Queue,
    pub(super) records: Option<Queue>,
    pub(super) inner: rdkafka::client::Client,
    /// The client's threads use this, so it must be dropped after the handle.
    pub traffic: Box<Traffic>,
    /// The id under which the client fetches each topic. Only its debug log tells these.
    topic_ids: Mutex<HashMap<String, TopicId>>,
    /// The ids of the cluster's brokers, as of the last call to `brokers`.
    pub(super) known_brokers: Mutex<Vec<i32>>,
    diagnostics: Arc<Diagnostics>,
    login: Option<(Login, Arc<Sasl>)>,
}

impl Drop for Client {
    fn drop(&mut self) {
        self.login.iter().for_each(|(_, sasl)| sasl.close());
    }
}

impl Client {
    /// `waker` is unparked whenever a queue stops being empty.
    pub fn new(
        connection: &Connection,
        config: &ClientConfig,
        kind: Kind,
        waker: &Thread,
        diagnostics: &Arc<Diagnostics>,
    ) -> Result<Self, Error> {
        let native = config.create_native_config()?;
        let (events, role) = match kind {
            Kind::Member => (sys::RD_KAFKA_EVENT_REBALANCE, RDKafkaType::RD_KAFKA_CONSUMER),
            Kind::Fetcher => (0, RDKafkaType::RD_KAFKA_CONSUMER),
            Kind::Producer => (sys::RD_KAFKA_EVENT_DR, RDKafkaType::RD_KAFKA_PRODUCER),
        };
        let fetch_bytes = config.get("fetch.max.bytes").and_then(|bytes| bytes.parse().ok());
        let traffic = Box::new(Traffic::new(fetch_bytes.map(FetchSize::new)));
        // SAFETY: the configuration is alive and not yet handed over, and `traffic` is dropped
        // after the client.
        unsafe {
            traffic.watch(native.ptr());
            sys::rd_kafka_conf_set_events(native.ptr(), events | sys::RD_KAFKA_EVENT_ERROR);
            // Lines that miss the event queue would otherwise go to stderr, past the logger.
            sys::rd_kafka_conf_set_log_cb(native.ptr(), None);
        }
        let inner = rdkafka::client::Client::new(config, native, role, DefaultClientContext)?;
        let handle = inner.native_ptr();
        // SAFETY: the handle is alive, each getter returns a reference of our own, and a consumer
        // always has a group id and so a consumer queue.
        let (events, records) = unsafe {
            let main = || Queue::new(sys::rd_kafka_queue_get_main(handle)).waking(waker);
            let consumer = || Queue::new(sys::rd_kafka_queue_get_consumer(handle)).waking(waker);
            match kind {
                Kind::Member => {
                    check(sys::rd_kafka_poll_set_consumer(handle))?;
                    (consumer(), None)
                }
                Kind::Fetcher => (main(), Some(consumer())),
                Kind::Producer => (main(), None),
            }
        };
        let (topic_ids, diagnostics) = (Mutex::default(), diagnostics.clone());
        // A client with no broker is only made to check the settings, and must fetch no token.
        let login = connection.login.clone().filter(|_| config.get("bootstrap.servers").is_some());
        // SAFETY: the client closes it as it is dropped, before its fields are.
        let login = login.map(|login| (login, Arc::new(unsafe { Sasl::new(handle) })));
        login.iter().for_each(|(login, sasl)| login.add(sasl));
        Ok(Self {
            login,
            events,
            records,
            inner,
            traffic,
            topic_ids,
            known_brokers: Mutex::default(),
            diagnostics,
        })
    }

    /// Returns the next event. Log lines and errors that are not fatal go to `Diagnostics` instead.
    pub fn poll(&self) -> Option<Event> {
        loop {
            let event = self.events.poll(Duration::ZERO)?;
            match event.kind() {
                sys::RD_KAFKA_EVENT_LOG => {
                    let (level, facility, message) = event.log();
                    self.topic_ids.lock().extend(changed_topic_id(&message));
                    self.diagnostics.log(level, &facility, &message);
                }
                sys::RD_KAFKA_EVENT_ERROR
                    if event.code() != Code::Fatal && self.fatal_error().is_none() =>
                {
                    if let (Code::Authentication, Some((login, _))) = (event.code(), &self.login) {
                        login.was_refused();
                    }
                    self.diagnostics.error(event.code(), &event.message());
                }
                // The login hands its tokens over unasked.
                sys::RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH => {}
                _ => return Some(event),
            }
        }
    }

    /// The topic's id as of the last `poll`, or zero if the client has logged none. The client
    /// changes the id before it fetches from a recreated topic.
    pub fn topic_id(&self, topic: &str) -> TopicId {
        self.topic_ids.lock().get(topic).copied().unwrap_or_default()
    }

    /// The error after which this client can do nothing more.
    pub fn fatal_error(&self) -> Option<Error> {
        let mut message = [0; 512];
        // SAFETY: the buffer is as long as stated, and holds a C string afterwards.
        unsafe {
            let code =
                sys::rd_kafka_fatal_error(self.handle(), message.as_mut_ptr(), message.len());
            let code = check(code).err()?.code;
            Some(Error { code, message: text(message.as_ptr()) })
        }
    }

    pub(super) fn handle(&self) -> *mut sys::rd_kafka_t {
        self.inner.native_ptr()
    }
}

fn changed_topic_id(line: &str) -> Option<(String, TopicId)> {
    let (topic, ids) = line.strip_prefix("Topic ")?.split_once(" changed id from ")?;
    let bytes = BASE64_STANDARD_NO_PAD.decode(ids.split_once(" to ")?.1).ok()?;
    Some((topic.to_owned(), u128::from_be_bytes(bytes.try_into().ok()?).into()))
}

pub(super) struct Queue {
    raw: NonNull<sys::rd_kafka_queue_t>,
    waker: Option<Box<Thread>>,
}

// SAFETY: librdkafka's queues are internally locked.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// # Safety
    /// `raw` is a queue reference of our own, and the result is dropped before its client.
    pub unsafe fn new(raw: *mut sys::rd_kafka_queue_t) -> Self {
        Self { raw: NonNull::new(raw).expect("the client has this queue"), waker: None }
    }

    pub fn raw(&self) -> *mut sys::rd_kafka_queue_t {
        self.raw.as_ptr()
    }

    pub fn poll(&self, timeout: Duration) -> Option<Event> {
        // SAFETY: the queue is alive, and the event is ours.
        NonNull::new(unsafe { sys::rd_kafka_queue_poll(self.raw(), millis(timeout)) }).map(Event)
    }

    fn waking(mut self, waker: &Thread) -> Self {
        unsafe extern "C" fn unpark(_: *mut sys::rd_kafka_t, thread: *mut c_void) {
            // SAFETY: this is the box below, which outlives the callback's registration.
            unsafe { &*thread.cast::<Thread>() }.unpark();
        }
        let raw = self.raw();
        let thread = ptr::from_ref::<Thread>(self.waker.insert(Box::new(waker.clone())));
        // SAFETY: `drop` removes the callback, under the queue's lock, before the box goes.
        unsafe { sys::rd_kafka_queue_cb_event_enable(raw, Some(unpark), thread.cast_mut().cast()) };
        self
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the reference is ours and is not used again.
        unsafe {
            sys::rd_kafka_queue_cb_event_enable(self.raw(), None, ptr::null_mut());
            sys::rd_kafka_queue_destroy(self.raw());
        }
    }
}

/// Must be dropped before its client.
pub struct Event(NonNull<sys::rd_kafka_event_t>);

impl Event {
    pub fn is_rebalance(&self) -> bool {
        self.kind() == sys::RD_KAFKA_EVENT_REBALANCE
    }

    pub fn is_commit(&self) -> bool {
        self.kind() == sys::RD_KAFKA_EVENT_OFFSET_COMMIT
    }

    pub fn code(&self) -> Code {
        // SAFETY: the event is alive.
        unsafe { sys::rd_kafka_event_error(self.raw()) }.into()
    }

    pub fn message(&self) -> String {
        // SAFETY: the event is alive and owns the string.
        unsafe { text(sys::rd_kafka_event_error_string(self.raw())) }
    }

    /// The partitions of a rebalance or a commit.
    pub fn partitions(&self) -> Vec<list::Entry> {
        // SAFETY: the event is alive and owns the list, if it has one.
        unsafe { list::read(sys::rd_kafka_event_topic_partition_list(self.raw())) }
    }

    pub(super) fn raw(&self) -> *mut sys::rd_kafka_event_t {
        self.0.as_ptr()
    }

    fn kind(&self) -> i32 {
        // SAFETY: the event is alive.
        unsafe { sys::rd_kafka_event_type(self.raw()) }
    }

    /// The level, the facility and the message.
    fn log(&self) -> (i32, String, String) {
        let (mut facility, mut message, mut level) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the event is alive and owns both strings, which stay null if it is no log line.
        unsafe {
            sys::rd_kafka_event_log(self.raw(), &mut facility, &mut message, &mut level);
            (level, text(facility), text(message))
        }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours and is not used again.
        unsafe { sys::rd_kafka_event_destroy(self.raw()) }
    }
}
