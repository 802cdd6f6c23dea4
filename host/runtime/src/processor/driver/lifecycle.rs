//! From starting to stopped: joining, rejoining after a fatal client error, and leaving.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use penstock_core::{Release, State};
use penstock_kafka::{Group, Lookup};

use super::Driver;
use crate::processor::clients::Clients;
use crate::processor::handle::Ending;

const REJOIN_DELAY: Duration = Duration::from_secs(2);
/// Of the time to shut down, this much or half is kept for outputs, the last commit and leaving.
const SHUTDOWN_RESERVE: Duration = Duration::from_secs(4);
/// A group that is not told of the leaving notices by itself, so it is not worth a long wait.
const LEAVE_PATIENCE: Duration = Duration::from_secs(5);
const FAILURE_SHUTDOWN: Duration = Duration::from_secs(25);

pub struct Lifecycle {
    pub state: State,
    /// Why the brokers cannot be reached.
    pub unreachable: Option<String>,
    /// Why commits are refused, while someone else uses the group's id.
    pub conflict: Option<String>,
    pub failure: Option<String>,
    rejoin_at: Instant,
    /// When to give up on stopping in good order.
    deadline: Option<Instant>,
    uncommitted: bool,
    leaving: bool,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self {
            state: State::Starting,
            unreachable: None,
            conflict: None,
            failure: None,
            rejoin_at: Instant::now(),
            deadline: None,
            uncommitted: false,
            leaving: false,
        }
    }
}

impl Lifecycle {
    pub fn is_running(&self) -> bool {
        self.state == State::Running
    }

    pub fn is_well(&self) -> bool {
        self.is_running() && self.unreachable.is_none() && self.conflict.is_none()
    }

    pub fn is_stopping(&self) -> bool {
        self.deadline.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.state.successors().is_empty()
    }

    pub fn released(&mut self, release: Release, was_last: bool) {
        // With no further commit, nothing would tell that the conflict has ended.
        self.conflict.take_if(|_| was_last);
        self.uncommitted |=
            self.is_stopping() && matches!(release, Release::Uncommitted | Release::Lost);
    }

    fn enter(&mut self, state: State) {
        if state != self.state {
            assert!(self.state.successors().contains(&state), "{:?} to {state:?}", self.state);
            tracing::info!("{}", state.name());
            self.state = state;
        }
    }

    fn ending(&self, all_released: bool) -> Ending {
        match &self.failure {
            Some(reason) => Ending::Failed(reason.clone()),
            None if all_released && !self.uncommitted => Ending::Committed,
            None => Ending::Uncommitted,
        }
    }
}

