use std::sync::mpsc;
use std::thread::Thread;

/// A queue whose reader sleeps by parking.
pub(super) struct Mailbox<T> {
    sender: mpsc::Sender<T>,
    reader: Thread,
}

impl<T> Mailbox<T> {
    pub fn new(sender: mpsc::Sender<T>, reader: Thread) -> Self {
        Self { sender, reader }
    }

    /// A reader that is gone needs no message.
    pub fn post(&self, message: T) {
        let _ = self.sender.send(message);
        self.reader.unpark();
    }
}
