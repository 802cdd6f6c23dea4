//! From an address to a session that is ready for statements.

use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use crate::address::{Address, Server, SslMode};
use crate::connection::{Connection, Stream};
use crate::error::Error;
use crate::pipeline::Session;
use crate::{password, tls};

/// What it takes to cancel a session's statement, from another connection.
#[derive(Clone)]
pub struct Backend {
    pub server: Server,
    pub has_tls: bool,
    process: i32,
    secret: i32,
}

/// To the first server that answers, and takes writes if it has to. `defaults` are settings for the session.
pub async fn connect(
    address: &Address,
    writes: bool,
    defaults: &[(&str, String)],
) -> Result<Session, Error> {
    let mut failures = Vec::new();
    for server in &address.servers {
        let tries: &[bool] = match address.ssl.mode {
            _ if server.is_local() => &[false],
            SslMode::Disable => &[false],
            SslMode::Allow => &[false, true],
            SslMode::Prefer => &[true, false],
            _ => &[true],
        };
        for &uses_tls in tries {
            let opened = timeout(
                address.connect_timeout,
                open(address, (server, uses_tls), writes, defaults),
            )
            .await;
            let is_silent = opened.is_err();
            let failure = match opened {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(error)) => format!("{server}: {error}"),
                Err(_) => {
                    format!("{server}: no answer within {} s", address.connect_timeout.as_secs())
                }
            };
            failures.extend((!failures.contains(&failure)).then_some(failure));
            if is_silent {
                break;
            }
        }
    }
    Err(Error::Lost(format!("cannot connect to {}", failures.join("; nor to "))))
}

async fn open(
    address: &Address,
    (server, uses_tls): (&Server, bool),
    writes: bool,
    defaults: &[(&str, String)],
) -> Result<Session, Error> {
    let (mut stream, mut binding, mut has_tls) = (dial(server).await?, None, false);
    if uses_tls {
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        stream.write_all(&request).await?;
        has_tls = stream.read_u8().await? == b'S';
        if has_tls {
            (stream, binding) = tls::start(stream, &address.ssl, &server.host).await?;
        } else if address.ssl.mode != SslMode::Prefer {
            return Err(Error::Lost("it offers no TLS, which `sslmode` asks for".to_owned()));
        }
    }
    let mut connection = Connection::new(stream, address.connect_timeout);
    let Address { user, database, application_name, .. } = address;
    let usual = [
        ("user", &**user),
        ("database", database),
        ("application_name", application_name),
        ("client_encoding", "UTF8"),
    ];
    let options = address.options.as_deref().map(|options| ("options", options));
    let defaults = defaults.iter().map(|(name, value)| (*name, &**value));
    frontend::startup_message(
        usual.into_iter().chain(options).chain(defaults),
        &mut connection.out,
    )?;
    let (process, secret) = log_in(&mut connection, address, server, binding).await?;

    let mut session =
        Session::new(connection, Backend { server: server.clone(), has_tls, process, secret });
    let facts = "select pg_catalog.pg_backend_pid() || ' ' || pg_catalog.current_setting('role') || ' ' || pg_catalog.current_setting('transaction_read_only')";
    let facts = session.value(facts, &[]).await?;
    // A pooler gives out a number of its own.
    session.is_direct = facts.starts_with(&format!("{process} "));
    session.has_role = facts.split(' ').nth(1) != Some("none");
    match (address.writable.or(writes.then_some(true)), facts.ends_with(" off")) {
        (Some(true), false) => Err(Error::Lost(
            "it is read-only; for a handler that only queries, set `postgres.read_only`".to_owned(),
        )),
        (Some(false), true) => Err(Error::Lost(
            "it takes writes, and target_session_attrs asks for one that does not".to_owned(),
        )),
        _ => Ok(session),
    }
}

async fn dial(server: &Server) -> Result<Box<dyn Stream>, Error> {
    if server.is_local() {
        return Ok(Box::new(
            UnixStream::connect(format!("{}/.s.PGSQL.{}", server.host, server.port)).await?,
        ));
    }
    let stream = TcpStream::connect((&*server.host, server.port)).await?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Returns the session's process number and secret. `binding` is the digest of the server's certificate.
async fn log_in(
    connection: &mut Connection,
    address: &Address,
    server: &Server,
    binding: Option<Vec<u8>>,
) -> Result<(i32, i32), Error> {
    let binding = binding.filter(|_| address.channel_binding != Some(false));
    let (mut scram, mut key, mut is_bound) = (None, (0, 0), false);
    let password = || password::find(address, server).map(String::into_bytes);
    let refuse = |why: &str| Err(Error::Lost(why.to_owned()));
    loop {
        let (message, out) = (connection.next(None).await?, &mut connection.out);
        match (message, &mut scram) {
            (Message::ErrorResponse(body), _) => return Err(Error::from_server(&body)),
            (Message::NoticeResponse(_) | Message::ParameterStatus(_), _) => {}
            (Message::AuthenticationSasl(offer), None) => {
                let offers_binding =
                    offer.mechanisms().any(|name| Ok(name == SCRAM_SHA_256_PLUS))?;
                is_bound = offers_binding && binding.is_some();
                let (name, binding) = match binding.clone() {
                    Some(digest) if is_bound => {
                        (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(digest))
                    }
                    Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                    None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                };
                frontend::sasl_initial_response(
                    name,
                    scram.insert(ScramSha256::new(&password()?, binding)).message(),
                    out,
                )?;
            }
            _ if address.channel_binding == Some(true) && !is_bound => {
                return refuse("it offers no channel binding, which `channel_binding` asks for");
            }
            (Message::AuthenticationSaslContinue(body), Some(scram)) => {
                scram.update(body.data())?;
                frontend::sasl_response(scram.message(), out)?;
            }
            (Message::AuthenticationSaslFinal(body), Some(open)) => {
                open.finish(body.data())?;
                scram = None;
            }
            (_, Some(_)) => return refuse("it did not prove that it knows the password"),
            (Message::AuthenticationCleartextPassword, _) => {
                frontend::password_message(&password()?, out)?
            }
            (Message::AuthenticationMd5Password(body), _) => {
                frontend::password_message(
                    md5_hash(address.user.as_bytes(), &password()?, body.salt()).as_bytes(),
                    out,
                )?;
            }
            (Message::AuthenticationOk, _) => {}
            (Message::BackendKeyData(body), _) => key = (body.process_id(), body.secret_key()),
            (Message::ReadyForQuery(_), _) => return Ok(key),
            _ => {
                return refuse(
                    "it asks for a login that is not supported; use a password or a certificate",
                );
            }
        }
    }
}

impl Backend {
    /// A statement that is given up on would otherwise go on, and keep its locks.
    pub async fn cancel(self) {
        let mut request = BytesMut::new();
        frontend::cancel_request(self.process, self.secret, &mut request);
        let send = async { Ok::<_, Error>(dial(&self.server).await?.write_all(&request).await?) };
        let _ = timeout(Duration::from_secs(5), send).await;
    }
}
