use std::fmt::{self, Display};
use std::time::Duration;

use crate::Verdict;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A retry or a reject, for leaving a handler early with `?`.
///
/// No other error converts to this by itself, since only you know whether another attempt could
/// succeed. Say so with [`OrFail`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) Verdict);

impl Error {
    /// Try again after the configured backoff. This spends one of `max_attempts`.
    pub fn retry(reason: impl Display) -> Self {
        Self(Verdict::Retry { reason: format!("{reason:#}"), after: None, throttled: false })
    }

    /// The downstream asked for a pause. This spends no attempt.
    pub fn throttled(reason: impl Display) -> Self {
        Self(Verdict::Retry { reason: format!("{reason:#}"), after: None, throttled: true })
    }

    /// No further attempt can succeed, so the host gives up at once.
    pub fn reject(reason: impl Display) -> Self {
        Self(Verdict::Reject { reason: format!("{reason:#}") })
    }

    /// Waits this long in place of the backoff. It means nothing for a reject.
    #[must_use]
    pub fn after(mut self, delay: Duration) -> Self {
        if let Verdict::Retry { after, .. } = &mut self.0 {
            *after = Some(delay);
        }
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.reason().unwrap_or_default())
    }
}

impl std::error::Error for Error {}

/// Chooses what a failure means for the record.
pub trait OrFail<T> {
    /// The fault may pass, as a timeout does.
    fn or_retry(self) -> Result<T>;
    /// The fault is in the record.
    fn or_reject(self) -> Result<T>;
}

impl<T, E: Display> OrFail<T> for Result<T, E> {
    fn or_retry(self) -> Result<T> {
        self.map_err(Error::retry)
    }

    fn or_reject(self) -> Result<T> {
        self.map_err(Error::reject)
    }
}
