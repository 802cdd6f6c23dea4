//! The thread that makes sure of both topics, and reads them.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::text::printable;
use penstock_core::{Epoch, LogRange, Pacer, Record, TopicId, TopicPartition};
use penstock_kafka::{Code, Diagnostics, Error, Fetched, Fetcher, Group, Lookup};

use super::{CONTROL, Link, Reply, STATUS, View};
use crate::seal::unpack;
use crate::{Call, Flaw, now_ms};

/// How often to see whether a topic is still the same, and how often while it cannot be read.
const CHECK_INTERVAL: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_millis(500);
/// This much of the status topic's end is read, which has the last beat of each host.
const RECENT_MESSAGES: i64 = 500;
const MAX_PENDING_FLAWS: usize = 1000;
const MAX_NAME_BYTES: usize = 500;

/// How far one topic has been read.
struct Tail {
    /// [`CONTROL`] or [`STATUS`].
    topic: usize,
    at: TopicPartition,
    /// The topic's id and its log as they were when reading began.
    began: Option<(TopicId, LogRange)>,
    position: i64,
    is_fetching: bool,
    check_at: Instant,
    /// By name, the flaws in what was there when reading began. A later tombstone cancels one.
    pending: BTreeMap<String, (i64, Flaw)>,
}

struct Reader<'a> {
    link: &'a Link,
    calls: &'a mpsc::Sender<Call>,
    diagnostics: Arc<Diagnostics>,
    warnings: Pacer,
}

pub fn run(link: &Link, calls: &mpsc::Sender<Call>) {
    let mut tails = [CONTROL, STATUS].map(|topic| Tail {
        topic,
        at: TopicPartition { topic: link.topics[topic].name.as_str().into(), partition: 0 },
        began: None,
        position: 0,
        is_fetching: false,
        check_at: Instant::now(),
        pending: BTreeMap::new(),
    });
    let warnings = Pacer::new(10, Duration::from_secs(10));
    let mut reader = Reader { link, calls, diagnostics: Arc::default(), warnings };
    loop {
        let Err(error) = reader.read_with_new_clients(&mut tails);
        for tail in &mut tails {
            tail.is_fetching = false;
            reader.set_trouble(tail, Some(link.topics[tail.topic].unreachable(&error)));
        }
        thread::sleep(CHECK_INTERVAL);
    }
}

