//! An HTTP server on loopback that can also misbehave. It shares no code with the host's client.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use flate2::Compression;
use flate2::read::GzEncoder;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod};

pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name, with repeats joined.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub enum Reply {
    /// A status, header lines that each end in CRLF, and a body.
    With(u16, String, String),
    /// Header lines and a body that need not be text, with the status 200.
    Bytes(&'static str, Vec<u8>),
    /// A body that never ends.
    Endless,
    /// Sends this much of a response, and then nothing.
    Stall(&'static str),
}

pub struct Server {
    /// Such as `http://127.0.0.1:4000`.
    pub url: String,
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(Request) -> Reply + Send + Sync>,
    connections: AtomicUsize,
    ended: AtomicBool,
}

/// Writes `key.pem`, and `ca.pem` with a certificate for 127.0.0.1 alone that is its own authority.
pub fn make_certificate(dir: &Path) {
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem";
    let made = Command::new("openssl").args(words.split_whitespace()).current_dir(dir).output();
    assert!(made.expect("openssl runs").status.success());
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut packed).expect("memory");
    packed
}

impl Reply {
    pub fn ok(body: impl ToString) -> Self {
        Self::With(200, String::new(), body.to_string())
    }
}

impl Server {
    pub fn start(answer: impl Fn(Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::listen(None, Box::new(answer))
    }

    /// Its certificate is from [`make_certificate`].
    pub fn start_tls(
        dir: &Path,
        answer: impl Fn(Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        make_certificate(dir);
        let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).expect("TLS");
        tls.set_private_key_file(dir.join("key.pem"), SslFiletype::PEM).expect("a key");
        tls.set_certificate_chain_file(dir.join("ca.pem")).expect("a certificate");
        Self::listen(Some(tls.build()), Box::new(answer))
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }

    fn listen(
        tls: Option<SslAcceptor>,
        answer: Box<dyn Fn(Request) -> Reply + Send + Sync>,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port");
        // The default backlog would drop most of a thousand connections that come at once.
        rustix::net::listen(&listener, 4096).expect("a backlog");
        let address = listener.local_addr().expect("an address");
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let state = Arc::new(State {
            answer,
            connections: AtomicUsize::new(0),
            ended: AtomicBool::new(false),
        });
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.ended.load(SeqCst)) {
                shared.connections.fetch_add(1, SeqCst);
                let (state, tls) = (shared.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(tls.accept(stream).map_err(io::Error::other)?, &state),
                    None => serve(stream, &state),
                });
            }
        });
        Self { url, address, state }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.state.ended.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: impl Read + Write, state: &State) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let reply = (state.answer)(read_request(&mut stream)?);
        let out = stream.get_mut();
        let mut send = |status: u16, headers: &str, body: &[u8]| {
            let head =
                format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
            out.write_all(&[head.as_bytes(), body].concat())
        };
        match reply {
            Reply::With(status, headers, body) => send(status, &headers, body.as_bytes())?,
            Reply::Bytes(headers, body) => send(200, headers, &body)?,
            Reply::Endless => {
                out.write_all(b"HTTP/1.1 200 X\r\n\r\n")?;
                io::copy(&mut io::repeat(b'x'), out)?;
            }
            Reply::Stall(start) => out.write_all(start.as_bytes())?,
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Request> {
    let first = line(stream)?;
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let mut headers = BTreeMap::<String, String>::new();
    while let Some((name, value)) = line(stream)?.split_once(": ") {
        headers
            .entry(name.to_lowercase())
            .and_modify(|all| *all += &format!(", {value}"))
            .or_insert(value.to_owned());
    }
    let mut body = Vec::new();
    let length = headers.get("content-length").map_or(0, |text| text.parse().expect("a length"));
    stream.take(length).read_to_end(&mut body)?;
    while headers.contains_key("transfer-encoding") {
        let length = u64::from_str_radix(&line(stream)?, 16).map_err(io::Error::other)?;
        stream.take(length).read_to_end(&mut body)?;
        line(stream)?;
        if length == 0 {
            break;
        }
    }
    Ok(Request { method, path, headers, body })
}

fn line(stream: &mut impl BufRead) -> io::Result<String> {
    stream.lines().next().ok_or(io::ErrorKind::UnexpectedEof)?
}
