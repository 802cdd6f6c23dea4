//! TCP relays on loopback, whose links a test can cut.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use crate::{Cluster, sleep_ms, wait_for, wait_until};

/// OffsetCommit, OffsetFetch, JoinGroup, Heartbeat, LeaveGroup, SyncGroup, ConsumerGroupHeartbeat.
const GROUP_REQUESTS: [i16; 7] = [8, 9, 11, 12, 13, 14, 68];
const PRODUCE_REQUESTS: [i16; 1] = [0];
const METADATA: i16 = 3;
const CONSUMER_GROUP_HEARTBEAT: i16 = 68;
/// How its answer ends when it has no assignment: a null, and no tagged fields.
const NO_ASSIGNMENT: [u8; 2] = [0xff, 0];

pub const INIT_PRODUCER: i16 = 22;
pub const SEND_OFFSETS: i16 = 28;
pub const END_TRANSACTION: i16 = 26;
/// Between the first and these last two are AddPartitionsToTxn, Produce and AddOffsetsToTxn.
pub const TRANSACTION_STEPS: [i16; 6] = [INIT_PRODUCER, 24, 0, 25, SEND_OFFSETS, END_TRANSACTION];

/// The cluster's relayed listeners that some test stands in front of, each by its routes.
static TAKEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Open,
    /// Nothing gets through, and nothing is closed. What was held back arrives late.
    Silent,
    /// Connections are closed at once.
    Closed,
    /// Silent for the connections that talk to a Kafka group's coordinator.
    NoCoordinator,
    /// Silent for the connections that produce.
    NoProduce,
    /// A megabyte a second, on each connection.
    Slow,
    /// A request for metadata gets the answer that it last had, as from a broker that lags.
    Stale,
}

/// When a request of this kind has not reached the broker, or its answer has not reached the host.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Moment {
    Before(i16),
    After(i16),
}

/// A frame that goes on when this is dropped.
pub struct Held(Arc<State>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.is_holding.store(false, SeqCst);
    }
}

pub struct Relays {
    pub addresses: String,
    state: Arc<State>,
    listeners: Vec<(SocketAddr, JoinHandle<()>)>,
    /// Its entry in [`TAKEN`].
    taken: Option<String>,
}

struct State {
    link: Mutex<Link>,
    ended: AtomicBool,
    accepted: AtomicUsize,
    /// Closes a connection in place of passing on the answer to a request that holds these bytes.
    lose_answer: Mutex<Option<Vec<u8>>>,
    swallow_assignment: AtomicBool,
    hold_at: Mutex<Option<Moment>>,
    is_holding: AtomicBool,
    /// The last answer to each request for metadata. Neither has its length or correlation id.
    metadata: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
}

#[derive(Default)]
struct Roles {
    coordinator: AtomicBool,
    producer: AtomicBool,
    doomed: AtomicBool,
    /// The correlation id of the last KIP-848 heartbeat.
    heartbeat: Mutex<Option<Vec<u8>>>,
    /// The kind of each request that has no answer yet, oldest first.
    unanswered: Mutex<VecDeque<i16>>,
    /// Those that ask for metadata, likewise.
    metadata_requests: Mutex<VecDeque<Vec<u8>>>,
}

impl Relays {
    /// Stands at the addresses that one of the cluster's relayed listeners advertises.
    pub fn to_kafka(cluster: &Cluster) -> Self {
        let listener = wait_for("a free relayed listener", || {
            cluster.relayed_listeners().find(|&routes| TAKEN.lock().insert(routes.to_owned()))
        });
        Self::start(routes(listener), Some(listener.to_owned()))
    }

    /// The same for one broker of a private cluster, so that its link can be cut alone.
    pub fn to_broker(cluster: &Cluster, id: usize) -> Self {
        Self::start(routes(cluster.get("KAFKA_RELAY_0")).skip(id - 1).take(1), None)
    }

    /// Stands at free ports, one for each of these servers.
    pub fn to(servers: &str) -> Self {
        Self::start(servers.split(',').map(|server| ("127.0.0.1:0", server)), None)
    }

    pub fn set(&self, link: Link) {
        *self.state.link.lock() = link;
    }

    pub fn connections_made(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    /// The next request that holds `bytes` reaches the server, and its answer never comes back.
    pub fn lose_answer_to(&self, bytes: &[u8]) {
        *self.state.lose_answer.lock() = Some(bytes.to_vec());
    }

    pub fn has_lost_the_answer(&self) -> bool {
        self.state.lose_answer.lock().is_none()
    }

    /// Drops the next KIP-848 heartbeat answer that has an assignment, and closes nothing. So the
    /// client's request times out.
    pub fn swallow_next_assignment(&self) {
        self.state.swallow_assignment.store(true, SeqCst);
    }

    pub fn has_swallowed_the_assignment(&self) -> bool {
        !self.state.swallow_assignment.load(SeqCst)
    }

    /// Waits for the next such moment, and keeps it from passing.
    #[track_caller]
    pub fn hold_at(&self, moment: Moment) -> Held {
        *self.state.hold_at.lock() = Some(moment);
        wait_until(&format!("{moment:?}"), || self.state.is_holding.load(SeqCst));
        Held(self.state.clone())
    }

    fn start<'a>(routes: impl Iterator<Item = (&'a str, &'a str)>, taken: Option<String>) -> Self {
        let state = Arc::new(State {
            link: Mutex::new(Link::Open),
            ended: AtomicBool::new(false),
            accepted: AtomicUsize::new(0),
            lose_answer: Mutex::new(None),
            swallow_assignment: AtomicBool::new(false),
            hold_at: Mutex::new(None),
            is_holding: AtomicBool::new(false),
            metadata: Mutex::default(),
        });
        let listen = |(from, to): (&str, &str)| {
            let listener = TcpListener::bind(from).expect("the relay's port is free");
            let (state, to) = (state.clone(), to.to_owned());
            let address = listener.local_addr().expect("an address");
            let clients = move || {
                for client in
                    listener.incoming().flatten().take_while(|_| !state.ended.load(SeqCst))
                {
                    state.accepted.fetch_add(1, SeqCst);
                    let _ = connect(client, &to, &state);
                }
            };
            (address, thread::spawn(clients))
        };
        let listeners: Vec<_> = routes.map(listen).collect();
        let addresses: Vec<String> =
            listeners.iter().map(|listener| listener.0.to_string()).collect();
        Self { addresses: addresses.join(","), state, listeners, taken }
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.state.ended.store(true, SeqCst);
        for (address, thread) in self.listeners.drain(..) {
            let _ = TcpStream::connect(address);
            let _ = thread.join();
        }
        TAKEN.lock().retain(|routes| Some(routes) != self.taken.as_ref());
    }
}