impl Reader<'_> {
    fn read_with_new_clients(
        &mut self,
        tails: &mut [Tail; 2],
    ) -> Result<std::convert::Infallible, Error> {
        let ((connection, group), waker) = (self.link.connection(), thread::current());
        let client = Group::new(&connection, &group, None, &waker, &self.diagnostics)?;
        let lookup = Lookup::new(client.clone());
        let mut fetcher = Fetcher::new(&connection, &group, 4 << 20, &waker, &self.diagnostics)?;
        loop {
            for tail in tails.iter_mut().filter(|tail| tail.check_at <= Instant::now()) {
                client.poll();
                let checked = self.check(tail, &lookup, &mut fetcher);
                let wait = if checked.is_ok() { CHECK_INTERVAL } else { RETRY_DELAY };
                tail.check_at = Instant::now() + wait;
                self.set_trouble(tail, checked.err());
            }
            fetcher.poll()?;
            fetcher
                .pull(|epoch, fetched| self.take(&mut tails[epoch.number() as usize], fetched))?;
            tails.iter_mut().for_each(|tail| self.note_progress(tail));
            self.link.changed.notify_all();
            fetcher.set_quiet(self.link.view().is_current());
            if !fetcher.has_more() {
                let next_check = tails[CONTROL].check_at.min(tails[STATUS].check_at);
                thread::park_timeout(next_check.saturating_duration_since(Instant::now()));
            }
        }
    }

    /// Creates a topic that is missing, and reads anew one that is not what it was.
    fn check(&self, tail: &mut Tail, lookup: &Lookup, fetcher: &mut Fetcher) -> Result<(), String> {
        let topic = &self.link.topics[tail.topic];
        let with_cause = |why: String| match self.diagnostics.last_error() {
            Some(cause) if why.contains("cannot be reached") => topic.unreachable(&cause),
            _ => why,
        };
        let mut found = topic.find(lookup).map_err(with_cause)?;
        if found.is_none() {
            tail.began = None;
            self.link.view().topics[tail.topic].is_read = false;
            topic.create(lookup, false)?;
            tracing::info!(topic = topic.name, "created the fleet's topic");
        }
        // A new topic has no leader for a moment.
        let (deadline, partitions) = (Instant::now() + CHECK_INTERVAL, [tail.at.clone()]);
        let (id, log) = loop {
            let log = lookup.log_ranges(&partitions).ok().and_then(|mut it| it.remove(&tail.at));
            match found.zip(log) {
                Some((info, log)) => break (info.id, log),
                None if Instant::now() < deadline => thread::sleep(Duration::from_millis(50)),
                None => return Err(topic.unreachable(&"its leader does not answer")),
            }
            found = topic.find(lookup).map_err(with_cause)?;
        };
        let has_lost_nothing = |(old_id, old): (TopicId, LogRange)| {
            let needed = if tail.topic == CONTROL { old.start } else { tail.position };
            old_id == id && log.start <= needed && tail.position <= log.end
        };
        if !tail.began.is_some_and(has_lost_nothing) {
            self.start_over(tail, id, log);
        }
        if !std::mem::replace(&mut tail.is_fetching, true) {
            let epoch = Epoch::numbered(tail.topic as u64);
            fetcher.start((&tail.at, id), epoch, tail.position).map_err(|error| {
                tail.is_fetching = false;
                topic.unreachable(&error)
            })?;
        }
        let misfit = topic.misfit(lookup);
        self.link.view().topics[tail.topic].misfit = misfit;
        Ok(())
    }

    fn start_over(&self, tail: &mut Tail, id: TopicId, log: LogRange) {
        self.link.writers[tail.topic].start_over();
        let mut view = self.link.view();
        (tail.began, tail.position, tail.is_fetching) = (Some((id, log)), log.start, false);
        view.topics[tail.topic].is_read = false;
        match tail.topic {
            CONTROL => view.control.start_over(),
            _ => tail.position = log.start.max(log.end - RECENT_MESSAGES),
        }
    }

    fn take(&mut self, tail: &mut Tail, fetched: Fetched<'_>) {
        match fetched {
            Fetched::Records(records) => records.for_each(|record| self.take_record(tail, &record)),
            Fetched::End(offset) => tail.position = tail.position.max(offset),
            // Or one batch that cannot be unpacked would hide all that follows it.
            Fetched::Failed(Error {
                code: Code::BadCompression | Code::BadMessage | Code::NotImplemented,
                ..
            }) => {
                self.report(&mut self.link.view(), tail, tail.position, Flaw::Unsigned);
                (tail.position, tail.is_fetching, tail.check_at) =
                    (tail.position + 1, false, Instant::now());
            }
            Fetched::Failed(error) => {
                (tail.is_fetching, tail.check_at) = (false, Instant::now() + RETRY_DELAY);
                self.set_trouble(tail, Some(self.link.topics[tail.topic].unreachable(&error)));
            }
            Fetched::Reconnected => (tail.is_fetching, tail.check_at) = (false, Instant::now()),
        }
    }

    fn take_record(&mut self, tail: &mut Tail, record: &Record) {
        tail.position = record.offset + 1;
        let name = printable(record.key().unwrap_or_default(), MAX_NAME_BYTES);
        let from_before = tail.began.is_none_or(|(_, log)| record.offset < log.end);
        let mut view = self.link.view();
        let result = if tail.topic == CONTROL {
            view.news += u64::from(!from_before && name.starts_with("wanted/"));
            let at = (record.offset, record.timestamp_ms().unwrap_or(0).max(0) as u64);
            view.control.read(&self.link.keys, at, &name, record.value())
        } else {
            self.hear(&mut view, &name, record.value().unwrap_or_default(), from_before)
        };
        match result {
            Err(flaw) if !from_before => self.report(&mut view, tail, record.offset, flaw),
            Err(flaw) if tail.topic == CONTROL && tail.pending.len() < MAX_PENDING_FLAWS => {
                tail.pending.insert(name, (record.offset, flaw));
            }
            Ok(()) if record.value().is_none() => _ = tail.pending.remove(&name),
            _ => {}
        }
    }

    fn hear(
        &self,
        view: &mut View,
        name: &str,
        value: &[u8],
        from_before: bool,
    ) -> Result<(), Flaw> {
        let (_, content) = self.link.keys.open(name, value)?;
        let (now, mut parts) = (Instant::now(), name.split('/'));
        match (parts.next(), parts.next()) {
            // A new host is to hear of this one at once.
            (Some("beat"), _) => {
                view.news += u64::from(view.peers.hear_beat(
                    unpack(&content)?,
                    from_before,
                    (now, now_ms()),
                )?)
            }
            (Some("call"), _) => {
                let call = unpack(&content)?;
                if view.peers.hear_call(&call, now)? {
                    let _ = self.calls.send(call);
                }
            }
            (Some("reply"), Some(call)) if view.replies.contains_key(call) => {
                let reply: Reply = unpack(&content)?;
                view.replies
                    .entry(reply.call.clone())
                    .or_default()
                    .insert(reply.run.clone(), reply);
            }
            (Some("reply"), _) => {}
            _ => return Err(Flaw::Unknown),
        }
        Ok(())
    }

    fn note_progress(&mut self, tail: &mut Tail) {
        let mut view = self.link.view();
        let is_read = tail.began.is_some_and(|(_, log)| tail.position >= log.end);
        if is_read && !std::mem::replace(&mut view.topics[tail.topic].is_read, true) {
            view.news += 1;
            for (offset, flaw) in std::mem::take(&mut tail.pending).into_values() {
                self.report(&mut view, tail, offset, flaw);
            }
        }
    }

    fn report(&mut self, view: &mut View, tail: &Tail, offset: i64, flaw: Flaw) {
        let text = format!("the message at offset {offset} of {}: {flaw}", tail.at.topic);
        if let Some(suppressed) = self.warnings.allow(Instant::now()) {
            tracing::warn!(suppressed = (suppressed > 0).then_some(suppressed), "ignored {text}");
        }
        (view.ignored, view.last_ignored) = (view.ignored + 1, Some((text, Instant::now())));
    }

    fn set_trouble(&self, tail: &Tail, trouble: Option<String>) {
        let mut view = self.link.view();
        let old = std::mem::replace(&mut view.topics[tail.topic].read_trouble, trouble.clone());
        view.news += u64::from(old.is_some() != trouble.is_some());
        match trouble {
            Some(trouble) => self.diagnostics.warn(&tail.at.topic, &trouble),
            None if old.is_some() => {
                tracing::info!(topic = &*tail.at.topic, "the fleet's topic can be read again")
            }
            None => {}
        }
    }
}
