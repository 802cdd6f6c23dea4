//! Who gets which partition. Every member works this out alone, so a rule can never change once
//! released: a better one needs a new name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use penstock_core::TopicPartition;
use sha2::{Digest, Sha256};

use crate::registration::{RENDEZVOUS, Registration};

/// The partitions that fall to the member `own`. Each topic is shared out separately, so that a
/// change to one topic moves no partition of another.
pub fn share(
    own: &str,
    members: &BTreeMap<String, Registration>,
    topics: &BTreeMap<Arc<str>, i32>,
) -> BTreeSet<TopicPartition> {
    let all_know_it =
        members.values().all(|member| member.rules.iter().any(|rule| rule == RENDEZVOUS));
    let mut share = BTreeSet::new();
    for (topic, &count) in topics {
        let readers =
            members.iter().filter(|(_, member)| member.subscription.contains_key(&**topic));
        let readers: Vec<&str> = readers.map(|(id, _)| id.as_str()).collect();
        if readers.contains(&own) {
            let owners = if all_know_it {
                rendezvous(topic, count as usize, &readers)
            } else {
                ranges(count as usize, &readers)
            };
            let ours = (0..).zip(owners).filter(|&(_, owner)| owner == own);
            share.extend(
                ours.map(|(partition, _)| TopicPartition { topic: topic.clone(), partition }),
            );
        }
    }
    share
}

/// kafka-pixy's rule: contiguous ranges over the members in byte order, the longer ones first.
fn ranges<'a>(partitions: usize, members: &[&'a str]) -> Vec<&'a str> {
    let (each, extra) = (partitions / members.len(), partitions % members.len());
    let range = |(index, &member)| std::iter::repeat_n(member, each + usize::from(index < extra));
    members.iter().enumerate().flat_map(range).collect()
}

/// Rendezvous hashing with even shares. Pairs of a partition and a member are taken in the order of
/// their hash, highest first, as long as the partition is free and the member has room. When a
/// member joins, most partitions keep their owner.
fn rendezvous<'a>(topic: &str, partitions: usize, members: &[&'a str]) -> Vec<&'a str> {
    let mut pairs = Vec::with_capacity(partitions * members.len());
    for partition in 0..partitions {
        for (index, member) in members.iter().enumerate() {
            let digest = Sha256::digest(format!("{topic}/{partition}/{member}"));
            let score = u64::from_be_bytes(*digest.first_chunk().expect("32 bytes"));
            pairs.push((Reverse(score), partition, index));
        }
    }
    pairs.sort_unstable();
    let (each, mut extra) = (partitions / members.len(), partitions % members.len());
    let (mut owners, mut loads) = (vec![None; partitions], vec![0; members.len()]);
    for (_, partition, index) in pairs {
        let takes_extra = loads[index] == each && extra > 0;
        if owners[partition].is_none() && (loads[index] < each || takes_extra) {
            owners[partition] = Some(members[index]);
            loads[index] += 1;
            extra -= usize::from(takes_extra);
        }
    }
    owners.into_iter().map(|owner| owner.expect("the members have room for all")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_give_the_first_members_the_extra_partitions() {
        assert_eq!(ranges(7, &["a", "b", "c"]).concat(), "aaabbcc");
        assert_eq!(ranges(2, &["a", "b", "c"]).concat(), "ab");
    }

    #[test]
    fn the_first_rendezvous_rule_never_changes() {
        assert_eq!(rendezvous("orders", 10, &["a", "b", "c"]).concat(), "bbababccca");
    }

    #[test]
    fn a_fifth_member_moves_few_partitions_and_shares_stay_even() {
        const GROUPS: usize = 500;
        let mut rng = fastrand::Rng::with_seed(1);
        let mut moved = 0;
        for _ in 0..GROUPS {
            let ids: Vec<String> = (0..5).map(|_| format!("host-{:08x}", rng.u32(..))).collect();
            let [before, after] = [4, 5].map(|count| {
                let mut members: Vec<&str> = ids[..count].iter().map(String::as_str).collect();
                members.sort_unstable();
                let owners = rendezvous("orders", 64, &members);
                for member in members {
                    let share = owners.iter().filter(|&&owner| owner == member).count();
                    assert!((64 / count..=64usize.div_ceil(count)).contains(&share));
                }
                owners
            });
            moved += before.iter().zip(&after).filter(|(old, new)| old != new).count();
        }
        println!("{:.1} of 64 moved on average", moved as f64 / GROUPS as f64);
        assert!(moved <= 17 * GROUPS);
    }
}
