//! Takes the core's writes and fences to the database, on the workers' threads.

use std::sync::{Arc, mpsc};
use std::thread;

use penstock_core::{Fenced, Question, Topic, Write, WriteId, WriteResult};
use penstock_postgres::Database;
use penstock_sandbox::Telemetry;
use tokio::runtime::Handle;
use tracing::Instrument;

pub enum Answer {
    Written(WriteId, WriteResult),
    Fenced(Question, Result<Fenced, String>),
}

/// Each answer wakes the thread that made this.
pub struct DatabaseClient {
    database: Arc<Database>,
    runtime: Handle,
    sender: mpsc::Sender<Answer>,
    answers: mpsc::Receiver<Answer>,
}

impl DatabaseClient {
    pub fn new(database: Arc<Database>, runtime: &Handle) -> Self {
        let (sender, answers) = mpsc::channel();
        Self { database, runtime: runtime.clone(), sender, answers }
    }

    pub fn write(&self, write: Arc<Write>, telemetry: Arc<Telemetry>) {
        let (database, id) = (self.database.clone(), write.id);
        let lost =
            Answer::Written(id, WriteResult::Unknown("the host's worker panicked".to_owned()));
        self.start(lost, async move {
            let spans = telemetry.open_write_spans(&write);
            let result = database.write(&write).await;
            spans.close(&result, &telemetry);
            Answer::Written(id, result)
        });
    }

    pub fn raise_fence(&self, question: Question, topic: Arc<Topic>) {
        let (database, partition) = (self.database.clone(), question.partition.partition);
        let lost = Answer::Fenced(question.clone(), Err("the host's worker panicked".to_owned()));
        self.start(lost, async move {
            Answer::Fenced(question, database.raise_fence(&topic, partition).await)
        });
    }

    pub fn poll(&self) -> Option<Answer> {
        self.answers.try_recv().ok()
    }

    /// The core needs an answer whatever happens, so after a panic it gets `lost`.
    fn start(&self, lost: Answer, work: impl Future<Output = Answer> + Send + 'static) {
        let (sender, caller, work) =
            (self.sender.clone(), thread::current(), self.runtime.spawn(work.in_current_span()));
        self.runtime.spawn(async move {
            let _ = sender.send(work.await.unwrap_or(lost));
            caller.unpark();
        });
    }
}
