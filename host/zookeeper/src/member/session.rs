//! One session's part in the group: register, work out the member's share of the partitions, claim
//! them, and keep the lease.
//!
//! Every pass compares the nodes as they are with what they should be. Watches only say when and
//! where to look, and everything is read again now and then in case a watch was missed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use penstock_core::{Change, TopicPartition};

use super::Member;
use crate::client::{Client, SessionId};
use crate::registration::{self, Registration};
use crate::{Error, assignment};

/// The lease lasts half a session timeout, so this many renewals in each timeout leave room for two
/// of them to be slow.
const RENEWALS_PER_SESSION: u32 = 6;

type Topics = BTreeMap<Arc<str>, i32>;

/// The state of our claim to a partition.
#[derive(Clone, Copy, PartialEq)]
enum Claim {
    /// Another session holds the claim, and a watch will tell when it lets go.
    Awaited,
    Held,
    /// The partition has been revoked. We keep the claim until the event loop releases it.
    Draining,
}

pub struct Session<'a> {
    member: &'a Member,
    client: &'a Client,
    /// Known once this session has made a node.
    id: Option<SessionId>,
    /// The topics in our registration, while there is one.
    registered: Option<Topics>,
    members: BTreeMap<String, Registration>,
    /// The partitions that the assignment rule gives to this member.
    share: BTreeSet<TopicPartition>,
    claims: BTreeMap<TopicPartition, Claim>,
    next_renewal: Instant,
}

impl<'a> Session<'a> {
    pub fn new(member: &'a Member, client: &'a Client) -> Self {
        Self {
            member,
            client,
            id: None,
            registered: None,
            members: BTreeMap::new(),
            share: BTreeSet::new(),
            claims: BTreeMap::new(),
            next_renewal: Instant::now(),
        }
    }

    /// Returns once the member has left, or the session is broken.
    pub fn run(&mut self) -> Result<(), Error> {
        let mut changed = BTreeSet::new();
        let mut next_full_read = Instant::now();
        while !self.member.is_leaving() {
            let full_read = Instant::now() >= next_full_read;
            if full_read {
                next_full_read = Instant::now() + self.client.granted;
            }
            self.reconcile(
                |path| full_read || changed.contains(path),
                full_read || self.any_member_in(&changed),
            )?;
            changed = self.client.wait(self.next_renewal)?;
        }
        self.leave()
    }

    /// The partitions that the event loop has been given and has not released.
    pub fn into_claims(self) -> BTreeSet<TopicPartition> {
        self.claimed().cloned().collect()
    }

    fn reconcile(
        &mut self,
        changed: impl Fn(&str) -> bool,
        members_changed: bool,
    ) -> Result<(), Error> {
        self.keep_lease()?;
        self.delete_released()?;
        self.verify_claims(&changed)?;
        let topics = self.member.shared.topics.lock().clone().unwrap_or_default();
        if members_changed || self.registered.as_ref() != Some(&topics) {
            self.register(topics)?;
            self.read_members()?;
        }
        self.revoke_surplus();
        self.claim_missing(&changed)?;
        let whole = self.claims.len() == self.share.len()
            && self.claims.values().all(|&claim| claim == Claim::Held);
        self.member.shared.joined.store(whole && self.registered.is_some(), SeqCst);
        Ok(())
    }

    fn any_member_in(&self, changed: &BTreeSet<String>) -> bool {
        changed.iter().any(|path| path.starts_with(&self.member.layout.ids))
    }

    /// Renews the lease when that is due. The lease is dated from before the request went out, so a
    /// late answer cannot stretch it.
    fn keep_lease(&mut self) -> Result<(), Error> {
        let (sent, leased_from) = (Instant::now(), penstock_clock::now());
        if sent >= self.next_renewal {
            self.next_renewal = sent + self.client.granted / RENEWALS_PER_SESSION;
            self.client.confirm_session(&self.member.layout.member(&self.member.id))?;
            self.member.tell(Change::Lease(leased_from + self.client.granted / 2));
        }
        Ok(())
    }

    fn register(&mut self, topics: Topics) -> Result<(), Error> {
        let path = self.member.layout.member(&self.member.id);
        let data = registration::encode(topics.keys().map(|topic| &**topic));
        let before = self.registered.take();
        match self.client.read_one(&path)? {
            Some(node) if Some(node.owner) != self.id => {
                let id = &self.member.id;
                self.member.report_trouble(&format!("another session is registered as {id}; waiting for it to end. Two running hosts need different ids"));
                return Ok(());
            }
            // Update the node in place, so that peers never see this member missing.
            Some(_) if !before.as_ref().is_some_and(|before| before.keys().eq(topics.keys())) => {
                self.client.set(&path, &data)?
            }
            Some(_) => {}
            None => match self.client.create_ephemeral(&path, &data) {
                Err(Error::Exists) => return Ok(()),
                created => self.id = Some(created?),
            },
        }
        *self.member.shared.trouble.lock() = None;
        self.registered = Some(topics);
        Ok(())
    }

