//! A handler's queries. Each has a read-only transaction that is rolled back, so it leaves nothing behind.

use std::sync::Arc;
use std::time::Instant;

use penstock_core::Statement;

use crate::Database;
use crate::error::{Cause, Error};
use crate::params::{self, Param};
use crate::pipeline::Answers;
use crate::pool::{Lease, Pool, set_local};
use crate::rows::{Kind, to_json};
use crate::stats::Operation;

/// Follows domains and arrays to the type that they are made of.
const BASE_TYPE: &str = "with recursive chain (id, is_array, depth) as (select $1::pg_catalog.oid, false, 0 union all \
    select case typtype when 'd' then typbasetype else typelem end, is_array or typtype <> 'd', depth + 1 \
    from chain join pg_catalog.pg_type on oid = id \
    where typtype = 'd' or (typoutput = 'pg_catalog.array_out'::pg_catalog.regproc and typdelim = ',' and not is_array)) \
    select id || ' ' || is_array from chain order by depth desc limit 1";

#[derive(Clone, Debug)]
pub enum QueryError {
    Denied(String),
    TimedOut(String),
    ResultTooLarge(String),
    /// For its own values.
    Refused(String),
    /// For a missing table or right, or SQL that is wrong.
    Broken(String),
    Unavailable(String),
}

impl Database {
    /// Returns the result as `docs/turns.md` lays it out.
    pub async fn query(self: Arc<Self>, statement: Statement) -> Result<Vec<u8>, QueryError> {
        statement.check(true).map_err(QueryError::Denied)?;
        let params = params::parse(&statement.params).map_err(QueryError::Refused)?;
        if let Some(stand_in) = self.stand_in.lock().clone() {
            return stand_in(&statement);
        }
        let pool = self
            .pool
            .clone()
            .ok_or_else(|| QueryError::Denied("there is no database to ask".to_owned()))?;
        let (began, permit) = (Instant::now(), pool.permit().await);
        // From here on it goes on without its caller, or the server would be left with more than `pool_size`.
        let result = tokio::spawn(async move {
            run(&pool, pool.lease(permit).await?, &statement.sql, &params).await
        });
        let result = result.await.unwrap_or_else(|error| Err(Error::Lost(error.to_string())));
        let failure = result.as_ref().err().map(|error| (error.cause(), error.to_string()));
        self.count(
            Operation::Query,
            began,
            failure.as_ref().map(|(cause, text)| (*cause, &**text)),
        );
        result.map_err(|error| match error.cause() {
            _ if matches!(error, Error::TooLarge) => QueryError::ResultTooLarge(format!(
                "the result is larger than postgres.max_result ({}); select less, or raise that",
                self.options.max_result
            )),
            Cause::Data | Cause::Unclear => QueryError::Refused(error.to_string()),
            Cause::Timeout => QueryError::TimedOut(error.to_string()),
            Cause::Setup => QueryError::Broken(error.to_string()),
            Cause::Contention | Cause::Outage => QueryError::Unavailable(error.to_string()),
        })
    }
}

async fn run(
    pool: &Pool,
    mut session: Lease,
    sql: &str,
    params: &[Param<'_>],
) -> Result<Vec<u8>, Error> {
    let answers = loop {
        let was_prepared = session.has_prepared(sql);
        let mut answers = ask(pool, &mut session, sql, params).await;
        let Some(error) = answers.error.take() else { break answers };
        session.roll_back(Some(&error)).await;
        match error.cause() {
            Cause::Outage if session.is_reused => session.renew().await?,
            // Its table may have changed since.
            Cause::Data | Cause::Unclear | Cause::Setup if was_prepared && session.is_idle() => {}
            _ => return Err(error),
        }
    };
    let mut kinds = Vec::with_capacity(answers.columns.len());
    for &(_, id) in &answers.columns {
        kinds.push(kind_of(pool, &mut session, id).await?);
    }
    drop(session);
    to_json(&answers, &kinds, pool.options.max_result.0 as usize).ok_or(Error::TooLarge)
}

async fn ask(pool: &Pool, session: &mut Lease, sql: &str, params: &[Param<'_>]) -> Answers {
    let formats = [("datestyle", "ISO"), ("bytea_output", "hex"), ("extra_float_digits", "3")];
    let formats = formats.map(|(name, value)| set_local(name, value)).join(", ");
    session.add("begin read only", &[], false);
    session.add(&format!("select {}, {formats}", pool.limits(true)), &[], false);
    session.add(sql, params, true);
    session.add("select pg_catalog.pg_advisory_unlock_all()", &[], false);
    session.add("rollback", &[], false);
    session.run(Some((2, pool.options.max_result.0 as usize))).await
}

async fn kind_of(pool: &Pool, session: &mut Lease, id: u32) -> Result<(Kind, bool), Error> {
    let known =
        Kind::of(id).map(|kind| (kind, false)).or_else(|| pool.types.lock().get(&id).copied());
    if let Some(known) = known {
        return Ok(known);
    }
    let base = session.value(BASE_TYPE, &[Param::of(id)]).await?;
    let kind = base.split(' ').next().and_then(|id| Kind::of(id.parse().ok()?));
    Ok(*pool
        .types
        .lock()
        .entry(id)
        .or_insert((kind.unwrap_or(Kind("text")), base.ends_with("true"))))
}
