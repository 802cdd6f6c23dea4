//! PostgreSQL, for one processor: its handler's queries, and the writes that the core puts together.
//!
//! It speaks the protocol itself. Values travel as text, which the server reads and prints exactly, and a
//! whole transaction goes out with no wait between its statements.

mod address;
mod connection;
mod conninfo;
mod error;
mod login;
mod params;
mod password;
mod pipeline;
mod pool;
mod prepared;
mod query;
mod rows;
mod stats;
mod tables;
mod tls;
mod write;

use std::sync::Arc;
use std::time::Duration;

use bytesize::{ByteSize, KIB, MIB};
use parking_lot::Mutex;
use penstock_core::Statement;
use penstock_settings::settings;

pub use self::address::Address;
use self::pool::Pool;
pub use self::query::QueryError;
pub use self::rows::Kind;
pub use self::stats::Stats;
pub use self::tables::{Tables, TablesState};

settings! {
    /// The plain keys of a processor's `postgres` table.
    pub struct Options {
        /// The most connections of this processor on one host.
        pool_size: u32 = 8, in 1..=256, needs restart;
        /// The longest that one query or statement may take.
        statement_timeout: Duration = Duration::from_secs(30), needs restart;
        /// The largest result of one query.
        max_result: ByteSize = ByteSize::mib(8), in KIB..=32 * MIB, needs restart;
        /// The handler only queries. It then needs none of Penstock's tables, and may use a replica.
        read_only: bool = false, needs restart;
    }
}

/// Answers a query in place of a server, with a result as `docs/turns.md` lays it out.
pub type StandIn = Arc<dyn Fn(&Statement) -> Result<Vec<u8>, QueryError> + Send + Sync>;

/// It connects when it is first used. It holds secrets, so it has no `Debug`.
pub struct Database {
    pub options: Options,
    /// `None` for trying a handler out, where writes leave no receipts.
    pub tables: Option<Tables>,
    /// `None` where no server is to be used.
    pool: Option<Arc<Pool>>,
    pub stand_in: Mutex<Option<StandIn>>,
    stats: Mutex<Stats>,
}

impl Database {
    pub fn new(address: Option<Address>, options: Options, tables: Option<Tables>) -> Self {
        let pool = address.map(|address| Arc::new(Pool::new(address, options)));
        Self { options, tables, pool, stand_in: Mutex::default(), stats: Mutex::default() }
    }

    /// The same server through connections of its own, since those belong to the runtime that opens them.
    pub fn apart(&self) -> Self {
        Self::new(self.address().cloned(), self.options, self.tables.clone())
    }

    pub fn address(&self) -> Option<&Address> {
        self.pool.as_ref().map(|pool| &pool.address)
    }

    /// How many writes may run at once.
    pub fn writers(&self) -> usize {
        if self.pool.is_none() || self.options.read_only {
            0
        } else {
            self.options.pool_size as usize
        }
    }

    /// Closes the connections that have had nothing to do for long.
    pub fn trim(&self) {
        self.pool.iter().for_each(|pool| pool.trim());
    }

    /// The error says why a handler may not queue this.
    pub fn check(&self, statement: &Statement) -> Result<(), String> {
        match self.options.read_only {
            true => Err("`postgres.read_only` is set, so the handler may only query".to_owned()),
            false => statement.check(false),
        }
    }

    fn pool(&self) -> &Arc<Pool> {
        self.pool.as_ref().expect("nothing is asked of a database that has no server")
    }
}

impl PartialEq for Database {
    fn eq(&self, other: &Self) -> bool {
        (self.options, &self.tables, self.address())
            == (other.options, &other.tables, other.address())
    }
}
