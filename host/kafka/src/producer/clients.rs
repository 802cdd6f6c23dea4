//! The producer's clients, one for each way of sending. Each is made when it is first needed.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::thread::Thread;
use std::time::{Duration, Instant};

use penstock_core::Output;

use crate::properties::Mode;
use crate::raw::{Client, Kind, TopicHandle};
use crate::{Code, Connection, Diagnostics, Error};

/// How long a client that has stopped may wait for the answers to what it had sent.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

pub struct Clients {
    connection: Connection,
    waker: Thread,
    diagnostics: Arc<Diagnostics>,
    open: BTreeMap<Mode, Open>,
}

/// A client that has been made, and the state of its sends.
pub struct Open {
    pub client: Arc<Client>,
    /// Its topic handles, by the topic's index in the producer's `destinations`.
    topics: BTreeMap<usize, TopicHandle>,
    /// The number of sends that the client has yet to report.
    pending: usize,
    /// The fatal error that stopped the client, and when that was noticed.
    stopped: Option<(Error, Instant)>,
}

/// A send's token and result, and the fatal error of its client, if that has one.
pub type Report = (usize, Code, Option<Box<Error>>);

impl Open {
    pub fn send(&mut self, destination: usize, output: &Output, token: usize) -> Result<(), Error> {
        let topic = match self.topics.entry(destination) {
            Entry::Occupied(topic) => topic.into_mut(),
            Entry::Vacant(place) => place.insert(TopicHandle::new(&self.client, &output.topic)?),
        };
        topic.produce(output, token).inspect(|()| self.pending += 1)
    }
}

impl Clients {
    pub fn new(connection: &Connection, waker: &Thread, diagnostics: &Arc<Diagnostics>) -> Self {
        Self {
            connection: connection.clone(),
            waker: waker.clone(),
            diagnostics: diagnostics.clone(),
            open: BTreeMap::new(),
        }
    }

    pub fn usual_batch(&self) -> usize {
        self.connection.batch_bytes()
    }

    pub fn get(&mut self, mode: Mode) -> Result<&mut Open, Error> {
        Ok(match self.open.entry(mode) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let config = self.connection.producer(mode);
                let client = Client::new(
                    &self.connection,
                    &config,
                    Kind::Producer,
                    &self.waker,
                    &self.diagnostics,
                )?;
                let (client, topics) = (Arc::new(client), BTreeMap::new());
                place.insert(Open { client, topics, pending: 0, stopped: None })
            }
        })
    }

    /// Any client that still works, to look topics up with. One is made if there is none.
    pub fn any(&mut self) -> Result<Arc<Client>, Error> {
        match self.open.values().find(|open| open.client.fatal_error().is_none()) {
            Some(open) => Ok(open.client.clone()),
            None => Ok(self.get(Mode::Alone)?.client.clone()),
        }
    }

    /// Adds the clients' delivery reports to `reports`. Drops each client that has stopped and has
    /// reported all its sends, and returns the modes of those clients.
    pub fn poll(&mut self, now: Instant, reports: &mut Vec<Report>) -> Vec<Mode> {
        let mut ended = Vec::new();
        for (&mode, open) in &mut self.open {
            if let Some((_, since)) = open.stopped {
                open.client.purge(now > since + LAST_ANSWERS);
            }
            while let Some(mut event) = open.client.poll() {
                if open.stopped.is_none() {
                    open.stopped = open.client.fatal_error().map(|error| (error, now));
                }
                while let Some((token, code)) = event.next_delivery() {
                    let fatal = open.stopped.as_ref().filter(|_| code != Code::NoError);
                    reports.push((token, code, fatal.map(|(error, _)| Box::new(error.clone()))));
                    open.pending -= 1;
                }
            }
            if let Some((error, _)) = open.stopped.as_ref().filter(|_| open.pending == 0) {
                if error.code != Code::GaplessGuarantee {
                    self.diagnostics.warn("producer", &format!("replacing the producer: {error}"));
                }
                ended.push(mode);
            }
        }
        ended.iter().for_each(|mode| crate::discard(self.open.remove(mode)));
        ended
    }

    /// Closes the idle batching clients whose batch size no topic uses any more.
    pub fn close_unused(&mut self, is_used: impl Fn(Mode) -> bool) {
        let usual = Mode::Batching(self.usual_batch());
        let is_unused = |&mode: &Mode, open: &mut Open| {
            matches!(mode, Mode::Batching(_))
                && mode != usual
                && open.pending == 0
                && !is_used(mode)
        };
        self.open.extract_if(.., is_unused).for_each(crate::discard);
    }

    pub fn purge(&self) {
        self.open.values().for_each(|open| open.client.purge(false));
    }

    pub fn last_error(&self) -> Option<String> {
        self.diagnostics.last_error()
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        crate::discard(std::mem::take(&mut self.open));
    }
}