impl Driver {
    pub(super) fn stop(&mut self, deadline: Instant) {
        self.life.deadline =
            Some(self.life.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
        self.life.enter(State::Stopping);
        let left = deadline.saturating_duration_since(Instant::now());
        self.core.stop(left - SHUTDOWN_RESERVE.min(left / 2));
        self.changed = true;
    }

    /// Stops this processor in good order. The host's other processors go on.
    pub(super) fn fail(&mut self, reason: String) {
        tracing::error!("{reason}");
        self.life.failure.get_or_insert(reason);
        self.stop(Instant::now() + FAILURE_SHUTDOWN);
    }

    pub(super) fn replace_clients(&mut self, reason: &str) {
        self.diagnostics.warn("session", &format!("joining the group anew: {reason}"));
        self.drop_clients();
        self.life.rejoin_at = Instant::now() + REJOIN_DELAY;
    }

    pub(super) fn drop_clients(&mut self) {
        self.core.handle_all_lost();
        if let Some(mut clients) = self.clients.take() {
            if let Some(results) = clients.committer.abandon() {
                self.core.handle_committed(&results);
            }
            clients.writer.abandon().into_iter().for_each(|result| self.core.handle_cut(result));
            clients.membership.leave();
            penstock_kafka::discard(clients);
        }
        // At once, or a stop would take the lost partitions for cleanly released ones.
        self.act().expect("only a client can fail");
        self.changed = true;
    }

    /// Joins or leaves the group, follows the wanted topics, and works the state out anew.
    pub(super) fn reconcile(&mut self, now: Instant) {
        if let Some(deadline) = self.life.deadline {
            return self.wind_down(now, deadline);
        }
        if self.clients.is_none() && now >= self.life.rejoin_at {
            match Clients::open(&self.spec, &self.diagnostics, self.workers.runtime()) {
                Ok(clients) => self.clients = Some(clients),
                Err(error) => self.replace_clients(&error.to_string()),
            }
        }
        let topics = self.core.poll_subscription(|topic| self.spec.config.reads(topic));
        if let Some((clients, topics)) = self.clients.as_mut().zip(topics) {
            clients.membership.subscribe(topics);
        }
        let state = match self.life.state {
            State::Starting
                // One that is paused may stay out of its group, under `subscription_timeout`.
                if !(self.is_assignment_stable() || self.core.is_paused())
                    || !self.topics.as_ref().is_some_and(|t| t.all_have_starts) =>
            {
                State::Starting
            }
            State::Starting => State::Running,
            _ if self.core.lease_expired() || self.core.is_paused() => State::Paused,
            _ if self.is_assignment_stable() => State::Running,
            _ => State::Rebalancing,
        };
        self.changed |= self.life.state == State::Starting && state == State::Running;
        self.life.enter(state);
    }

    fn is_assignment_stable(&self) -> bool {
        self.clients.as_ref().is_some_and(|clients| clients.membership.has_joined())
            && self.core.is_assignment_stable()
    }

    fn wind_down(&mut self, now: Instant, deadline: Instant) {
        let all_released = self.core.owns_nothing();
        *self.published.ending.lock() = self.life.ending(all_released);
        if all_released && !std::mem::replace(&mut self.life.leaving, true) {
            self.life.deadline = Some(deadline.min(now + LEAVE_PATIENCE));
            if let Some(clients) = &mut self.clients {
                clients.membership.leave();
            }
        }
        let left = all_released
            && self.clients.as_ref().is_none_or(|clients| clients.membership.has_left());
        if left && self.life.failure.is_none() {
            self.delete_broadcast_group(deadline);
        }
        if left || now >= deadline {
            self.life.enter(if self.life.failure.is_some() {
                State::Failed
            } else {
                State::Stopped
            });
            penstock_kafka::discard(self.clients.take());
        } else if all_released {
            // The client does not announce that it has left.
            thread::sleep(Duration::from_millis(2));
            self.changed = true;
        }
    }

    fn delete_broadcast_group(&self, deadline: Instant) {
        let (Some(suffix), spec) = (&self.spec.suffix, &self.spec) else {
            return;
        };
        let client = Group::new(
            &spec.config.connection,
            &spec.group,
            None,
            &thread::current(),
            &Arc::default(),
        );
        let deleted = client.map(Lookup::new).and_then(|lookup| {
            let mut result = lookup.delete_group(&spec.group);
            // The coordinator may not have finished with our leaving.
            while result.is_err() && Instant::now() + Duration::from_secs(1) < deadline {
                thread::sleep(Duration::from_millis(100));
                result = lookup.delete_group(&spec.group);
            }
            penstock_kafka::discard(lookup);
            result
        });
        match deleted
            .map_err(|error| error.to_string())
            .and_then(|()| suffix.forget().map_err(|error| error.to_string()))
        {
            Ok(()) => {
                let _ = spec.start_note.as_ref().map(std::fs::remove_file);
                tracing::info!(group = spec.group, "deleted the broadcast group");
            }
            Err(error) => tracing::warn!(
                group = spec.group,
                "the broadcast group stays, and the next start resumes it: {error}"
            ),
        }
    }
}
