//! Produces input for a processor, as any other program would.

use std::sync::Arc;
use std::thread;

use penstock_core::Output;

use crate::properties::Mode;
use crate::raw::{Client, Kind, TopicHandle};
use crate::{Code, Connection, Error};

/// The producer by which `penstock dev` feeds its input topic. Records land in order. After an
/// error, it accepts no more records.
pub struct Feeder {
    client: Arc<Client>,
    unconfirmed: usize,
}

impl Feeder {
    /// Confirmations wake the calling thread.
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        let config = connection.producer(Mode::Batching(connection.batch_bytes()));
        let client =
            Client::new(connection, &config, Kind::Producer, &thread::current(), &Arc::default())?;
        Ok(Self { client: Arc::new(client), unconfirmed: 0 })
    }

    pub fn send(&mut self, record: &Output) -> Result<(), Error> {
        TopicHandle::new(&self.client, &record.topic)?
            .produce(record, 0)
            .inspect(|()| self.unconfirmed += 1)
    }

    /// Returns how many records have yet to be confirmed.
    pub fn poll(&mut self) -> Result<usize, Error> {
        while let Some(mut event) = self.client.poll() {
            while let Some((_, code)) = event.next_delivery() {
                if code != Code::NoError {
                    return Err(code.into());
                }
                self.unconfirmed -= 1;
            }
        }
        Ok(self.unconfirmed)
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        crate::discard(self.client.clone());
    }
}
