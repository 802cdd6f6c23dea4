//! One host's connection to its fleet. A thread reads both topics into the [`View`]. Every other method
//! blocks its caller.

mod calls;
mod changes;
mod handlers;
mod reader;
mod writer;

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};
use penstock_api::Refusal;
use penstock_api::fleet::FleetLink;
use penstock_api::status::HostStatus;
use penstock_kafka::Connection;

pub use self::calls::Answers;
use self::calls::Reply;
use self::writer::Writer;
use crate::seal::{Keys, MAX_MESSAGE_BYTES, pack};
use crate::{Beat, Call, Control, Entry, FleetTopic, Peers};

/// Where each topic is in the arrays that have both.
const CONTROL: usize = 0;
const STATUS: usize = 1;
/// How long a request waits for a topic that is in trouble.
const TROUBLE_PATIENCE: Duration = Duration::from_secs(5);
const WRITE_TROUBLE_LASTS: Duration = Duration::from_secs(45);
/// With room for the seal.
const MAX_CONTENT_BYTES: usize = MAX_MESSAGE_BYTES - 64;

/// Gives the login, and a group that the clients may name. It is asked anew for each client.
pub type Access = Box<dyn Fn() -> (Connection, String) + Send + Sync>;

pub struct Link {
    pub name: String,
    run: String,
    topics: [FleetTopic; 2],
    keys: Keys,
    key_ids: Vec<String>,
    access: Access,
    writers: [Writer; 2],
    view: Mutex<View>,
    changed: Condvar,
}

/// All that this host knows of its fleet.
pub struct View {
    pub control: Control,
    pub peers: Peers,
    topics: [TopicState; 2],
    /// By call and then by run, for the calls that wait.
    replies: BTreeMap<String, BTreeMap<String, Reply>>,
    ignored: u64,
    last_ignored: Option<(String, Instant)>,
    /// Counts what a host may have to act on, or tell the others of.
    news: u64,
}

#[derive(Default)]
struct TopicState {
    /// It has been read up to where it ended when reading began.
    is_read: bool,
    read_trouble: Option<String>,
    /// With when it happened, since it may be long until the next write.
    write_trouble: Option<(String, Instant)>,
    misfit: Option<String>,
}

impl View {
    /// Until then, [`control`](Self::control) may be long out of date.
    pub fn is_read(&self) -> bool {
        self.topics[CONTROL].is_read
    }

    /// Whether [`control`](Self::control) is what the topic says now.
    pub fn is_current(&self) -> bool {
        self.is_read() && self.control_trouble().is_none()
    }

    pub fn control_trouble(&self) -> Option<&String> {
        self.topics[CONTROL].read_trouble.as_ref()
    }

    /// Whether the others' last beats have been read, or cannot be.
    pub fn peers_are_read(&self) -> bool {
        self.topics[STATUS].is_read || self.topics[STATUS].read_trouble.is_some()
    }

    fn trouble(&self) -> Option<String> {
        let reading = self.topics.iter().flat_map(|it| &it.read_trouble);
        let writing = self.topics.iter().flat_map(|it| &it.write_trouble);
        let writing =
            writing.filter(|(_, at)| at.elapsed() < WRITE_TROUBLE_LASTS).map(|(why, _)| why);
        reading.chain(writing).chain(self.topics.iter().flat_map(|it| &it.misfit)).next().cloned()
    }
}

impl Link {
    /// `remembered` is what this host knew before it started. Calls to it come on the channel.
    pub fn start(
        (name, tokens): (&str, &[String]),
        run: &str,
        remembered: Vec<Entry>,
        access: Access,
    ) -> io::Result<(Arc<Self>, mpsc::Receiver<Call>)> {
        let keys = Keys::new(name, tokens);
        let link = Arc::new(Self {
            name: name.to_owned(),
            run: run.to_owned(),
            topics: FleetTopic::both(name),
            key_ids: keys.ids(),
            keys,
            access,
            writers: Default::default(),
            view: Mutex::new(View {
                control: Control::remembering(remembered),
                peers: Peers::new(run.to_owned()),
                topics: Default::default(),
                replies: BTreeMap::new(),
                ignored: 0,
                last_ignored: None,
                news: 1,
            }),
            changed: Condvar::new(),
        });
        let ((sender, calls), reading) = (mpsc::channel(), link.clone());
        thread::Builder::new()
            .name("fleet".into())
            .spawn(move || reader::run(&reading, &sender))?;
        Ok((link, calls))
    }

