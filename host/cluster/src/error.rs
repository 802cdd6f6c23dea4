use penstock_api::Refusal;
use penstock_core::{ProduceError, TopicPartition};

const CHECK: &str = "see what `penstock check --connect` says";

#[derive(Debug, thiserror::Error)]
#[error("{}", self.refusal())]
pub enum Error {
    Kafka(penstock_kafka::Error),
    ZooKeeper(penstock_zookeeper::Error),
    NoSuchTopic(String),
    UnreadableTopic(String, penstock_kafka::Error),
    UnwritableTopic(String, ProduceError),
    SilentLeader(TopicPartition),
    /// The cluster answers, and the request does not fit what it says.
    Refused(Refusal),
}

impl Error {
    /// What the operator is told.
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Kafka(error) => Refusal::unavailable(format!("Kafka: {error}"), CHECK),
            Self::ZooKeeper(error) => Refusal::unavailable(format!("ZooKeeper: {error}"), CHECK),
            Self::NoSuchTopic(topic) => Refusal::not_found(
                format!("the topic {topic} does not exist"),
                "create it, or correct its name",
            ),
            Self::UnreadableTopic(topic, error) => Refusal::not_found(
                format!("the topic {topic} cannot be read: {error}"),
                "check its access rights",
            ),
            Self::UnwritableTopic(topic, error) => {
                let reason = match error {
                    ProduceError::Refused(reason) | ProduceError::Failed(reason) => reason,
                    ProduceError::HandedBack | ProduceError::MustGoAlone => "it was not sent",
                };
                let problem = format!("cannot produce to {topic}: {reason}");
                Refusal::unavailable(problem, "mend that, and redrive again")
            }
            Self::SilentLeader(at) => {
                Refusal::unavailable(format!("the leader of {at} does not answer"), "try again")
            }
            Self::Refused(refusal) => refusal.clone(),
        }
    }
}

impl From<penstock_kafka::Error> for Error {
    fn from(error: penstock_kafka::Error) -> Self {
        Self::Kafka(error)
    }
}

impl From<penstock_zookeeper::Error> for Error {
    fn from(error: penstock_zookeeper::Error) -> Self {
        Self::ZooKeeper(error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        error.refusal()
    }
}
