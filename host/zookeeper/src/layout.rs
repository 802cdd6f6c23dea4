//! Where a group's nodes are, and how the last member removes them.

use penstock_core::TopicPartition;

use crate::client::Client;
use crate::{Ensemble, Error};

/// The paths of one group's nodes.
pub struct Layout {
    pub group: String,
    /// The parent of the members' registrations.
    pub ids: String,
    /// The parent of the claims, which lie at `<topic>/<partition>` below it.
    pub owners: String,
}

pub fn groups_path(ensemble: &Ensemble) -> String {
    format!("{}/consumers", ensemble.chroot)
}

impl Layout {
    pub fn new(ensemble: &Ensemble, group: &str) -> Self {
        let group = format!("{}/{group}", groups_path(ensemble));
        Self { ids: format!("{group}/ids"), owners: format!("{group}/owners"), group }
    }

    pub fn member(&self, id: &str) -> String {
        format!("{}/{id}", self.ids)
    }

    pub fn topic(&self, topic: &str) -> String {
        format!("{}/{topic}", self.owners)
    }

    /// The path of the ephemeral node by which a member holds this partition.
    pub fn claim(&self, at: &TopicPartition) -> String {
        format!("{}/{}", self.topic(&at.topic), at.partition)
    }

    /// Whether the group has a member, or a claim that a leaving member still holds.
    pub fn is_live(&self, client: &Client) -> Result<bool, Error> {
        let mut live = !client.children(&self.ids)?.is_empty();
        for topic in client.children(&self.owners)? {
            live = live || !client.children(&self.topic(&topic))?.is_empty();
        }
        Ok(live)
    }

    /// Deletes the group's nodes one by one if it has no member, and says whether all were deleted.
    ///
    /// This needs no lock, because ZooKeeper refuses to delete a node that has children. A child
    /// means that someone has joined, or that another tool keeps something there.
    pub fn clean_up(&self, client: &Client) -> Result<bool, Error> {
        if !client.children(&self.ids)?.is_empty() {
            return Ok(false);
        }
        let topics = client.children(&self.owners)?.into_iter().map(|topic| self.topic(&topic));
        let mut paths = topics.chain([&self.owners, &self.ids, &self.group].map(String::clone));
        match paths.try_for_each(|path| client.delete(&path)) {
            Err(Error::NotEmpty) => Ok(false),
            result => result.map(|()| true),
        }
    }
}