/// For each broker, the address that it advertises and the one where it listens.
fn routes(listener: &str) -> impl Iterator<Item = (&str, &str)> {
    listener.split(',').map(|route| route.split_once('>').expect("a route"))
}

fn connect(client: TcpStream, to: &str, state: &Arc<State>) -> io::Result<()> {
    let server = TcpStream::connect(to)?;
    let roles = Arc::new(Roles::default());
    for (from, to, requests) in
        [(client.try_clone()?, server.try_clone()?, true), (server, client, false)]
    {
        to.set_nodelay(true)?;
        let (state, roles) = (state.clone(), roles.clone());
        thread::spawn(move || {
            let _ = pump(&from, &to, requests, &state, &roles);
            // A silent link does not pass on a close either.
            let _ = hold(&state, &roles);
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
        });
    }
    Ok(())
}

/// Kafka and ZooKeeper both send frames that start with their length.
fn pump(
    mut from: &TcpStream,
    mut to: &TcpStream,
    requests: bool,
    state: &State,
    roles: &Roles,
) -> io::Result<()> {
    loop {
        let mut frame = vec![0; 4];
        from.read_exact(&mut frame)?;
        let len = u32::from_be_bytes(frame[..].try_into().expect("four bytes"));
        from.take(len.into()).read_to_end(&mut frame)?;
        let mut moment = None;
        if !requests {
            moment = roles.unanswered.lock().pop_front().map(Moment::After);
        } else if let Some(&[high, low]) = frame.get(4..6) {
            let api = i16::from_be_bytes([high, low]);
            moment = Some(Moment::Before(api));
            roles.unanswered.lock().push_back(api);
            roles.coordinator.fetch_or(GROUP_REQUESTS.contains(&api), SeqCst);
            roles.producer.fetch_or(PRODUCE_REQUESTS.contains(&api), SeqCst);
            let marked =
                |bytes: &mut Vec<u8>| frame.windows(bytes.len()).any(|window| window == bytes);
            roles.doomed.fetch_or(state.lose_answer.lock().take_if(marked).is_some(), SeqCst);
            if api == CONSUMER_GROUP_HEARTBEAT {
                *roles.heartbeat.lock() = frame.get(8..12).map(Vec::from);
            }
        }
        match moment {
            Some(Moment::Before(METADATA)) => {
                roles.metadata_requests.lock().extend(frame.get(12..).map(Vec::from))
            }
            Some(Moment::After(METADATA)) => remember_or_replay(&mut frame, state, roles),
            _ => {}
        }
        if !requests && roles.doomed.load(SeqCst) {
            return Ok(());
        }
        let answers_heartbeat = !requests
            && roles.heartbeat.lock().as_ref().is_some_and(|id| frame[4..].starts_with(id));
        if answers_heartbeat
            && !frame.ends_with(&NO_ASSIGNMENT)
            && state.swallow_assignment.swap(false, SeqCst)
        {
            continue;
        }
        if state.hold_at.lock().take_if(|wanted| Some(*wanted) == moment).is_some() {
            state.is_holding.store(true, SeqCst);
            while state.is_holding.load(SeqCst) {
                sleep_ms(5);
            }
        }
        hold(state, roles)?;
        if *state.link.lock() == Link::Slow {
            sleep_ms(u64::from(len) / 1000);
        }
        to.write_all(&frame)?;
    }
}

fn remember_or_replay(answer: &mut Vec<u8>, state: &State, roles: &Roles) {
    let Some(request) = roles.metadata_requests.lock().pop_front() else { return };
    let mut known = state.metadata.lock();
    match known.get(&request) {
        Some(old) if *state.link.lock() == Link::Stale => {
            *answer = [&(old.len() as u32 + 4).to_be_bytes(), &answer[4..8], old].concat();
        }
        _ => drop(known.insert(request, answer.get(8..).unwrap_or_default().to_vec())),
    }
}

fn hold(state: &State, roles: &Roles) -> io::Result<()> {
    loop {
        let link = if state.ended.load(SeqCst) { Link::Closed } else { *state.link.lock() };
        match link {
            Link::Closed => return Err(io::ErrorKind::ConnectionAborted.into()),
            Link::Silent => {}
            Link::NoCoordinator if roles.coordinator.load(SeqCst) => {}
            Link::NoProduce if roles.producer.load(SeqCst) => {}
            _ => return Ok(()),
        }
        sleep_ms(20);
    }
}