    fn read_members(&mut self) -> Result<(), Error> {
        let ids = self.client.children(&self.member.layout.ids)?;
        let paths: Vec<String> = ids.iter().map(|id| self.member.layout.member(id)).collect();
        self.members.clear();
        for (id, node) in ids.into_iter().zip(self.client.read(&paths)?) {
            match node.map(|node| registration::decode(&node.data)) {
                Some(Ok(registration)) => _ = self.members.insert(id, registration),
                Some(Err(error)) => self.member.warn(
                    "registration",
                    &format!("skipping the member {id}, whose registration is unreadable: {error}"),
                ),
                None => {}
            }
        }
        // If our node was deleted or overwritten since `register` read it, the next pass has to
        // write it again.
        let ours = self
            .members
            .get(&self.member.id)
            .map(|ours| ours.subscription.keys().map(String::as_str));
        if let Some(topics) = &self.registered
            && !ours.is_some_and(|ours| ours.eq(topics.keys().map(|topic| &**topic)))
        {
            self.registered = None;
            return Ok(());
        }
        let share = self
            .registered
            .as_ref()
            .map(|topics| assignment::share(&self.member.id, &self.members, topics));
        self.share = share.unwrap_or_default();
        Ok(())
    }

    fn revoke_surplus(&mut self) {
        self.claims
            .retain(|partition, claim| *claim != Claim::Awaited || self.share.contains(partition));
        let mut revoked = Vec::new();
        for (partition, claim) in &mut self.claims {
            if *claim == Claim::Held && !self.share.contains(partition) {
                *claim = Claim::Draining;
                revoked.push(partition.clone());
            }
        }
        if !revoked.is_empty() {
            self.member.tell(Change::Revoked(revoked));
        }
    }

    fn claim_missing(&mut self, changed: impl Fn(&str) -> bool) -> Result<(), Error> {
        let layout = &self.member.layout;
        let open = self.share.iter().filter(|&partition| match self.claims.get(partition) {
            None => true,
            Some(claim) => *claim == Claim::Awaited && changed(&layout.claim(partition)),
        });
        for partition in open.cloned().collect::<Vec<_>>() {
            self.keep_lease()?;
            let path = layout.claim(&partition);
            // The read sets the watch, on our own claim or on the one that we wait for.
            let node = loop {
                match self.client.create_ephemeral(&path, self.member.id.as_bytes()) {
                    Ok(_) | Err(Error::Exists) => {}
                    Err(error) => return Err(error),
                }
                if let Some(node) = self.client.read_one(&path)? {
                    break node;
                }
            };
            // Compare sessions and not the member id in the node, which an earlier session of ours
            // would have written too.
            let held = Some(node.owner) == self.id;
            let before = self
                .claims
                .insert(partition.clone(), if held { Claim::Held } else { Claim::Awaited });
            if held {
                self.member.tell(Change::Assigned(vec![partition]));
            } else if before.is_some() {
                let holder = String::from_utf8_lossy(&node.data);
                self.member
                    .warn("claim", &format!("still waiting for {holder:?} to release {path}"));
            }
        }
        Ok(())
    }

    /// Finds the claims of ours that someone else has deleted, and reports their partitions as
    /// lost.
    fn verify_claims(&mut self, changed: impl Fn(&str) -> bool) -> Result<(), Error> {
        let claimed = self
            .claimed()
            .map(|partition| (partition.clone(), self.member.layout.claim(partition)));
        let (partitions, paths): (Vec<_>, Vec<_>) =
            claimed.filter(|(_, path)| changed(path)).unzip();
        let owners = self.client.read(&paths)?.into_iter().map(|node| node.map(|node| node.owner));
        let lost: BTreeSet<TopicPartition> = partitions
            .into_iter()
            .zip(owners)
            .filter(|(_, owner)| *owner != self.id)
            .map(|(at, _)| at)
            .collect();
        if !lost.is_empty() {
            self.claims.retain(|partition, _| !lost.contains(partition));
            self.member.report_lost(lost);
        }
        Ok(())
    }

    fn delete_released(&mut self) -> Result<(), Error> {
        let released = std::mem::take(&mut *self.member.shared.released.lock());
        let drained =
            |partition: &TopicPartition| self.claims.get(partition) == Some(&Claim::Draining);
        let released: Vec<TopicPartition> = released.into_iter().filter(drained).collect();
        self.delete_claims(&released)?;
        let unread = |topic: &&str| {
            self.registered.as_ref().is_some_and(|topics| !topics.contains_key(*topic))
        };
        for topic in released.iter().map(|at| &*at.topic).filter(unread).collect::<BTreeSet<_>>() {
            match self.client.delete(&self.member.layout.topic(topic)) {
                Err(Error::NotEmpty) => {}
                result => result?,
            }
        }
        Ok(())
    }

    fn delete_claims(&mut self, partitions: &[TopicPartition]) -> Result<(), Error> {
        self.claims.retain(|partition, _| !partitions.contains(partition));
        for partition in partitions {
            self.keep_lease()?;
            self.delete_if_ours(&self.member.layout.claim(partition))?;
        }
        Ok(())
    }

    fn delete_if_ours(&self, path: &str) -> Result<(), Error> {
        match self.client.read_one(path)? {
            Some(node) if Some(node.owner) == self.id => self.client.delete(path),
            _ => Ok(()),
        }
    }

    /// Deregisters and deletes our claims. Removing the group's nodes comes last, since any claim
    /// of ours would prevent it.
    fn leave(&mut self) -> Result<(), Error> {
        self.delete_if_ours(&self.member.layout.member(&self.member.id))?;
        self.delete_claims(&self.claimed().cloned().collect::<Vec<_>>())?;
        self.member.layout.clean_up(self.client).map(drop)
    }

    fn claimed(&self) -> impl Iterator<Item = &TopicPartition> {
        self.claims
            .iter()
            .filter(|(_, claim)| **claim != Claim::Awaited)
            .map(|(partition, _)| partition)
    }
}
