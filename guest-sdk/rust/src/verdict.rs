use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    Retry { reason: String, after: Option<Duration>, throttled: bool },
    Reject { reason: String },
}

impl Verdict {
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ack => None,
            Self::Retry { reason, .. } | Self::Reject { reason } => Some(reason),
        }
    }
}
