//! Outputs and dead letters, on their way to the broker.

use std::sync::Arc;
use std::thread::Thread;

use penstock_core::{Output, ProduceError};
use slab::Slab;

use crate::raw::{Client, Kind};
use crate::{Code, Connection, Diagnostics, Error};

/// Reports each send exactly once, under the caller's `T`.
pub struct Producer<T> {
    connection: Connection,
    waker: Thread,
    diagnostics: Arc<Diagnostics>,
    /// One that batches and one that does not, each made when it is first needed.
    clients: [Option<Client>; 2],
    pending: Slab<Pending<T>>,
}

struct Pending<T> {
    id: T,
    alone: bool,
    names_partition: bool,
}

impl<T> Producer<T> {
    pub fn new(connection: &Connection, waker: &Thread, diagnostics: &Arc<Diagnostics>) -> Self {
        Self {
            connection: connection.clone(),
            waker: waker.clone(),
            diagnostics: diagnostics.clone(),
            clients: [None, None],
            pending: Slab::new(),
        }
    }

    /// Connects ahead of the first send.
    pub fn warm_up(&mut self) -> Result<(), Error> {
        self.client(false).map(drop)
    }

    /// An error here is the send's only report.
    pub fn send(&mut self, id: T, output: &Output, alone: bool) -> Result<(), ProduceError> {
        let names_partition = output.partition.is_some();
        let token = self.pending.vacant_key();
        let sent = self.client(alone).and_then(|client| client.produce(output, token));
        sent.map_err(|error| classify(&error, names_partition))?;
        self.pending.insert(Pending { id, alone, names_partition });
        Ok(())
    }

    pub fn poll(&mut self, mut report: impl FnMut(T, Result<(), ProduceError>)) {
        for (slot, alone) in self.clients.iter_mut().zip([false, true]) {
            let Some(client) = slot else { continue };
            let mut fatal = None;
            while let Some(mut event) = client.poll() {
                while let Some((token, code)) = event.next_delivery() {
                    let Pending { id, names_partition, .. } = self.pending.remove(token);
                    report(
                        id,
                        match code {
                            Code::NoError => Ok(()),
                            code => Err(classify(&code.into(), names_partition)),
                        },
                    );
                }
                fatal = client.fatal_error();
            }
            if let Some(error) = fatal {
                self.diagnostics.warn("producer", &format!("replacing the producer: {error}"));
                crate::discard(slot.take());
                let lost: Vec<usize> = self
                    .pending
                    .iter()
                    .filter(|(_, p)| p.alone == alone)
                    .map(|(token, _)| token)
                    .collect();
                for token in lost {
                    report(
                        self.pending.remove(token).id,
                        Err(ProduceError { refused: false, reason: error.to_string() }),
                    );
                }
            }
        }
    }

    /// Fails what has not gone out yet. Poll before sending more, or later sends overtake those.
    pub fn purge(&mut self) {
        self.clients.iter().flatten().for_each(Client::purge);
    }

    fn client(&mut self, alone: bool) -> Result<&Client, Error> {
        Ok(match &mut self.clients[usize::from(alone)] {
            Some(client) => client,
            slot => {
                let config = self.connection.producer(alone);
                slot.insert(Client::new(&config, Kind::Producer, &self.waker, &self.diagnostics)?)
            }
        })
    }
}

impl<T> Drop for Producer<T> {
    fn drop(&mut self) {
        crate::discard(std::mem::take(&mut self.clients));
    }
}

fn classify(error: &Error, names_partition: bool) -> ProduceError {
    let refused = match error.code {
        Code::MessageSizeTooLarge
        | Code::MessageBatchTooLarge
        | Code::InvalidRecord
        | Code::InvalidTimestamp => true,
        Code::UnknownPartition => names_partition,
        _ => false,
    };
    let reason = match error.code {
        Code::UnknownTopic | Code::UnknownTopicOrPartition => {
            "the topic does not exist; create it".to_owned()
        }
        Code::MessageSizeTooLarge => "too large; raise the topic's max.message.bytes".to_owned(),
        Code::UnknownPartition if refused => "the topic has no such partition".to_owned(),
        _ => error.to_string(),
    };
    ProduceError { refused, reason }
}
