use std::fmt;
use std::time::Duration;

use crate::{Delivery, Flow, OnFailure, Options, StateOptions};

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
}

impl Backoff {
    /// Doubles with each failure, then loses up to a fifth so that retries spread out.
    pub(crate) fn delay(self, failures: u32, rng: &mut fastrand::Rng) -> Duration {
        self.full(failures).mul_f64(1.0 - rng.f64() / 5.0)
    }

    pub(crate) fn full(self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.initial.saturating_mul(factor).min(self.max)
    }
}

/// When a partition's records are handed to a batch handler: on reaching any of these.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Batch {
    pub max_records: usize,
    /// One larger record still goes, alone.
    pub max_bytes: usize,
    /// Since the batch's oldest record was taken in.
    pub linger: Duration,
}

impl Default for Batch {
    fn default() -> Self {
        Self { max_records: 100, max_bytes: 1 << 20, linger: Duration::from_millis(50) }
    }
}

/// What proves that this host still owns its partitions.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct LeaseTerms {
    /// How long a successful commit proves it, from when it was sent. `None` where the broker does
    /// not fence commits: the lease then comes from `Processor::handle_lease`.
    pub per_commit: Option<Duration>,
    /// Every owned partition is committed at least this often, changed or not.
    pub refresh: Duration,
    /// How long an answered heartbeat keeps the membership alive, in a group where commits do not.
    pub per_heartbeat: Duration,
    /// A member gives its partitions up once no broker has answered for this long. Set where its
    /// group would never notice that.
    pub max_without_brokers: Option<Duration>,
}

/// The SHA-256 of a handler's file.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct HandlerDigest(pub [u8; 32]);

impl HandlerDigest {
    pub(crate) fn short(self) -> [u8; 4] {
        [self.0[0], self.0[1], self.0[2], self.0[3]]
    }
}

impl std::str::FromStr for HandlerDigest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hex = text
            .strip_prefix("sha256:")
            .filter(|hex| hex.len() == 64 && hex.bytes().all(|c| c.is_ascii_hexdigit()));
        let hex = hex.ok_or("a digest is `sha256:` and 64 hex digits")?;
        Ok(Self(std::array::from_fn(|at| {
            u8::from_str_radix(&hex[2 * at..2 * at + 2], 16).unwrap_or_default()
        })))
    }
}

impl fmt::Display for HandlerDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sha256:")?;
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// All that the core is told of a processor. A plain key of the configuration belongs in `options`.
#[derive(Clone, Debug)]
pub struct Settings {
    pub options: Options,
    pub group: String,
    pub handler: HandlerDigest,
    /// Set for a handler that takes batches.
    pub batch: Option<Batch>,
    /// Calls in flight.
    pub concurrency: usize,
    /// Threads that run calls, which bounds how much fast work is handed out ahead.
    pub workers: usize,
    /// This processor's part of `buffer_memory`.
    pub buffer_bytes: usize,
    pub backoff: Backoff,
    pub on_failure: OnFailure,
    /// Where every dead letter goes, whether a policy or an operator asks for it.
    pub dead_letter_topic: Option<String>,
    pub lease: LeaseTerms,
    pub flow: Flow,
    /// Set if keys have cells. That needs exactly-once, and ordering by key or by partition.
    pub state: Option<StateOptions>,
    /// How many transactions may run at once in the database. Zero if the processor writes to none.
    pub writers: usize,
}

impl Settings {
    /// The longest delay before a redelivery, whoever asks for it.
    pub const MAX_DELAY: Duration = Duration::from_secs(24 * 3600);

    pub fn is_exactly_once(&self) -> bool {
        self.options.delivery == Delivery::ExactlyOnce
    }

    pub fn keeps_receipts(&self) -> bool {
        self.writers > 0
    }

    pub(crate) fn exhausted(&self, failed_attempts: u32) -> bool {
        (1..=failed_attempts).contains(&self.options.max_attempts)
    }
}
