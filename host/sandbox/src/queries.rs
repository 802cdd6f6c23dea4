//! One query of a turn, from the guest's statement to its answer.

use std::sync::Arc;

use parking_lot::Mutex;
use penstock_core::turn::{Fault, Response};
use penstock_core::{Statement, Wait, Waiting};
use penstock_postgres::{Database, QueryError};

use crate::Telemetry;
use crate::exchange::{Answer, Charge};
use crate::guest::Instance;
use crate::memory::Reservation;
use crate::terms::Terms;
use crate::trace::{Context, OpenSpan};

/// Where a call's queries note that the database could not answer. Nothing of that call then counts, since a
/// handler may take the error for an answer.
pub type Outage = Arc<Mutex<Option<Arc<Wait>>>>;

/// The call that a query is for.
#[derive(Default)]
pub struct Caller {
    /// This query's number among the call's.
    pub count: u32,
    pub trace: Option<Context>,
    pub outage: Outage,
}

pub struct Query {
    database: Arc<Database>,
    statement: Statement,
    span: Option<(OpenSpan, Arc<Telemetry>)>,
    outage: Outage,
    memory: Charge,
}

impl Query {
    pub fn new(
        statement: Statement,
        caller: Caller,
        terms: &Terms,
        reservation: &Arc<Reservation<Instance>>,
    ) -> Result<Self, (Fault, String)> {
        let database = terms.database().map_err(|why| (Fault::Denied, why))?.clone();
        let mut memory = Charge::new(reservation, terms);
        if caller.count as usize > Statement::MAX_COUNT {
            return Err((
                Fault::Failed,
                format!("one call made more than {} queries", Statement::MAX_COUNT),
            ));
        } else if statement.sql.len() > Statement::MAX_SQL_BYTES {
            return Err((
                Fault::RequestTooLarge,
                "the SQL is longer than 1 MiB; pass values as parameters".to_owned(),
            ));
        }
        // The parameters are held twice, as JSON and as values.
        memory
            .grow(0, statement.sql.len() + 2 * statement.params.len())
            .map_err(|why| (Fault::Failed, why.to_string()))?;
        let span = caller.trace.map(|call| {
            (call.database_span("query", std::slice::from_ref(&statement)), terms.telemetry.clone())
        });
        Ok(Self { database, statement, span, outage: caller.outage, memory })
    }

    pub async fn run(self) -> (Answer, Charge) {
        let Self { database, statement, span, outage, mut memory } = self;
        let waits =
            |wait: Arc<Wait>| (Fault::Unavailable, outage.lock().insert(wait).reason.clone());
        let answer = match database.query(statement).await {
            Ok(body) => match memory.grow(0, body.len()) {
                Ok(()) => Ok(Response { status: 200, headers: Vec::new(), body }),
                Err(why) => Err((Fault::Failed, why.to_string())),
            },
            Err(QueryError::Denied(why)) => Err((Fault::Denied, why)),
            Err(QueryError::TimedOut(why)) => Err((Fault::Timeout, why)),
            Err(QueryError::ResultTooLarge(why)) => Err((Fault::ResponseTooLarge, why)),
            Err(QueryError::Refused(why)) => Err((Fault::Failed, why)),
            Err(QueryError::Broken(why)) => Err(waits(Wait::for_repair(Waiting::Database, why))),
            Err(QueryError::Unavailable(why)) => {
                Err(waits(Wait::for_outage(Waiting::Database, why)))
            }
        };
        if let Some((mut open, telemetry)) = span {
            open.span.error = answer.as_ref().err().map(|(_, why)| why.clone());
            open.close(&telemetry);
        }
        (answer, memory)
    }
}
