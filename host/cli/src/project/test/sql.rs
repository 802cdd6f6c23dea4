//! A sample's `db`, which stands in for the database, and the statements that it expects.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use penstock_core::Statement;
use penstock_postgres::{Kind, QueryError, StandIn};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::expectation::{Differences, show};
use crate::samples::json::{Json, Members, problem_of};
use crate::samples::print::Line;

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object such as {\"sql\": \"from accounts\", \"rows\": []}"
)]
struct Written {
    sql: Option<String>,
    params: Option<Vec<Box<RawValue>>>,
    rows: Option<Vec<Box<RawValue>>>,
    #[serde(default)]
    types: BTreeMap<String, String>,
    error: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"sql\": \"update accounts\"}")]
pub struct Expected {
    /// Any part of the SQL.
    sql: Option<String>,
    params: Option<Vec<Box<RawValue>>>,
    expect_rows: Option<u32>,
}

#[derive(Clone)]
pub struct Reply {
    query: Expected,
    result: Result<Vec<u8>, QueryError>,
}

/// The replies for some calls, and what has happened to them.
#[derive(Default)]
pub struct Replies {
    /// Each with whether its query has come.
    listed: Vec<(Reply, bool)>,
    /// Whether each query must come exactly once.
    is_strict: bool,
    unexpected: Vec<String>,
}

pub fn parse(json: &RawValue) -> Result<Vec<Reply>, String> {
    let written =
        serde_json::from_str::<Vec<Written>>(json.get()).map_err(|error| problem_of(&error));
    let replies = written.and_then(|all| all.into_iter().map(Written::check).collect());
    replies.map_err(|problem| format!("`db`: {}", show(problem)))
}

impl Written {
    fn check(self) -> Result<Reply, String> {
        let result = match (self.rows, self.error) {
            (Some(rows), None) => Ok(result_of(&rows, &self.types)?),
            (None, Some(error)) if error == "timeout" => {
                Err(QueryError::TimedOut("the query took too long".to_owned()))
            }
            (None, Some(error)) => Err(QueryError::Refused(error)),
            _ => return Err("give each query either `rows` or an `error`".to_owned()),
        };
        Ok(Reply {
            query: Expected { sql: self.sql, params: self.params, expect_rows: None },
            result,
        })
    }
}

fn result_of(rows: &[Box<RawValue>], types: &BTreeMap<String, String>) -> Result<Vec<u8>, String> {
    let rows =
        rows.iter().map(|row| serde_json::from_str::<Members<'_>>(row.get()).map(|row| row.0));
    let rows =
        rows.collect::<Result<Vec<_>, _>>().map_err(|_| "write each row like {\"id\": 1}")?;
    let mut columns: Vec<(&str, &str)> = Vec::new();
    for (name, _) in rows.iter().flatten() {
        if columns.iter().all(|column| column.0 != name) {
            let mut values = rows.iter().flatten().filter(|member| member.0 == *name);
            let kind = types
                .get(name)
                .map(String::as_str)
                .or_else(|| values.find_map(|member| kind_of(member.1)));
            columns.push((name, kind.unwrap_or("text")));
        }
    }
    let kinds = Kind::ALL.map(|kind| kind.0);
    if let Some(other) = types.values().find(|kind| !kinds.contains(&kind.as_str())) {
        return Err(format!("`types` takes {}, and not {other}", kinds.join(", ")));
    }
    let values = |row: &Vec<(String, &RawValue)>| {
        let value = |&(name, kind)| {
            row.iter()
                .find(|member| member.0 == name)
                .map_or(Value::Null, |member| text_of(member.1, kind))
        };
        Vec::from_iter(columns.iter().map(value))
    };
    Ok(json!({"columns": columns, "rows": Vec::from_iter(rows.iter().map(values))})
        .to_string()
        .into_bytes())
}

fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn kind_of(json: &RawValue) -> Option<&'static str> {
    match json.get().as_bytes()[0] {
        b'n' => None,
        b'[' => items(json)?.into_iter().find_map(kind_of),
        b'{' => Some("json"),
        b'"' => Some("text"),
        b't' | b'f' => Some("bool"),
        _ => Some(if json.get().contains(['.', 'e', 'E']) { "numeric" } else { "int" }),
    }
}

