//! How other threads talk to a processor's event loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use penstock_api::Refusal;
use penstock_api::held::{HeldPartition, Selection};
use penstock_api::status::ProcessorStatus;
use penstock_core::{Remedy, Report, State};
use tokio::sync::{oneshot, watch};

use super::mailbox::Mailbox;
use super::spec::{Setup, Spec};

/// An event loop that takes longer than this to answer counts as wedged.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) enum Message {
    Report(Report),
    Status(oneshot::Sender<ProcessorStatus>),
    Switch(Box<Setup>),
    SetPaused(bool, mpsc::Sender<()>),
    ListHeld(mpsc::Sender<Vec<HeldPartition>>),
    /// Answered with how many records it applied to, or with none if the ownership that it names is over.
    Remedy(Remedy, Selection, mpsc::Sender<Option<usize>>),
    Fail(String),
    Stop(Instant),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Ending {
    /// All that had finished is committed.
    Committed,
    Uncommitted,
    Failed(String),
}

/// What can be known of a processor after its event loop is gone, or while it hangs.
pub(super) struct Published {
    pub ending: Mutex<Ending>,
    pub last_status: Mutex<ProcessorStatus>,
    /// For an event loop that has yet to start.
    pub starts_paused: AtomicBool,
    ended: watch::Sender<bool>,
}

impl Published {
    pub fn new(spec: &Spec) -> Self {
        let status = ProcessorStatus {
            name: spec.config.name.clone(),
            group: spec.group.clone(),
            exactly_once: spec.config.is_exactly_once(),
            broadcast: spec.config.options.broadcast,
            protocol: spec.config.protocol.name().to_owned(),
            state: State::Starting.name().to_owned(),
            ..ProcessorStatus::default()
        };
        Self {
            ending: Mutex::new(Ending::Uncommitted),
            last_status: Mutex::new(status),
            starts_paused: AtomicBool::new(false),
            ended: watch::Sender::new(false),
        }
    }

    pub fn failed(&self, reason: String) {
        let mut status = self.last_status.lock();
        (status.state, status.error) = (State::Failed.name().to_owned(), Some(reason.clone()));
        (status.ready, status.lag, status.partitions) = (false, None, Vec::new());
        *self.ending.lock() = Ending::Failed(reason);
    }

    pub fn end(&self) {
        self.ended.send_replace(true);
    }
}

/// Answers for a processor until its handler is compiled. `None` if it ends before that.
pub(super) fn await_handler(
    inbox: &mpsc::Receiver<Message>,
    published: &Published,
) -> Option<Box<Setup>> {
    loop {
        match inbox.recv().ok()? {
            Message::Switch(setup) => return Some(setup),
            Message::SetPaused(_, reply) => _ = reply.send(()),
            // Getting no answer tells the sender that nothing runs yet.
            Message::ListHeld(_) | Message::Remedy(..) => {}
            Message::Status(reply) => drop(reply.send(published.last_status.lock().clone())),
            Message::Fail(reason) => {
                tracing::error!("{reason}");
                published.failed(reason);
                return None;
            }
            Message::Stop(_) => {
                *published.ending.lock() = Ending::Committed;
                return None;
            }
            Message::Report(_) => unreachable!("nothing has been dispatched"),
        }
    }
}

#[derive(Clone)]
pub struct ProcessorHandle {
    name: String,
    mailbox: Arc<Mailbox<Message>>,
    published: Arc<Published>,
}

impl ProcessorHandle {
    pub(super) fn new(name: String, mailbox: Mailbox<Message>, published: Arc<Published>) -> Self {
        Self { name, mailbox: Arc::new(mailbox), published }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `None` if the event loop is wedged.
    pub async fn status(&self) -> Option<ProcessorStatus> {
        let (reply, answer) = oneshot::channel();
        self.mailbox.post(Message::Status(reply));
        let answer = async {
            match answer.await {
                Ok(status) => status,
                Err(_) => {
                    self.ended().await;
                    self.published.last_status.lock().clone()
                }
            }
        };
        tokio::time::timeout(ANSWER_TIMEOUT, answer).await.ok()
    }

    /// Later calls run under this. Those that are running end as they began.
    pub(crate) fn switch_to(&self, setup: Setup) {
        self.mailbox.post(Message::Switch(Box::new(setup)));
    }

    pub(crate) fn set_paused(&self, paused: bool) -> Result<(), Refusal> {
        self.published.starts_paused.store(paused, Ordering::SeqCst);
        if self.has_ended() { Ok(()) } else { self.ask(|reply| Message::SetPaused(paused, reply)) }
    }

    pub(crate) fn held(&self) -> Result<Vec<HeldPartition>, Refusal> {
        self.ask(Message::ListHeld)
    }

    /// Returns how many records it applied to, or none if the ownership that it names is over.
    pub(crate) fn remedy(
        &self,
        remedy: Remedy,
        selection: Selection,
    ) -> Result<Option<usize>, Refusal> {
        self.ask(|reply| Message::Remedy(remedy, selection, reply))
    }

    /// Blocks for the event loop's answer.
    fn ask<T>(&self, message: impl FnOnce(mpsc::Sender<T>) -> Message) -> Result<T, Refusal> {
        let (reply, answer) = mpsc::channel();
        self.mailbox.post(message(reply));
        answer.recv_timeout(ANSWER_TIMEOUT).map_err(|_| {
            Refusal::unavailable(
                format!("the processor {} is not running", self.name),
                "see `penstock status`, and try again",
            )
        })
    }

    pub(crate) fn has_ended(&self) -> bool {
        *self.published.ended.borrow()
    }

    pub(crate) fn fail(&self, reason: String) {
        self.mailbox.post(Message::Fail(reason));
    }

    pub(crate) fn stop(&self, deadline: Instant) {
        self.mailbox.post(Message::Stop(deadline));
    }

    pub(crate) async fn ended(&self) {
        let _ = self.published.ended.subscribe().wait_for(|&ended| ended).await;
    }

    pub(crate) fn ending(&self) -> Ending {
        self.published.ending.lock().clone()
    }
}
