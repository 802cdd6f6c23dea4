//! A session's prepared statements, and the check that their parameters suit the types that the server infers.
//!
//! The server fixes those types when it parses a statement, and after a migration it would round values to the
//! old ones. So each exchange asks for them again.

use std::time::UNIX_EPOCH;

use bytes::BytesMut;
use foldhash::HashMap;
use postgres_protocol::message::frontend;

use crate::error::{Cause, Error};
use crate::params::Param;

/// Further statements, and longer ones, are parsed each time.
const MAX_COUNT: usize = 256;
const MAX_BYTES: usize = 32 << 10;
pub const FITS: &str = "its size, and that it has no NUL, were checked";

const BYTEA: u32 = 17;
const JSONB: u32 = 3802;
/// `name`, `text`, `json`, `char` and `varchar`.
const TEXTS: [u32; 5] = [19, 25, 114, 1042, 1043];

#[derive(Default)]
pub struct Prepared {
    by_sql: HashMap<String, Entry>,
    /// Each description that this exchange has asked for, with its statement's SQL if that is kept.
    asked: Vec<Option<String>>,
    /// Each statement of this exchange.
    uses: Vec<Option<Use>>,
}

struct Entry {
    name: String,
    types: Option<Vec<u32>>,
    /// Its place in `asked`.
    description: Option<usize>,
}

struct Use {
    description: usize,
    count: usize,
    /// The places of the parameters that are lists, and with `true` those that are bytes.
    shaped: Vec<(usize, bool)>,
}

impl Prepared {
    pub fn has(&self, sql: &str) -> bool {
        self.by_sql.contains_key(sql)
    }

    pub fn forget(&mut self) {
        self.by_sql.clear();
    }

    pub fn check_again(&mut self) {
        self.by_sql.values_mut().for_each(|entry| entry.description = None);
    }

    pub fn check_again_for(&mut self, sql: &str) {
        if let Some(entry) = self.by_sql.get_mut(sql) {
            entry.description = None;
        }
    }

    /// Sends what has to come before the statement's values. Returns its name on the server.
    pub fn add(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        is_direct: bool,
        out: &mut BytesMut,
    ) -> &str {
        let (count, is_known) = (self.by_sql.len(), self.has(sql));
        if !is_known && count < MAX_COUNT && sql.len() <= MAX_BYTES {
            let name = format!("penstock_{count}");
            // A pooler may answer with a statement of the same text that it prepared long ago.
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let text = if is_direct { sql.to_owned() } else { format!("/* {now} */ {sql}") };
            // The name may be taken, from before an error or by another client of a pooler.
            frontend::close(b'S', &name, out)
                .and_then(|()| frontend::parse(&name, &text, [], out))
                .expect(FITS);
            self.by_sql.insert(sql.to_owned(), Entry { name, types: None, description: None });
        }
        let entry = self.by_sql.get_mut(sql);
        let has_params = !params.is_empty() || sql.contains("$1");
        let mut description = entry.as_ref().and_then(|entry| entry.description);
        let asks = has_params && description.is_none();
        let parses = entry.is_none() || (is_known && asks);
        if parses {
            frontend::parse("", sql, [], out).expect(FITS);
        }
        if asks {
            let name = entry.as_ref().filter(|_| !parses).map_or("", |entry| &entry.name);
            frontend::describe(b'S', name, out).expect(FITS);
            description = Some(self.asked.len());
            self.asked.push(entry.as_ref().map(|_| sql.to_owned()));
        }
        let shaped = params.iter().enumerate().filter_map(|(place, param)| match param {
            Param::List(_) => Some((place, false)),
            Param::Bytes(_) => Some((place, true)),
            Param::Null | Param::Text(_) => None,
        });
        self.uses.push(description.map(|description| Use {
            description,
            count: params.len(),
            shaped: shaped.collect(),
        }));
        entry.map_or("", |entry| {
            entry.description = description;
            &entry.name
        })
    }

    /// Ends the exchange, given the descriptions that came. Returns its first statement that must not stand.
    pub fn check(&mut self, described: &[Vec<u32>]) -> Option<(usize, Error)> {
        let mut outdated = Vec::new();
        for (index, sql) in self.asked.drain(..).enumerate() {
            let Some(entry) = sql.and_then(|sql| self.by_sql.get_mut(&sql)) else { continue };
            let changed =
                |types: &&Vec<u32>| entry.types.get_or_insert_with(|| types.to_vec()) != *types;
            outdated.extend(described.get(index).filter(changed).map(|_| index));
            entry.description = None;
        }
        self.uses.drain(..).enumerate().find_map(|(place, used)| {
            let used = used?;
            let (code, cause, message) = match outdated.contains(&used.description) {
                true => {
                    ("0A000", Cause::Unclear, "the types of its parameters have changed".to_owned())
                }
                false => used.fault(described.get(used.description)?)?,
            };
            Some((place, Error::Server { code: code.to_owned(), message, cause }))
        })
    }
}

impl Use {
    fn fault(&self, types: &[u32]) -> Option<(&'static str, Cause, String)> {
        if types.len() != self.count {
            let problem = format!(
                "the SQL has {} parameter(s), and got {}; a $1 within quotes is none",
                types.len(),
                self.count
            );
            return Some(("42P02", Cause::Unclear, problem));
        }
        self.shaped.iter().find_map(|&(place, is_bytes)| {
            let (number, id) = (place + 1, types[place]);
            let problem = match (is_bytes, TEXTS.contains(&id)) {
                (true, false) if id != BYTEA => format!("${number} is bytes, and the SQL takes neither bytea nor text there; decode them, or write ${number}::bytea"),
                (false, is_text) if is_text || id == JSONB => format!("${number} is a list, and the SQL takes no array there; write `= any(${number})` in place of `in`, cast it as in ${number}::text[], or wrap it as JSON"),
                _ => return None,
            };
            Some(("42804", Cause::Data, problem))
        })
    }
}
