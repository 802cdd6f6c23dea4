//! What can go wrong, and whose fault it is.

use std::{fmt, io};

use fallible_iterator::FallibleIterator;
use penstock_core::text::printable;
use postgres_protocol::message::backend::ErrorResponseBody;

#[derive(Clone, Debug)]
pub enum Error {
    /// The server refused one statement, and the connection goes on.
    Server { code: String, message: String, cause: Cause },
    /// There is no connection, or it is of no further use.
    Lost(String),
    /// The server sent more than was asked for, and the rest was not read.
    TooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The statement's values.
    Data,
    /// The values or the SQL; the server does not say which.
    Unclear,
    Timeout,
    /// Another transaction.
    Contention,
    /// The SQL, or what the database lacks for it.
    Setup,
    Outage,
}

impl Error {
    pub fn from_server(body: &ErrorResponseBody) -> Self {
        let field = |kind| {
            let found = body.fields().find(|field| Ok(field.type_() == kind)).ok().flatten();
            found.map(|field| printable(field.value_bytes(), 400))
        };
        let message = [field(b'M'), field(b'D'), field(b'H')]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(": ");
        let code = field(b'C').unwrap_or_default();
        let cause = match field(b'R').as_deref() {
            // A policy has refused this row, though the code is that of a missing right.
            Some("ExecWithCheckOptions") => Cause::Data,
            // `on conflict on constraint` names a missing one, though the server points at no place in the SQL.
            Some("get_relation_constraint_attnos") => Cause::Setup,
            _ => cause_of(&code, field(b'P').or(field(b'p')).is_some()),
        };
        let error = Self::Server { code, message, cause };
        // Only PostgreSQL itself has the first. PgBouncer closes the connection after its own errors.
        if field(b'V').as_deref() == Some("ERROR") { error } else { Self::Lost(error.to_string()) }
    }

    pub fn code(&self) -> &str {
        if let Self::Server { code, .. } = self { code } else { "" }
    }

    pub fn cause(&self) -> Cause {
        match self {
            Self::Server { cause, .. } => *cause,
            Self::Lost(_) => Cause::Outage,
            Self::TooLarge => Cause::Data,
        }
    }
}

/// `is_in_sql` if the server has pointed at a place in the SQL.
fn cause_of(code: &str, is_in_sql: bool) -> Cause {
    match (code, code.get(..2).unwrap_or_default()) {
        ("57014", _) => Cause::Timeout,
        ("55P03", _) | (_, "40") => Cause::Contention,
        // Types such as `tsquery`, `regclass` and `hstore` refuse a bad value with these too.
        ("42601" | "42602" | "42704" | "42P01" | "0A000" | "XX000", _) if !is_in_sql => {
            Cause::Unclear
        }
        // The server is short of disk or memory, or is damaged.
        (_, "53" | "57" | "58" | "72" | "F0" | "XX") => Cause::Outage,
        (_, "08" | "0A" | "0L" | "0P" | "26" | "28" | "3D" | "3F" | "42" | "55" | "HV") => {
            Cause::Setup
        }
        // That includes whatever a function raises.
        _ => Cause::Data,
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server { code, message, .. } => write!(f, "{message} (SQLSTATE {code})"),
            Self::Lost(reason) => f.write_str(reason),
            Self::TooLarge => f.write_str("the server's answer is too large"),
        }
    }
}
