//! Learns the session timeout that a server grants, which the client library keeps to itself.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(2);
const CLOSE_SESSION: i32 = -11;

/// Opens a session and closes it again. Returns the address that answered, and the session timeout
/// that it granted.
pub fn granted_timeout(server: &str, asked: Duration) -> io::Result<(SocketAddr, Duration)> {
    let mut result = Err(io::Error::other("the name has no address"));
    for address in server.to_socket_addrs()? {
        result = result.or_else(|_| ask(address, asked).map(|granted| (address, granted)));
    }
    // A server that hangs up at once can fail any step, even the connect.
    result.map_err(explain)
}

fn ask(address: SocketAddr, asked: Duration) -> io::Result<Duration> {
    let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    let asked_ms = i32::try_from(asked.as_millis()).unwrap_or(i32::MAX);
    // A connect request: protocol version and last zxid, the timeout, session id, password, and
    // "not read-only".
    send(
        &mut stream,
        &[&[0; 12], &asked_ms.to_be_bytes(), &[0; 8], &16i32.to_be_bytes(), &[0; 16], &[0]],
    )?;
    let reply = receive(&mut stream)?;
    let granted_ms =
        reply.get(4..8).and_then(|bytes| bytes.try_into().ok()).map_or(0, i32::from_be_bytes);
    if granted_ms <= 0 {
        return Err(io::Error::other("it granted no session"));
    }
    send(&mut stream, &[&1i32.to_be_bytes(), &CLOSE_SESSION.to_be_bytes()])?;
    receive(&mut stream)?;
    Ok(Duration::from_millis(granted_ms as u64))
}

fn send(stream: &mut TcpStream, fields: &[&[u8]]) -> io::Result<()> {
    let body = fields.concat();
    stream.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat())
}

fn receive(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    stream.read_exact(&mut len)?;
    let mut body = match u32::from_be_bytes(len) {
        len @ ..256 => vec![0; len as usize],
        _ => return Err(io::Error::other("it does not speak ZooKeeper's protocol")),
    };
    stream.read_exact(&mut body)?;
    Ok(body)
}

fn explain(error: io::Error) -> io::Error {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof, WouldBlock};
    match error.kind() {
        UnexpectedEof | ConnectionReset | BrokenPipe => io::Error::other(
            "it closed the connection, as it does without a quorum, or when this machine has used up \
            its maxClientCnxns; that is 60 by default, and each processor needs one connection",
        ),
        WouldBlock => io::Error::other("it did not answer in time"),
        _ => error,
    }
}