/// As the host gives a value of this kind, or with no kind, as a guest gives a parameter.
fn text_of(json: &RawValue, kind: &str) -> Value {
    match (json.get(), items(json)) {
        ("null", _) => Value::Null,
        (text, _) if kind == "json" => text.into(),
        (_, Some(items)) => items.into_iter().map(|item| text_of(item, kind)).collect(),
        (text @ ("true" | "false"), _) if kind == "bool" => text[..1].into(),
        (text, _) => match serde_json::from_str(text) {
            Ok(string @ Value::String(_)) => string,
            Ok(Value::Object(bytes)) if bytes.keys().eq(["hex"]) => bytes.into(),
            _ => text.into(),
        },
    }
}

/// A parameter that is JSON compares as that, whatever its spacing.
fn comparable(param: &Value) -> Json {
    match param {
        Value::Array(items) => Json::List(items.iter().map(comparable).collect()),
        other => other.as_str().and_then(Json::container).unwrap_or_else(|| Json::of(other)),
    }
}

fn on_one_line(sql: &str) -> String {
    Vec::from_iter(sql.split_whitespace()).join(" ")
}

impl Expected {
    pub fn compare(&self, at: &str, got: &Statement, found: &mut Differences) {
        let (part, sql) = (self.sql.as_deref().map(on_one_line), on_one_line(&got.sql));
        found.compare(
            &format!("{at}.sql"),
            part.filter(|part| !sql.to_lowercase().contains(&part.to_lowercase())),
            &sql,
        );
        let expected = self
            .params
            .as_ref()
            .map(|all| comparable(&all.iter().map(|param| text_of(param, "")).collect()));
        found.compare(
            &format!("{at}.params"),
            expected,
            comparable(&serde_json::from_str(&got.params).unwrap_or_default()),
        );
        found.compare(&format!("{at}.expect_rows"), self.expect_rows, got.expect_rows);
    }

    fn is_met_by(&self, got: &Statement) -> bool {
        let mut found = Differences::default();
        self.compare("", got, &mut found);
        found.0.is_empty()
    }
}

/// The object in `statements` that this would meet.
pub fn describe(statement: &Statement) -> String {
    let mut line = Line::default();
    line.add("sql", json!(on_one_line(&statement.sql)));
    line.add("params", serde_json::from_str::<Value>(&statement.params).unwrap_or_default());
    statement.expect_rows.into_iter().for_each(|rows| line.add("expect_rows", rows));
    line.to_string()
}

impl Replies {
    pub fn new(replies: Vec<Reply>, is_strict: bool) -> Arc<Mutex<Self>> {
        let listed = replies.into_iter().map(|reply| (reply, false)).collect();
        Arc::new(Mutex::new(Self { listed, is_strict, unexpected: Vec::new() }))
    }

    pub fn add(&mut self, replies: Vec<Reply>) {
        self.listed.extend(replies.into_iter().map(|reply| (reply, false)));
    }

    pub fn stand_in(replies: &Arc<Mutex<Self>>) -> StandIn {
        let replies = replies.clone();
        Arc::new(move |query| replies.lock().answer(query))
    }

    /// Once the calls are over.
    pub fn problems(&self) -> Vec<String> {
        let missing = self.listed.iter().filter(|(_, has_come)| self.is_strict && !has_come);
        let missing = missing.map(|(reply, _)| {
            format!(
                "{} was expected, and not asked",
                json!(reply.query.sql.as_deref().unwrap_or_default())
            )
        });
        self.unexpected
            .iter()
            .cloned()
            .chain(missing)
            .map(|problem| show(format!("db: {problem}")))
            .collect()
    }

    fn answer(&mut self, query: &Statement) -> Result<Vec<u8>, QueryError> {
        let open = self.listed.iter_mut().filter(|(reply, has_come)| {
            !(self.is_strict && *has_come) && reply.query.is_met_by(query)
        });
        let Some((reply, has_come)) = open.min_by_key(|(_, has_come)| *has_come) else {
            self.unexpected.push(format!("{} was not expected", describe(query)));
            return Err(QueryError::Refused(
                "no sample's `db` lists this query; add it, or give `dev` a --database".to_owned(),
            ));
        };
        *has_come = true;
        reply.result.clone()
    }
}
