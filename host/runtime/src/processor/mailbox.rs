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

    pub fn post(&self, message: T) {
        self.leave(message);
        self.wake();
    }

    /// The reader may not see it until it is woken. A reader that is gone needs no message.
    pub fn leave(&self, message: T) {
        let _ = self.sender.send(message);
    }

    pub fn wake(&self) {
        self.reader.unpark();
    }
}
