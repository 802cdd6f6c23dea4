//! Carrying out what the core asks for.

use penstock_core::{Epoch, Event, Notice, StoreAnswer, StoreRequest};
use penstock_kafka::{Error, SendAs};

use super::Driver;
use crate::processor::clients::Clients;
use crate::processor::state::StateThread;

impl Driver {
    pub(super) fn act(&mut self) -> Result<(), Error> {
        self.write_cut();
        self.write_to_database();
        // A send that fails at once can give rise to further events.
        loop {
            while let Some(event) = self.core.poll_event() {
                self.carry_out(event)?;
            }
            if !self.produce() {
                break;
            }
        }
        self.workers.set_lease(self.core.lease_until());
        self.workers.start(std::iter::from_fn(|| self.core.poll_run()));
        if let Some(clients) = &mut self.clients
            && let Some(commits) = self.core.poll_commit()
        {
            clients.committer.send(&commits);
        }
        Ok(())
    }

    /// The group's changes have all been handed to the core by now, and `member` is `None` if more have
    /// come since.
    fn write_cut(&mut self) {
        self.core.handle_store_backlog(self.store.as_mut().is_some_and(|store| store.is_behind()));
        if let Some(Clients { group, writer, .. }) = &mut self.clients
            && let Some(cut) =
                self.core.poll_cut(&mut |output, is_copy| writer.forecast(output, is_copy))
        {
            writer.write(cut, group.member());
        }
    }

    fn write_to_database(&mut self) {
        let Some((database, clients)) = self.database.as_ref().zip(self.clients.as_mut()) else {
            return;
        };
        while let Some(write) =
            self.core.poll_write(&mut |output, is_copy| clients.writer.forecast(output, is_copy))
        {
            database.write(write, self.workers.pool().telemetry.clone());
        }
    }

    fn ask_store(&mut self, epoch: Epoch, request: StoreRequest) {
        match self
            .store
            .take()
            .map_or_else(|| StateThread::start(&self.spec, &self.diagnostics), Ok)
        {
            Ok(store) => self.store.insert(store).ask(
                epoch,
                self.workers.gate(epoch).topic_partition(),
                request,
            ),
            Err(error) => self.core.handle_store(
                epoch,
                StoreAnswer::Failed(format!("cannot start a thread: {error}")),
            ),
        }
    }

    fn carry_out(&mut self, event: Event) -> Result<(), Error> {
        let partition_of = |epoch| self.workers.gate(epoch).topic_partition();
        match (event, &mut self.clients) {
            (Event::LookUp(questions), Some(clients)) => clients.lookups.ask(questions),
            (Event::Fetch(epoch, from), Some(clients)) => {
                let topic_id = self.workers.gate(epoch).topic.id;
                clients.fetcher.start((&partition_of(epoch), topic_id), epoch, from)?
            }
            (Event::StopFetch(epoch), Some(clients)) => {
                clients.fetcher.stop(&partition_of(epoch))?
            }
            (Event::GiveBack(partition), Some(clients)) => {
                clients.membership.release(&partition);
                self.changed = true;
            }
            (Event::AskForEnd(epoch), Some(clients)) => {
                clients.log_ends.ask(epoch, partition_of(epoch))
            }
            // The clients that these were meant for are gone.
            (
                Event::LookUp(_)
                | Event::Fetch(..)
                | Event::StopFetch(_)
                | Event::GiveBack(_)
                | Event::AskForEnd(_),
                None,
            ) => {}
            (Event::Opened(epoch, topic, partition, start), _) => {
                self.workers.open_gate(epoch, topic, partition);
                self.journal.opened(&self.workers.gate(epoch).topic_partition(), &start);
            }
            (Event::RaiseFence(question, topic), _) => {
                self.database.as_ref().expect("it keeps receipts").raise_fence(question, topic)
            }
            (Event::Fenced(epoch), _) => self.journal.fenced(&partition_of(epoch)),
            (Event::Notice(_, _, Notice::Decided | Notice::Unwritten), _) => {}
            (Event::Store(epoch, request), _) => self.ask_store(epoch, request),
            (Event::Stopped(at, reason), _) => {
                tracing::error!(
                    topic = &*at.topic,
                    partition = at.partition,
                    "the partition has stopped: {reason}"
                );
                self.changed = true;
            }
            (Event::Halt(epoch), _) => self.workers.gate(epoch).halt(),
            (Event::Interrupt(epoch), _) => self.workers.interrupt(epoch),
            (Event::PurgeOutputs, _) => {
                self.producer.purge();
                self.producer.poll(|id, result| self.core.handle_produced(id, result));
            }
            (Event::Released(epoch, release), clients) => {
                if let Some(clients) = clients.as_mut().filter(|_| self.core.owns_nothing()) {
                    clients.writer.forget_trouble();
                }
                self.journal.released(&partition_of(epoch), release);
                self.workers.drop_gate(epoch);
                self.life.released(release, self.core.owns_nothing());
                self.changed = true;
            }
            (Event::Reset(epoch, warning), _) => {
                self.journal.start_warning(&partition_of(epoch), &warning)
            }
            (Event::Truncated(epoch, offsets), _) => {
                self.journal.truncated(&partition_of(epoch), &offsets)
            }
            (Event::Notice(epoch, offset, notice), _) => match &self.spec.observer {
                Some(observer) => observer.notice(&partition_of(epoch), offset, &notice),
                None => self.journal.notice(&partition_of(epoch), offset, &notice),
            },
            (Event::MetadataLimit(bytes), _) => tracing::warn!(
                "commits now carry up to {bytes} bytes of metadata, to fit the broker's offset.metadata.max.bytes"
            ),
            (Event::LeaseExpired, _) => {
                self.journal.lease_expired();
                self.changed = true;
            }
            (Event::LeaseRegained, _) => {
                tracing::info!("the lease is renewed, and work goes on");
                self.changed = true;
            }
            (Event::BreakerOpened, _) => tracing::warn!(
                "the breaker is open: calls fail across many keys, so only probes run, and they spend no attempts"
            ),
            (Event::NoMemory, _) => tracing::warn!(
                "fewer calls run at once, since guest_memory is used up or the system refused memory or a file; lower concurrency, or raise the limit that was reached"
            ),
            (Event::BreakerClosed, _) => {
                tracing::info!("the breaker is closed, and concurrency grows back")
            }
        }
        Ok(())
    }

    /// Returns whether any send failed at once.
    fn produce(&mut self) -> bool {
        let mut failed = false;
        while let Some(produce) = self.core.poll_produce() {
            let id = produce.id;
            let send_as = match (produce.alone, produce.is_copy) {
                (false, _) => SendAs::Batched,
                (true, false) => SendAs::Alone,
                (true, true) => SendAs::AloneOrCompressed,
            };
            if let Err(error) = self.producer.send(id, produce.output, send_as) {
                self.core.handle_produced(id, Err(error));
                failed = true;
            }
        }
        failed
    }
}
