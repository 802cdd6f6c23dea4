//! A relay to PostgreSQL that can stop one transaction at a chosen point.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use parking_lot::Mutex;

use crate::{sleep_ms, wait_until};

const COMMIT: &[u8] = b"Q\0\0\0\x0bcommit\0";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Point {
    /// The server has a part of its statements, and waits for the rest.
    Midway,
    BeforeCommit,
    /// The server has committed, and its answer has not reached the host.
    AfterCommit,
}

pub struct Relay {
    pub address: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    /// The point, and what the transaction has to have in it.
    trap: Mutex<Option<(Point, Vec<u8>)>>,
    caught: Mutex<Option<Arc<Link>>>,
    ended: AtomicBool,
}

#[derive(Default)]
struct Link {
    /// It has sent what the trap looks for.
    is_marked: AtomicBool,
    holds_answer: AtomicBool,
    is_held: AtomicBool,
    is_cut: AtomicBool,
}

/// Nothing passes on this connection, not even its closing. It goes on when this is dropped.
pub struct Caught(Arc<Link>);

impl Relay {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        let (address, state) =
            (listener.local_addr().expect("an address").to_string(), Arc::<State>::default());
        let (server, shared) = (server.to_owned(), state.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.ended.load(SeqCst)) {
                let _ = connect(client, &server, &shared);
            }
        });
        Self { address, state }
    }

    /// Sets a trap for the next transaction that has `text` in it, does `then`, and waits for the catch.
    #[track_caller]
    pub fn catch(&self, point: Point, text: &str, then: impl FnOnce()) -> Caught {
        *self.state.trap.lock() = Some((point, text.into()));
        then();
        wait_until(&format!("{point:?}"), || self.state.caught.lock().is_some());
        Caught(self.state.caught.lock().take().expect("it is there"))
    }
}

impl Caught {
    /// Closes both ends, and passes on nothing that was held.
    pub fn cut(self) {
        self.0.is_cut.store(true, SeqCst);
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        self.0.is_held.store(false, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.ended.store(true, SeqCst);
        let _ = TcpStream::connect(&self.address);
    }
}

fn connect(client: TcpStream, server: &str, state: &Arc<State>) -> io::Result<()> {
    let (server, link) = (TcpStream::connect(server)?, Arc::<Link>::default());
    for (from, to, requests) in
        [(client.try_clone()?, server.try_clone()?, true), (server, client, false)]
    {
        to.set_nodelay(true)?;
        let (state, link) = (state.clone(), link.clone());
        thread::spawn(move || {
            let _ = pump([&from, &to], requests, &state, &link);
            let _ = link.pass();
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
        });
    }
    Ok(())
}

fn pump(
    [mut from, mut to]: [&TcpStream; 2],
    requests: bool,
    state: &State,
    link: &Arc<Link>,
) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 20];
    while let length @ 1.. = from.read(&mut buffer)? {
        let bytes = &buffer[..length];
        let stop = if requests {
            state.stop_in(bytes, link)
        } else {
            link.holds_answer.swap(false, SeqCst).then_some(0)
        };
        if let Some(stop) = stop {
            to.write_all(&bytes[..stop])?;
            link.is_held.store(true, SeqCst);
            *state.caught.lock() = Some(link.clone());
        }
        link.pass()?;
        to.write_all(&bytes[stop.unwrap_or(0)..])?;
    }
    Ok(())
}

impl State {
    /// How many of these bytes from the host may pass, if the trap shuts on them.
    fn stop_in(&self, bytes: &[u8], link: &Link) -> Option<usize> {
        let mut trap = self.trap.lock();
        let (point, text) = trap.clone()?;
        let found = bytes.windows(text.len()).position(|window| window == text);
        let is_commit = bytes == COMMIT && link.is_marked.swap(false, SeqCst);
        link.is_marked.fetch_or(found.is_some(), SeqCst);
        if point == Point::Midway {
            return found.inspect(|_| *trap = None);
        }
        trap.take_if(|_| is_commit)?;
        link.holds_answer.store(point == Point::AfterCommit, SeqCst);
        (point == Point::BeforeCommit).then_some(0)
    }
}

impl Link {
    fn pass(&self) -> io::Result<()> {
        while self.is_held.load(SeqCst) {
            sleep_ms(5);
        }
        if self.is_cut.load(SeqCst) { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }
}
