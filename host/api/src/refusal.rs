use std::fmt::Display;

use penstock_core::text::printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why an operator's request was not carried out.
#[derive(Clone, Debug, thiserror::Error, Deserialize, Serialize, JsonSchema)]
#[error("{error}\n  fix: {fix}")]
pub struct Refusal {
    #[serde(skip)]
    pub kind: RefusalKind,
    pub error: String,
    pub fix: String,
}

/// The server tells this by its HTTP status.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum RefusalKind {
    /// The request makes no sense.
    Invalid,
    /// The token is missing or wrong.
    Unauthorized,
    /// The configuration does not allow it.
    Forbidden,
    NotFound,
    /// The request took too long to arrive.
    TooSlow,
    /// It does not fit the state of things.
    Conflict,
    TooLarge,
    /// Too many like it are under way.
    Busy,
    /// A bug in the host.
    Internal,
    /// Something that it needs does not answer.
    #[default]
    Unavailable,
}

impl Refusal {
    pub fn new(kind: RefusalKind, error: impl Display, fix: impl Display) -> Self {
        let clean = |text: String| printable(text.as_bytes(), 2000);
        Self { kind, error: clean(error.to_string()), fix: clean(fix.to_string()) }
    }

    pub fn invalid(error: impl Display, fix: impl Display) -> Self {
        Self::new(RefusalKind::Invalid, error, fix)
    }

    pub fn not_found(error: impl Display, fix: impl Display) -> Self {
        Self::new(RefusalKind::NotFound, error, fix)
    }

    pub fn conflict(error: impl Display, fix: impl Display) -> Self {
        Self::new(RefusalKind::Conflict, error, fix)
    }

    pub fn unavailable(error: impl Display, fix: impl Display) -> Self {
        Self::new(RefusalKind::Unavailable, error, fix)
    }
}
