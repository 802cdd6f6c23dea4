//! What can go wrong, and whose fault it is.

use std::{fmt, io};

use fallible_iterator::FallibleIterator;
use penstock_core::text::printable;
use postgres_protocol::message::backend::ErrorResponseBody;

#[derive(Clone, Debug)]
pub enum Error {
    /// The server refused one statement, and the connection goes on.
    Server { code: String, message: String },
    /// There is no connection, or it is of no further use.
    Lost(String),
    /// The server sent more than was asked for, and the rest was not read.
    TooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The statement's values.
    Data,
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
        let message =
            [field(b'M'), field(b'D')].into_iter().flatten().collect::<Vec<_>>().join(": ");
        let error = Self::Server { code: field(b'C').unwrap_or_default(), message };
        // Only PostgreSQL itself has the first. PgBouncer closes the connection after its own errors.
        if field(b'V').as_deref() == Some("ERROR") { error } else { Self::Lost(error.to_string()) }
    }

    pub fn code(&self) -> &str {
        if let Self::Server { code, .. } = self { code } else { "" }
    }

    pub fn cause(&self) -> Cause {
        match (self, self.code(), self.code().get(..2).unwrap_or_default()) {
            (Self::Lost(_), ..) => Cause::Outage,
            (_, "57014", _) => Cause::Timeout,
            (_, "55P03", _) | (.., "40") => Cause::Contention,
            // The server is short of disk or memory, or is damaged.
            (.., "53" | "57" | "58" | "72" | "F0" | "XX") => Cause::Outage,
            (.., "08" | "0A" | "0L" | "0P" | "26" | "28" | "3D" | "3F" | "42" | "55" | "HV") => {
                Cause::Setup
            }
            // That includes whatever a function raises.
            _ => Cause::Data,
        }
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
            Self::Server { code, message } => write!(f, "{message} (SQLSTATE {code})"),
            Self::Lost(reason) => f.write_str(reason),
            Self::TooLarge => f.write_str("the server's answer is too large"),
        }
    }
}
