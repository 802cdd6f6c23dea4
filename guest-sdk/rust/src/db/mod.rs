//! PostgreSQL, through `record.db` and `timer.db`.
//!
//! ```
//! use penstock_sdk::db::{self, Row};
//! use penstock_sdk::{Error, Record, Result};
//!
//! fn handle(record: Record) -> Result<()> {
//!     let account = record.key_text()?;
//!     let rows = record.db.query("select open from accounts where id = $1", &[&account]).fetch()?;
//!     if !rows.first().ok_or(Error::reject("no such account"))?.get::<bool>("open")? {
//!         return Err(Error::reject("it is closed"));
//!     }
//!     record.db.execute("update accounts set cents = cents + $2 where id = $1", &[&account, &5])?.expect_rows(1);
//!     Ok(())
//! }
//!
//! db::fake(|_| Ok(vec![Row::new(&[("open", &true)])]));
//! let record = Record::default().with_key("a1");
//! assert_eq!(handle(record.clone()), Ok(()));
//! let queued = record.db.statements();
//! assert_eq!((queued[0].params.clone(), queued[0].expect_rows), (vec!["a1".into(), "5".into()], Some(1)));
//! ```

#[cfg_attr(target_family = "wasm", path = "sandbox.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "fake.rs")]
pub(crate) mod backend;
mod params;
mod rows;

use std::pin::Pin;

#[cfg(not(target_family = "wasm"))]
pub use self::backend::fake;
pub use self::params::Param;
pub use self::rows::{FromValue, Row};
use crate::{Error, Result};

/// A value for a `json` or `jsonb` column, or from one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// Any type whose text PostgreSQL reads and prints, such as a decimal, a UUID or a date.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text<T>(pub T);

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement {
    pub sql: String,
    /// Each is null, a string, `{"hex": …}` for bytes, or a list of those.
    pub params: Vec<serde_json::Value>,
    pub expect_rows: Option<u32>,
}

/// One call's way to the database. A clone is for the same call.
#[derive(Clone, Debug, Default)]
pub struct Db(pub(crate) backend::Call);

/// Await it, or in a plain handler, [`fetch`](Self::fetch) it.
#[must_use = "a query does nothing until it is awaited or fetched"]
pub struct Query(Result<Statement>);

/// A statement that has been queued.
pub struct Queued<'a>(&'a Db, usize);

impl Db {
    /// It reads what is committed, and so sees no statement that is only queued.
    pub fn query(&self, sql: impl Into<String>, params: &[&dyn Param]) -> Query {
        Query(Statement::new(sql.into(), params))
    }

    /// Queues a statement. If the call acks, the host runs all of them in one transaction, exactly once.
    pub fn execute(&self, sql: impl Into<String>, params: &[&dyn Param]) -> Result<Queued<'_>> {
        let statement = Statement::new(sql.into(), params)?;
        let place = self.0.with_queue(|queue| {
            queue.push(statement);
            queue.len() - 1
        });
        Ok(Queued(
            self,
            place.ok_or_else(|| {
                Error::retry("this `db` is of a call that has ended; use the record's own")
            })?,
        ))
    }

    /// Those that have been queued so far.
    pub fn statements(&self) -> Vec<Statement> {
        self.0.with_queue(|queue| queue.clone()).unwrap_or_default()
    }
}

/// Records compare alike whatever has been queued for them.
impl PartialEq for Db {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Db {}

impl Queued<'_> {
    /// Any other count of rows undoes the record's statements, and rejects it.
    pub fn expect_rows(self, rows: u32) {
        self.0.0.with_queue(|queue| queue[self.1].expect_rows = Some(rows.min(u32::MAX - 1)));
    }
}

impl Query {
    /// Blocks until the rows are there.
    pub fn fetch(self) -> Result<Vec<Row>> {
        backend::fetch(&self.0?)
    }
}

impl IntoFuture for Query {
    type Output = Result<Vec<Row>>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async { backend::fetch_async(self.0?).await })
    }
}

impl Statement {
    fn new(sql: String, params: &[&dyn Param]) -> Result<Self> {
        let params = params.iter().map(|param| param.to_value()).collect::<Result<_>>()?;
        Ok(Self { sql, params, expect_rows: None })
    }
}