    /// Hold it only for a moment, and never take it while holding the state that [`Access`] reads.
    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock()
    }

    pub fn status(&self) -> FleetLink {
        let view = self.view();
        FleetLink {
            name: self.name.clone(),
            trouble: view.trouble(),
            ignored_messages: view.ignored,
            last_ignored: view.last_ignored.clone().map(|(text, _)| text),
            last_ignored_ms_ago: view
                .last_ignored
                .as_ref()
                .map(|it| it.1.elapsed().as_millis() as u64),
        }
    }

    pub fn control_topic(&self) -> &str {
        &self.topics[CONTROL].name
    }

    /// The key that messages are sealed with for now.
    pub fn key(&self, view: &View) -> usize {
        view.peers.common_key(&self.key_ids, Instant::now())
    }

    /// Waits until `look` finds something. It looks after each message, and as hosts may fall silent.
    pub fn wait_for<T>(
        &self,
        patience: Duration,
        mut look: impl FnMut(&View) -> Option<T>,
    ) -> Option<T> {
        let (mut view, deadline) = (self.view(), Instant::now() + patience);
        loop {
            let (found, left) = (look(&view), deadline.saturating_duration_since(Instant::now()));
            if found.is_some() || left.is_zero() {
                return found;
            }
            self.changed.wait_for(&mut view, left.min(Duration::from_secs(1)));
        }
    }

    /// Waits until there is news beyond what the caller has `seen`.
    pub fn await_news(&self, seen: &mut u64, patience: Duration) {
        *seen = self.wait_for(patience, |it| (it.news > *seen).then_some(it.news)).unwrap_or(*seen);
    }

    /// Something has changed in this host, which the others should hear soon.
    pub fn announce(&self) {
        self.view().news += 1;
        self.changed.notify_all();
    }

    /// A failure shows in [`status`](Self::status). `status` is asked for after the revisions are
    /// noted, so that it is no older than they are.
    pub fn beat(&self, is_last: bool, status: impl FnOnce() -> Option<HostStatus>) {
        let revision = |entry: &Entry| (entry.processor.clone(), entry.revision.number);
        let revisions = {
            let view = self.view();
            if !view.topics[STATUS].is_read {
                return;
            }
            let confirmed = |entry: &&Entry| view.control.confirmed(&entry.processor).is_some();
            view.control.entries().filter(confirmed).map(revision).collect()
        };
        let Some(status) = status() else { return };
        let number = self.view().peers.send_beat(Instant::now());
        let mut beat = Beat { number, is_last, keys: self.key_ids.clone(), revisions, status };
        let mut content = pack(&beat);
        if content.len() > MAX_CONTENT_BYTES {
            for processor in &mut beat.status.processors {
                processor.partitions.clear();
                processor.warnings.push("this host has too many partitions to list".to_owned());
            }
            content = pack(&beat);
        }
        let _ = self.write(STATUS, &[(format!("beat/{}", self.run), Some(&content))]);
    }

    /// Refuses unless this host can tell which of the others are live.
    pub fn require_touch(&self) -> Result<(), Refusal> {
        let is_in_touch = |view: &View| view.peers.is_in_touch(Instant::now()).then_some(());
        self.wait_for(TROUBLE_PATIENCE, is_in_touch).ok_or_else(|| self.unavailable())
    }

    fn connection(&self) -> (Connection, String) {
        let (mut connection, group) = (self.access)();
        // Or a stranger's open transaction would hold back every message behind it.
        connection.properties.insert("isolation.level".into(), "read_uncommitted".into());
        (connection, group)
    }

    fn require_current(&self) -> Result<(), Refusal> {
        let is_current = |view: &View| view.is_current().then_some(());
        self.wait_for(TROUBLE_PATIENCE, is_current).ok_or_else(|| self.unavailable())
    }

    fn unavailable(&self) -> Refusal {
        let why = self.view().trouble().unwrap_or("it has yet to read its topics".to_owned());
        let problem = format!("this host is out of touch with its fleet: {why}");
        Refusal::unavailable(problem, "mend that, or ask another host")
    }
}
