//! For how long this host can be sure that its partitions are still its own.

use crate::Time;

#[derive(Clone, Debug, Default)]
pub(super) struct Lease {
    state: State,
    until: Time,
    /// The group's last word, which also covers partitions that open later.
    promised_until: Time,
    /// Set in a group that only heartbeats keep alive. No commit proves ownership beyond it.
    membership_end: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
enum State {
    /// Nothing is owned, or nothing has proved it yet.
    #[default]
    None,
    Held,
    Expired,
}

impl Lease {
    pub fn is_held(&self) -> bool {
        self.state == State::Held
    }

    pub fn has_expired(&self) -> bool {
        self.state == State::Expired
    }

    pub fn until(&self) -> Time {
        self.until
    }

    pub fn expiry(&self) -> Time {
        if self.is_held() { self.until } else { Time::NEVER }
    }

    pub fn promised_until(&self) -> Time {
        self.promised_until
    }

    pub fn promise(&mut self, until: Time) {
        self.promised_until = until;
    }

    pub fn membership_end(&self) -> Time {
        self.membership_end.unwrap_or(Time::NEVER)
    }

    pub fn set_membership_end(&mut self, end: Time) {
        self.membership_end = Some(end);
    }

    /// Returns whether it had expired.
    pub fn extend(&mut self, until: Time) -> bool {
        self.until = self.until.max(until);
        std::mem::replace(&mut self.state, State::Held) == State::Expired
    }

    /// Returns whether it has just expired.
    pub fn check(&mut self, now: Time) -> bool {
        let expires = now >= self.expiry();
        if expires {
            self.state = State::Expired;
        }
        expires
    }

    /// With nothing owned there is nothing to renew it with, so the next one starts afresh.
    pub fn end(&mut self) {
        (self.state, self.until) = (State::None, Time::ZERO);
    }
}
