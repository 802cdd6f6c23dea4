//! Statements that go out together, and their answers. After an error the server passes over the rest.

use std::time::Duration;

use fallible_iterator::FallibleIterator;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::{DataRowBody, Message};
use postgres_protocol::message::frontend;

use crate::connection::Connection;
use crate::error::Error;
use crate::login::Backend;
use crate::params::Param;
use crate::prepared::{FITS, Prepared};

/// What a row takes in memory beside its bytes.
const ROW_BYTES: usize = 48;

pub struct Session {
    connection: Connection,
    pub backend: Backend,
    /// False behind a pooler, where the next transaction may get a server that has none of our statements.
    pub is_direct: bool,
    /// Whether `reset all` gives it the limits of a write that is not patient.
    pub has_limits: bool,
    /// Whether it starts in another role than its login's.
    pub has_role: bool,
    prepared: Prepared,
    /// Set while its exchanges are complete, and it is in no transaction.
    is_idle: bool,
}

#[derive(Default)]
pub struct Answers {
    /// The command tag of each statement that has succeeded, such as `UPDATE 3`.
    pub tags: Vec<Tag>,
    /// Why the next one has not.
    pub error: Option<Error>,
    /// Each name, with its type.
    pub columns: Vec<(String, u32)>,
    pub rows: Vec<DataRowBody>,
    /// The types of the parameters of each statement that was described.
    described: Vec<Vec<u32>>,
}

pub struct Tag {
    pub rows: Option<u64>,
    pub is_commit: bool,
}

/// Which statement's rows are wanted, by its place, and how many bytes they may take.
pub type Wanted = Option<(usize, usize)>;

impl Session {
    pub fn new(connection: Connection, backend: Backend) -> Self {
        Self {
            connection,
            backend,
            is_direct: false,
            has_limits: false,
            has_role: false,
            prepared: Prepared::default(),
            is_idle: true,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    pub fn has_prepared(&self, sql: &str) -> bool {
        self.prepared.has(sql)
    }

    pub fn forget_prepared(&mut self) {
        self.prepared.forget();
    }

    /// For when the same SQL may now mean other tables.
    pub fn check_types_again(&mut self) {
        self.prepared.check_again();
    }

    /// Adds a statement that shares the check of its types with no other.
    pub fn add_checked_alone(&mut self, sql: &str, params: &[Param<'_>]) {
        self.prepared.check_again_for(sql);
        self.add(sql, params, false);
        self.prepared.check_again_for(sql);
    }

    pub fn set_patience(&mut self, patience: Duration) {
        self.connection.patience = patience;
    }

    /// Adds a statement. With `describes`, its columns are asked for.
    pub fn add(&mut self, sql: &str, params: &[Param<'_>], describes: bool) {
        self.is_idle = false;
        let out = &mut self.connection.out;
        let name = self.prepared.add(sql, params, self.is_direct, out);
        let write = |param: &Param<'_>, out: &mut bytes::BytesMut| {
            match param {
                Param::Null => return Ok(IsNull::Yes),
                Param::Text(text) => out.extend_from_slice(text.as_bytes()),
                Param::List(text) => out.extend_from_slice(text.as_bytes()),
                Param::Bytes(bytes) => out.extend_from_slice(bytes),
            }
            Ok(IsNull::No)
        };
        let formats = params.iter().map(|param| matches!(param, Param::Bytes(_)).into());
        assert!(frontend::bind("", name, formats, params, write, [], out).is_ok(), "{FITS}");
        if describes {
            frontend::describe(b'P', "", out).expect(FITS);
        }
        frontend::execute("", 0, out).expect(FITS);
    }

    /// Has the server send its answers so far, which shows that it is at work.
    pub fn flush(&mut self) {
        frontend::flush(&mut self.connection.out);
    }

    /// Sends what was added.
    pub async fn run(&mut self, wanted: Wanted) -> Answers {
        frontend::sync(&mut self.connection.out);
        self.answers(wanted).await
    }

    /// Sends SQL of our own, which may have several statements and has no parameters.
    pub async fn script(&mut self, sql: &str) -> Result<Vec<Tag>, Error> {
        self.is_idle = false;
        frontend::query(sql, &mut self.connection.out)?;
        let Answers { tags, error, .. } = self.answers(None).await;
        error.map_or(Ok(tags), Err)
    }

    /// Ends a transaction that has failed, unless its connection has. A lock of the session would outlast that.
    pub async fn roll_back(&mut self, error: Option<&Error>) {
        match error {
            Some(Error::Lost(_) | Error::TooLarge) => {
                drop(tokio::spawn(self.backend.clone().cancel()))
            }
            _ => drop(self.script("rollback; select pg_catalog.pg_advisory_unlock_all()").await),
        }
    }

    /// The first value of a query of our own, or nothing.
    pub async fn value(&mut self, sql: &str, params: &[Param<'_>]) -> Result<String, Error> {
        self.add(sql, params, false);
        let Answers { rows, error, .. } = self.run(Some((0, 1 << 20))).await;
        let first = rows.first().and_then(|row| fields(row).next()?);
        error.map_or_else(
            || Ok(String::from_utf8_lossy(first.unwrap_or_default()).into_owned()),
            Err,
        )
    }

    async fn answers(&mut self, wanted: Wanted) -> Answers {
        let mut answers = Answers::default();
        if let Err(error) = self.read(wanted, &mut answers).await {
            answers.error = Some(error);
        }
        let misfit = self.prepared.check(&answers.described);
        let is_alive = !matches!(answers.error, Some(Error::Lost(_) | Error::TooLarge));
        if let Some((place, error)) =
            misfit.filter(|(place, _)| is_alive && *place <= answers.tags.len())
        {
            answers.tags.truncate(place);
            answers.error = Some(error);
        }
        // What came after an error was not prepared.
        if answers.error.is_some() || (self.is_idle && !self.is_direct) {
            self.forget_prepared();
        }
        self.connection.shrink();
        answers
    }

    async fn read(&mut self, mut wanted: Wanted, answers: &mut Answers) -> Result<(), Error> {
        loop {
            let room = wanted
                .as_mut()
                .filter(|(place, _)| *place == answers.tags.len())
                .map(|(_, room)| room);
            match (self.connection.next(room.as_deref().copied()).await?, room) {
                (Message::DataRow(row), Some(room)) => {
                    *room = room.saturating_sub(row.buffer().len() + ROW_BYTES);
                    answers.rows.push(row);
                }
                (Message::RowDescription(body), Some(_)) => {
                    answers.columns = body
                        .fields()
                        .map(|it| Ok((it.name().to_owned(), it.type_oid())))
                        .collect()?;
                }
                (Message::ParameterDescription(body), _) => {
                    answers.described.push(body.parameters().collect()?)
                }
                (Message::CommandComplete(body), _) => {
                    let tag = body.tag()?;
                    let rows = tag.rsplit(' ').next().and_then(|last| last.parse().ok());
                    answers.tags.push(Tag { rows, is_commit: tag == "COMMIT" });
                }
                (Message::ErrorResponse(body), _) => match Error::from_server(&body) {
                    error @ Error::Server { .. } => answers.error = Some(error),
                    fatal => return Err(fatal),
                },
                (Message::ReadyForQuery(body), _) => {
                    self.is_idle = body.status() == b'I';
                    return Ok(());
                }
                _ => {}
            }
        }
    }
}

pub fn fields(row: &DataRowBody) -> impl Iterator<Item = Option<&[u8]>> {
    row.ranges()
        .iterator()
        .map_while(Result::ok)
        .map(|range| range.and_then(|range| row.buffer().get(range)))
}
