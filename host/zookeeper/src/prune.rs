//! Looking at groups from outside, and removing what crashed members left.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use penstock_core::TopicPartition;

use crate::client::Client;
use crate::layout::{Layout, groups_path};
use crate::{Ensemble, Error};

/// A session that joins no group, for operators' commands.
pub struct Inspector {
    ensemble: Ensemble,
    client: Client,
}

impl Inspector {
    pub fn connect(ensemble: &Ensemble) -> Result<Self, Error> {
        Ok(Self {
            ensemble: ensemble.clone(),
            client: Client::connect(ensemble, Default::default())?,
        })
    }

    pub fn granted_timeout(&self) -> Duration {
        self.client.granted
    }

    /// Waits for one session timeout, which is as long as a host that lost its session may need to
    /// come back with a new one.
    pub fn wait_for_one_session(&self) -> Result<(), Error> {
        let deadline = Instant::now() + self.client.granted;
        while Instant::now() < deadline {
            self.client.wait(deadline)?;
        }
        Ok(())
    }

    pub fn groups(&self) -> Result<Vec<String>, Error> {
        self.client.children(&groups_path(&self.ensemble))
    }

    pub fn is_live(&self, group: &str) -> Result<bool, Error> {
        Layout::new(&self.ensemble, group).is_live(&self.client)
    }

    /// Each member with its claims. A member that has deregistered is listed if it still holds
    /// some.
    pub fn members(&self, group: &str) -> Result<BTreeMap<String, Vec<TopicPartition>>, Error> {
        let layout = Layout::new(&self.ensemble, group);
        let mut members: BTreeMap<_, Vec<_>> =
            self.client.children(&layout.ids)?.into_iter().map(|id| (id, Vec::new())).collect();
        for topic in self.client.children(&layout.owners)? {
            let numbers = self
                .client
                .children(&layout.topic(&topic))?
                .into_iter()
                .filter_map(|name| name.parse().ok());
            let claims: Vec<_> = numbers
                .map(|partition| TopicPartition { topic: topic.as_str().into(), partition })
                .collect();
            let nodes =
                self.client.read(&claims.iter().map(|at| layout.claim(at)).collect::<Vec<_>>())?;
            for (at, node) in claims.into_iter().zip(nodes) {
                if let Some(node) = node {
                    members
                        .entry(String::from_utf8_lossy(&node.data).into_owned())
                        .or_default()
                        .push(at);
                }
            }
        }
        Ok(members)
    }

    /// Removes the group's nodes as its last member would have, and says whether all were deleted.
    pub fn clean_up(&self, group: &str) -> Result<bool, Error> {
        Layout::new(&self.ensemble, group).clean_up(&self.client)
    }
}
