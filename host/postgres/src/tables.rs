//! Penstock's own tables: making them, and all that is asked of them. They are a stored format.

use std::time::Duration;

use penstock_core::{Fenced, LetterEnd, LetterId, Topic, WritePart};

use crate::Database;
use crate::error::{Cause, Error};
use crate::params::Param;
use crate::pipeline::{Answers, Session, fields};
use crate::pool::set_local;
use crate::write::IDLE_TIMEOUT;

const VERSION: &str = "1";
const FUNCTIONS: [&str; 4] = ["version", "raise_fence", "add_receipts", "note_letter"];
// The errors that those raise.
pub const FENCED: &str = "PS001";
pub const APPLIED: &str = "PS002";
pub const DUPLICATE: &str = "PS003";
/// A hand-over may have to wait for the raising of a fence.
const FENCE_PATIENCE: Duration = Duration::from_secs(12);

/// One group's part of the tables.
#[derive(Clone, PartialEq)]
pub struct Tables {
    /// Lower-case letters, digits and underscores.
    pub schema: String,
    pub group: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TablesState {
    Missing,
    Exists,
    Created,
}

type Call<'a> = (String, Vec<Param<'a>>);

impl Tables {
    /// The SQL that makes them.
    pub fn definition(&self) -> String {
        let sql = include_str!("tables.sql")
            .replace("{functions}", &self.functions())
            .replace("{version}", VERSION);
        sql.replace("{schema}", &self.name())
    }

    /// The SQL that lets another role use them, through their functions alone.
    pub fn grants(&self, role: &str) -> String {
        let (schema, functions, role) = (self.name(), self.functions(), role.replace('"', "\"\""));
        format!(
            "grant usage on schema {schema} to \"{role}\";\ngrant execute on function {functions} to \"{role}\";\n"
        )
    }

    pub(crate) fn add_row<'a>(&self, part: &'a WritePart) -> Call<'a> {
        let tidy = part.tidy.map_or([Param::Null, Param::Null], |it| {
            [it.keep_from, it.applied_below].map(Param::of)
        });
        let row =
            [Param::of(part.fence), Param::of(part.number), Param::Bytes(part.row[..].into())];
        self.call("add_receipts", (&part.topic, part.partition), row.into_iter().chain(tidy))
    }

    pub(crate) fn note_letter(&self, (letter, end): &(LetterId, LetterEnd)) -> Call<'static> {
        let end = match end {
            LetterEnd::Acked => "acked",
            LetterEnd::GivenUp => "given up",
            LetterEnd::New => "new",
        };
        self.call(
            "note_letter",
            (&letter.topic, letter.partition),
            [Param::of(letter.position), Param::of(letter.seal), Param::of(end)],
        )
    }

    fn call<'a>(
        &self,
        function: &str,
        (topic, partition): (&Topic, i32),
        more: impl IntoIterator<Item = Param<'a>>,
    ) -> Call<'a> {
        let place = [
            Param::of(&self.group),
            Param::of(&topic.name),
            Param::of(topic.id),
            Param::of(partition),
        ];
        let params = Vec::from_iter(place.into_iter().chain(more));
        let numbers =
            Vec::from_iter((1..=params.len()).map(|number| format!("${number}"))).join(", ");
        (format!("select * from {}.{function}({numbers})", self.name()), params)
    }

    fn name(&self) -> String {
        format!("\"{}\"", self.schema)
    }

    fn functions(&self) -> String {
        FUNCTIONS.map(|function| format!("{}.{function}", self.name())).join(", ")
    }

    /// Within a transaction. With `creates` it makes them if they are missing.
    async fn find(&self, session: &mut Session, creates: bool) -> Result<TablesState, Error> {
        let look = "select count(*) from pg_catalog.pg_proc join pg_catalog.pg_namespace n on n.oid = pronamespace where nspname = $1 and proname = 'raise_fence'";
        let schema = [Param::of(&self.schema)];
        if creates && session.value(look, &schema).await? == "0" {
            // Several hosts may start at once.
            session.value("select pg_catalog.pg_advisory_xact_lock(pg_catalog.hashtext('penstock ' || $1))", &schema).await?;
        }
        if session.value(look, &schema).await? == "0" {
            if creates {
                self.create(session).await?;
            }
            return Ok(if creates { TablesState::Created } else { TablesState::Missing });
        }
        match &*session.value(&format!("select {}.version()", self.name()), &[]).await? {
            VERSION => Ok(TablesState::Exists),
            other => Err(Error::Lost(format!(
                "the tables in the schema {} have version {other}, and this Penstock knows {VERSION}; upgrade it",
                self.schema
            ))),
        }
    }

    /// The server demands the right to create a schema even of one that exists.
    async fn create(&self, session: &mut Session) -> Result<(), Error> {
        let look = "select count(*) from pg_catalog.pg_namespace where nspname = $1";
        let has_schema = session.value(look, &[Param::of(&self.schema)]).await? != "0";
        let sql = self.definition();
        session
            .script(sql.split_once('\n').filter(|_| has_schema).map_or(&sql, |(_, rest)| rest))
            .await
            .map(drop)
    }

    async fn raise(&self, session: &mut Session, at: (&Topic, i32)) -> Result<Fenced, Error> {
        let (sql, params) = self.call("raise_fence", at, []);
        session.add(&sql, &params, false);
        let Answers { rows, error, .. } = session.run(Some((0, usize::MAX))).await;
        let mut fenced = error.map_or(Ok(Fenced::default()), Err)?;
        for row in &rows {
            let mut values = fields(row).map(|field| str::from_utf8(field?).ok());
            let mut number = || values.next()??.parse().ok();
            let unreadable = || Error::Lost("the tables' rows cannot be read".to_owned());
            (fenced.fence, fenced.applied_below) = number().zip(number()).ok_or_else(unreadable)?;
            let data =
                values.next().flatten().map(|data| hex::decode(data.trim_start_matches(r"\x")));
            fenced.rows.extend(data.transpose().map_err(|_| unreadable())?);
        }
        Ok(fenced)
    }
}

