//! One write as one transaction: its rows and statements in one round trip, and its commit in another.

use std::time::Instant;

use penstock_core::{Write, WriteFault, WriteRecord, WriteResult};

use crate::Database;
use crate::error::{Cause, Error};
use crate::params::{self, Param};
use crate::pipeline::{Answers, Session};
use crate::pool::{Lease, set_local};
use crate::stats::Operation;
use crate::tables::{APPLIED, DUPLICATE, FENCED};

/// The server ends a transaction whose host has frozen, and frees its locks.
pub const IDLE_TIMEOUT: &str = "5s";
/// The server sends its answers after this many records.
const RECORDS_PER_FLUSH: usize = 64;

/// A result, with what the metrics are to make of it.
type Ending = (WriteResult, Option<(Cause, String)>);

/// Whose statement one is.
#[derive(Clone, Copy)]
enum Step {
    Opening,
    Part(usize),
    /// Looking a record's dead letter up.
    Letter(usize),
    /// With the count of rows that it expects, and its place among the record's.
    Record(usize, Option<(u32, usize)>),
    Closing,
}

struct Plan<'a> {
    session: &'a mut Session,
    steps: Vec<Step>,
    /// Sets the limits, unless `reset all` does.
    limits: Option<String>,
}

impl Database {
    pub async fn write(&self, write: &Write) -> WriteResult {
        let began = Instant::now();
        let (result, failure) = match self.pool().take().await {
            Ok(session) => self.write_on(session, write).await,
            Err(error) => unknown(&error),
        };
        self.count(
            Operation::Write,
            began,
            failure.as_ref().map(|(cause, text)| (*cause, &**text)),
        );
        result
    }

    async fn write_on(&self, mut session: Lease, write: &Write) -> Ending {
        loop {
            let mut statements = write.records().flat_map(|record| record.statements.iter());
            let was_prepared = statements.any(|statement| session.has_prepared(&statement.sql));
            drop(statements);
            let (result, failure) = self.try_write(&mut session, write).await;
            match (&result, failure.as_ref().map(|failure| failure.0)) {
                // A statement that was prepared before its table changed must not get a record rejected.
                (WriteResult::Failed(..), Some(Cause::Data | Cause::Unclear | Cause::Setup))
                    if was_prepared && write.records().count() == 1 && session.is_idle() =>
                {
                    session.forget_prepared();
                    continue;
                }
                (WriteResult::Failed(..), Some(Cause::Setup)) => self.pool().forget_prepared(),
                (_, Some(Cause::Contention)) => self.reap(&mut session).await,
                // After a failover the server may still answer, and take no writes.
                (WriteResult::Unknown(_) | WriteResult::Interrupted(_), _) => session.discard_all(),
                _ => {}
            }
            return (result, failure);
        }
    }

    async fn try_write(&self, session: &mut Session, write: &Write) -> Ending {
        let (steps, malformed) = self.plan(session, write);
        let Answers { tags, error, .. } = session.run(None).await;
        let done = steps.iter().zip(&tags);
        let mut misfits = done
            .filter_map(|(step, tag)| match *step {
                Step::Record(index, Some((rows, place))) if tag.rows != Some(rows.into()) => {
                    let got = tag.rows.map_or("no count of".to_owned(), |got| got.to_string());
                    Some((
                        index,
                        format!(
                            "statement {} has {got} row(s), and expect_rows is {rows}",
                            place + 1
                        ),
                    ))
                }
                _ => None,
            })
            .collect::<Vec<_>>();
        let step = steps.get(tags.len()).copied().unwrap_or(Step::Closing);
        let has_rows = !matches!(step, Step::Opening | Step::Part(_));
        misfits.extend(malformed.filter(|_| has_rows));
        let ending = match (misfits.first(), &error) {
            (None, None) => return commit(session).await,
            (Some((_, reason)), _) => {
                let suspects = misfits.iter().map(|(index, _)| *index).collect();
                (
                    WriteResult::Failed(suspects, WriteFault::Refused(reason.clone())),
                    Some((Cause::Data, reason.clone())),
                )
            }
            (None, Some(error)) => judge(step, error),
        };
        session.roll_back(error.as_ref()).await;
        ending
    }

