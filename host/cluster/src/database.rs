//! What operators ask of a processor's database.

use std::sync::Arc;

use penstock_api::Refusal;
use penstock_config::ProcessorConfig;
use penstock_core::Topic;
use penstock_postgres::{Database, Tables, TablesState};
use serde::Serialize;

use crate::preflight::{Finding, Level};

#[derive(Serialize)]
pub struct TablesPlan {
    pub processor: String,
    pub schema: String,
    /// `exists`, `missing`, `created` or `failed`.
    pub state: &'static str,
    pub problem: Option<String>,
}

/// The database of a processor that writes to one.
pub fn written_by(config: &ProcessorConfig) -> Option<(&Arc<Database>, &Tables)> {
    let database = config.grants.database.as_ref()?;
    Some((database, database.tables.as_ref()?))
}

pub fn set_up(config: &ProcessorConfig, applies: bool, role: Option<&str>) -> Option<TablesPlan> {
    let (database, tables) = written_by(config)?;
    let found = ask(database, async |database| database.set_up(applies, role).await);
    let state = match found {
        Ok(Some(TablesState::Created)) => "created",
        Ok(Some(TablesState::Exists)) => "exists",
        Ok(_) => "missing",
        Err(_) => "failed",
    };
    Some(TablesPlan {
        processor: config.name.clone(),
        schema: tables.schema.clone(),
        state,
        problem: found.err(),
    })
}

pub(crate) fn check(config: &ProcessorConfig) -> Vec<Finding> {
    let Some(database) = &config.grants.database else { return Vec::new() };
    let results = ask(database, async |database| {
        let server = database.describe().await;
        let tables = database.tables.as_ref().filter(|_| server.is_ok());
        let Some(Tables { schema, .. }) = tables else { return vec![server] };
        let tried = database.try_tables().await.map(|state| {
            let how =
                if state == Some(TablesState::Created) { "can be created" } else { "may be used" };
            format!("the tables in the schema {schema} {how}")
        });
        vec![server, tried]
    });
    let finding = |result| match result {
        Ok(text) => Finding { level: Level::Ok, text },
        Err(text) => Finding { level: Level::Failure, text },
    };
    results.into_iter().map(finding).collect()
}

/// See [`Database::forget`].
pub(crate) fn forget(
    database: &Database,
    partitions: &[(Topic, i32, i64)],
    commits: bool,
) -> Result<(), Refusal> {
    ask(database, async |database| database.forget(partitions, commits).await).map_err(|problem| {
        Refusal::unavailable(
            problem,
            "with the login that owns Penstock's tables in `postgres.url`, reset again",
        )
    })
}

/// On a thread and connections of its own, whatever runtime the caller is on.
fn ask<T: Send>(database: &Database, work: impl AsyncFnOnce(&Database) -> T + Send) -> T {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime
            .expect("the system has room for a runtime")
            .block_on(async { work(&database.apart()).await })
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
