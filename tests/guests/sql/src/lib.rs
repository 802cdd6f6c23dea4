//! A value that begins with `!` is for the [`ledger`]. Any other is JSON, whose fields are all optional:
//!
//! - `query`: the SQL and its parameters. The first row's column `v` goes to `AUDIT` as text, or else the error.
//! - `execute`: a list of such, where a number at the end is `expect_rows`. Without a row from `query`, none runs.
//! - `output`: a topic, and how many bytes go there.
//!
//! `TABLE` in the SQL stands for that variable, or for `t`, and `NAME` for a name that a test can patch. A record whose value has `REJECT` in it is rejected.

mod ledger;

use std::env::var;

use penstock_sdk::db::Param;
use penstock_sdk::{Error, OrFail, Outcome, Output, Record, Result, handler};
use serde_json::Value;

/// A parameter as it goes to the host.
struct Raw<'a>(&'a Value);

impl Param for Raw<'_> {
    fn to_value(&self) -> Result<Value> {
        Ok(self.0.clone())
    }
}

#[handler(on_timer = ledger::on_timer)]
async fn handle(record: Record) -> Result<Outcome> {
    let text = record.text()?;
    if var("REJECT").is_ok_and(|word| text.contains(&word)) {
        return Err(Error::reject("asked"));
    } else if let Some(payment) = text.strip_prefix('!') {
        return ledger::book(&record, payment).await;
    }
    let (asked, mut outcome, mut has_row) = (record.json::<Value>()?, Outcome::ack(), true);
    let key = record.key.clone().unwrap_or_default();
    if asked["query"].is_array() {
        let rows =
            with_statement(&asked["query"], |sql, params| record.db.query(sql, params)).await;
        let first =
            rows.and_then(|rows| rows.first().map(|row| row.get::<Option<Shown>>("v")).transpose());
        has_row = matches!(first, Ok(Some(_)));
        let said = first.map_or_else(
            |error| error.to_string(),
            |first| first.flatten().map_or("none".to_owned(), |it| it.0),
        );
        outcome =
            outcome.output(Output::to(var("AUDIT").or_reject()?).key(key.clone()).value(said));
    }
    for statement in asked["execute"].as_array().into_iter().flatten().filter(|_| has_row) {
        let queued = with_statement(statement, |sql, params| record.db.execute(sql, params))?;
        if let Some(rows) = statement.as_array().and_then(|all| all.last()?.as_u64()) {
            queued.expect_rows(rows as u32);
        }
    }
    if let (Some(topic), Some(bytes)) = (asked["output"][0].as_str(), asked["output"][1].as_u64()) {
        outcome = outcome.output(Output::to(topic).key(key).value("x".repeat(bytes as usize)));
    }
    Ok(outcome)
}

/// A value as the host gave it, after its kind.
struct Shown(String);

impl penstock_sdk::db::FromValue for Shown {
    fn from_value(value: &Value, kind: &str) -> Option<Self> {
        Some(Self(format!(
            "{kind} {}",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        )))
    }
}

fn with_statement<T>(statement: &Value, act: impl FnOnce(String, &[&dyn Param]) -> T) -> T {
    let sql = statement[0]
        .as_str()
        .unwrap_or_default()
        .replace("TABLE", &var("TABLE").unwrap_or("t".to_owned()));
    let sql = sql.replace("NAME", std::hint::black_box("usual_name"));
    let params = Vec::from_iter(
        statement.as_array().into_iter().flatten().skip(1).filter(|it| !it.is_number()).map(Raw),
    );
    act(sql, &Vec::from_iter(params.iter().map(|param| param as &dyn Param)))
}
