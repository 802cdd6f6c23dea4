use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use crate::Error;

/// librdkafka's mock broker on a loopback port, for trying handlers out.
pub struct EmbeddedBroker(MockCluster<'static, DefaultProducerContext>);

impl EmbeddedBroker {
    /// A partition that exceeds this size, or 100,000 batches, silently drops its oldest records.
    pub const PARTITION_BYTES: usize = 5 << 20;

    pub fn start() -> Result<Self, Error> {
        Ok(Self(MockCluster::new(1)?))
    }

    pub fn address(&self) -> String {
        self.0.bootstrap_servers()
    }

    pub fn create_topic(&self, name: &str, partitions: i32) -> Result<(), Error> {
        Ok(self.0.create_topic(name, partitions, 1)?)
    }
}