    /// Adds the statements. It stops at a record whose parameters are malformed, and returns that too.
    fn plan(&self, session: &mut Session, write: &Write) -> (Vec<Step>, Option<(usize, String)>) {
        let is_alone = write.records().nth(1).is_none();
        let limits = (write.is_patient || !session.has_limits)
            .then(|| format!("select {}", self.pool().limits(write.is_patient)));
        let mut plan = Plan { session, steps: Vec::new(), limits };
        plan.add(Step::Opening, "begin", &[]);
        plan.reset(Step::Opening);
        for (tables, (index, part)) in
            self.tables.iter().cycle().zip(write.parts.iter().enumerate())
        {
            let (sql, params) = tables.add_row(part);
            plan.add(Step::Part(index), &sql, &params);
        }
        plan.session.flush();
        for (index, record) in write.records().enumerate() {
            if let Some((tables, letter)) = self.tables.as_ref().zip(record.letter.as_ref()) {
                let (sql, params) = tables.note_letter(letter);
                plan.add(Step::Letter(index), &sql, &params);
            }
            if let Err(reason) = plan.add_record(index, record, is_alone) {
                return (plan.steps, Some((index, reason)));
            }
        }
        // A commit that the server may still lose would leave Kafka ahead of the database.
        let durable = format!(
            "case pg_catalog.current_setting('synchronous_commit') when 'off' then {} end",
            set_local("synchronous_commit", "on")
        );
        let idle = set_local("idle_in_transaction_session_timeout", IDLE_TIMEOUT);
        // Within the commit they would have no timeout, and their failure could not be told from an outage.
        plan.add(Step::Closing, "set constraints all immediate", &[]);
        plan.add(Step::Closing, "discard temp", &[]);
        plan.add(
            Step::Closing,
            &format!("select {idle}, {durable}, pg_catalog.pg_advisory_unlock_all()"),
            &[],
        );
        (plan.steps, None)
    }
}

impl Plan<'_> {
    fn add(&mut self, step: Step, sql: &str, params: &[Param<'_>]) {
        self.session.add(sql, params, false);
        self.steps.push(step);
    }

    fn reset(&mut self, step: Step) {
        // `reset all` leaves the role. On some servers the first also drops one that the session began with.
        let role = self.session.has_role.then_some("reset role");
        let resets =
            [Some("reset session authorization"), role, Some("reset all"), self.limits.as_deref()];
        for sql in resets.into_iter().flatten() {
            self.session.add(sql, &[], false);
            self.steps.push(step);
        }
    }

    fn add_record(
        &mut self,
        index: usize,
        record: &WriteRecord,
        is_alone: bool,
    ) -> Result<(), String> {
        for (place, statement) in record.statements.iter().enumerate() {
            let expected = statement.expect_rows.map(|rows| (rows, place));
            let params = params::parse(&statement.params)?;
            if place == 0 {
                self.session.add(&statement.sql, &params, false);
            } else {
                // Any earlier statement of the record, or its trigger, may have set `search_path`.
                self.session.add_checked_alone(&statement.sql, &params);
            }
            self.steps.push(Step::Record(index, expected));
            if is_alone {
                self.session.flush();
            }
        }
        // `select into` can make a temporary table, which would hide a real one from the next record.
        if record.statements.iter().any(|statement| !statement.is_change()) {
            self.add(Step::Record(index, None), "discard temp", &[]);
            self.session.check_types_again();
        }
        if !record.statements.is_empty() {
            self.reset(Step::Record(index, None));
        }
        if index % RECORDS_PER_FLUSH == RECORDS_PER_FLUSH - 1 {
            self.session.flush();
        }
        Ok(())
    }
}

async fn commit(session: &mut Session) -> Ending {
    match session.script("commit").await {
        Ok(tags) if tags.first().is_some_and(|tag| tag.is_commit) => (WriteResult::Applied, None),
        // The server answers so if the transaction has failed.
        Ok(_) => unknown(&Error::Lost("the server has rolled the transaction back".to_owned())),
        Err(error)
            if matches!(error.cause(), Cause::Data | Cause::Contention | Cause::Setup)
                && session.is_idle() =>
        {
            judge(Step::Closing, &error)
        }
        Err(error) => unknown(&error),
    }
}

fn unknown(error: &Error) -> Ending {
    let cause = if error.cause() == Cause::Contention { Cause::Contention } else { Cause::Outage };
    (WriteResult::Unknown(error.to_string()), Some((cause, error.to_string())))
}

fn judge(step: Step, error: &Error) -> Ending {
    let suspects = match (step, error.code()) {
        (Step::Part(_), APPLIED) => return (WriteResult::Applied, None),
        (Step::Part(index), FENCED) => return (WriteResult::Fenced(vec![index]), None),
        (Step::Opening | Step::Part(_), _) => return unknown(error),
        (Step::Letter(index), DUPLICATE) => {
            return (WriteResult::Failed(vec![index], WriteFault::Duplicate), None);
        }
        (Step::Letter(index) | Step::Record(index, _), _) => vec![index],
        (Step::Closing, _) => Vec::new(),
    };
    let (cause, text) = (error.cause(), error.to_string());
    let result = match cause {
        Cause::Data => WriteResult::Failed(suspects, WriteFault::Refused(text.clone())),
        Cause::Timeout | Cause::Unclear => {
            WriteResult::Failed(suspects, WriteFault::Failed(text.clone()))
        }
        Cause::Setup => WriteResult::Failed(suspects, WriteFault::Broken(text.clone())),
        Cause::Contention => WriteResult::Contended(text.clone()),
        Cause::Outage => WriteResult::Interrupted(text.clone()),
    };
    (result, Some((cause, text)))
}
