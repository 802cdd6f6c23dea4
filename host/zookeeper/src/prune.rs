//! Looking at groups from outside, and removing what crashed members left.

use std::time::{Duration, Instant};

use crate::client::Client;
use crate::layout::{Layout, groups_path};
use crate::{Ensemble, Error};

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

    /// Takes as long as a host that lost its session may need to be back with a new one.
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

    /// Does what the group's last member would have done, and says whether all its nodes went.
    pub fn clean_up(&self, group: &str) -> Result<bool, Error> {
        Layout::new(&self.ensemble, group).clean_up(&self.client)
    }
}