impl Database {
    /// Makes the tables if they are missing. The error says why the partition cannot be opened.
    pub async fn raise_fence(&self, topic: &Topic, partition: i32) -> Result<Fenced, String> {
        let raise = async |session: &mut Session, tables: &Tables| {
            tables.find(session, true).await?;
            tables.raise(session, (topic, partition)).await
        };
        self.with_tables(true, raise).await
    }

    /// With `creates`, it makes missing tables. With a `role`, it lets that use them.
    pub async fn set_up(
        &self,
        creates: bool,
        role: Option<&str>,
    ) -> Result<Option<TablesState>, String> {
        let set_up = async |session: &mut Session, tables: &Tables| {
            let state = tables.find(session, creates).await?;
            if let Some(role) = role.filter(|_| creates) {
                session.script(&tables.grants(role)).await?;
            }
            Ok(Some(state))
        };
        self.with_tables(true, set_up).await
    }

    /// Does all that a host does to the tables, and undoes it. Returns whether it had to make them.
    pub async fn try_tables(&self) -> Result<Option<TablesState>, String> {
        let try_out = async |session: &mut Session, tables: &Tables| {
            let (state, topic) = (
                tables.find(session, true).await?,
                Topic { name: "".into(), id: Default::default() },
            );
            let fence = tables.raise(session, (&topic, 0)).await?.fence;
            let row = [
                Param::of(fence),
                Param::of(1),
                Param::Bytes(Vec::new().into()),
                Param::of(1),
                Param::of(1),
            ];
            let letter = LetterId { topic, partition: 0, position: 0, seal: 0 };
            for (sql, params) in [
                tables.call("add_receipts", (&letter.topic, 0), row),
                tables.note_letter(&(letter.clone(), LetterEnd::Acked)),
            ] {
                session.value(&sql, &params).await?;
            }
            Ok(Some(state))
        };
        self.with_tables(false, try_out).await
    }

    /// Forgets what was applied of these partitions, each with the offset that it is read from again.
    /// The notes of redriven letters stay, since the records that they stand for are read again.
    /// Without `commits` it only tries that.
    pub async fn forget(
        &self,
        partitions: &[(Topic, i32, i64)],
        commits: bool,
    ) -> Result<(), String> {
        let forget = async |session: &mut Session, tables: &Tables| {
            let (schema, exists) =
                (tables.name(), tables.find(session, false).await? == TablesState::Exists);
            let place = "(consumer_group, topic, topic_id, partition) = ($1, $2, $3, $4)";
            let fence = format!(
                "update {schema}.partitions set fence = fence + 1, applied_below = $5 where {place}"
            );
            let rows = format!(
                "delete from {schema}.receipts where partition_id = (select id from {schema}.partitions where {place})"
            );
            for (topic, partition, offset) in partitions.iter().filter(|_| exists) {
                let (_, params) = tables.call("", (topic, *partition), [Param::of(offset)]);
                session.value(&fence, &params).await?;
                session.value(&rows, &params[..4]).await?;
            }
            Ok(())
        };
        self.with_tables(commits, forget).await
    }

    /// Says which server answers, and how.
    pub async fn describe(&self) -> Result<String, String> {
        let describe = async {
            let mut session = self.pool().take().await?;
            let version =
                session.value("select pg_catalog.current_setting('server_version')", &[]).await?;
            let (server, tls) = (
                &session.backend.server,
                if session.backend.has_tls { "over TLS" } else { "with no TLS" },
            );
            let pooler = if session.is_direct { "" } else { ", through a pooler" };
            Ok::<_, Error>(format!(
                "PostgreSQL {} answers at {server}, {tls}{pooler}",
                version.split(' ').next().unwrap_or_default()
            ))
        };
        describe.await.map_err(|error| error.to_string())
    }

    /// The idle timeout does not reach a transaction whose host fell silent halfway through sending it. So
    /// whoever has waited for a lock ends those.
    pub(crate) async fn reap(&self, session: &mut Session) {
        let Some(tables) =
            self.tables.as_ref().filter(|_| session.is_idle() && self.pool().may_reap())
        else {
            return;
        };
        let sql = format!(
            "select count(pg_catalog.pg_terminate_backend(pid)) from pg_catalog.pg_stat_activity \
            where wait_event in ('ClientRead', 'ClientWrite') and state_change < pg_catalog.now() - interval '{IDLE_TIMEOUT}' and usename = session_user \
            and datname = pg_catalog.current_database() and pid in (select pid from pg_catalog.pg_locks where mode = 'RowExclusiveLock' \
            and relation in ('{0}.receipts'::pg_catalog.regclass, '{0}.partitions'::pg_catalog.regclass))",
            tables.name()
        );
        if session.value(&sql, &[]).await.is_ok_and(|count| count != "0") {
            tracing::warn!("ended a transaction that a silent host had left open in the database");
        }
    }

    /// In one transaction, whose statements each see all that was committed before they began.
    async fn with_tables<T: Default>(
        &self,
        commits: bool,
        work: impl AsyncFnOnce(&mut Session, &Tables) -> Result<T, Error>,
    ) -> Result<T, String> {
        let Some(tables) = &self.tables else { return Ok(T::default()) };
        let mut session = self.pool().take().await.map_err(|error| error.to_string())?;
        let settings = [
            ("lock_timeout", "7s"),
            ("statement_timeout", "10s"),
            ("idle_in_transaction_session_timeout", IDLE_TIMEOUT),
            ("bytea_output", "hex"),
            ("client_encoding", "UTF8"),
        ];
        let begin = format!(
            "begin isolation level read committed; select {}",
            settings.map(|(name, value)| set_local(name, value)).join(", ")
        );
        session.set_patience(FENCE_PATIENCE);
        let mut begun = session.script(&begin).await;
        if begun.is_err() && session.is_reused {
            session.renew().await.map_err(|error| error.to_string())?;
            begun = session.script(&begin).await;
        }
        let done = async {
            begun?;
            let done = work(&mut session, tables).await?;
            session.script(if commits { "commit" } else { "rollback" }).await.map(|_| done)
        };
        let error = match done.await {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        session.roll_back(Some(&error)).await;
        match error.cause() {
            Cause::Contention => self.reap(&mut session).await,
            _ => session.discard_all(),
        }
        Err(match error.code() {
            "42501" => format!(
                "{error}; as a role that may, run `penstock setup --apply --database-role {}`",
                self.pool().address.user
            ),
            _ => format!("the database: {error}"),
        })
    }
}
