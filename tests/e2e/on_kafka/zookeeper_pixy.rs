//! Sharing a group with kafka-pixy.

use std::collections::BTreeSet;

use penstock_tests::zookeeper::Nodes;
use penstock_tests::*;
use serde_json::{Value, json};

use super::zookeeper::scenario;

/// A member that knows only the layout and the range rule, and none of Penstock's code.
struct StandIn<'a> {
    nodes: Nodes,
    group: &'a str,
    topic: &'a str,
    held: BTreeSet<i32>,
}

impl StandIn<'_> {
    const ID: &'static str = "b-pixy";
    const PARTITIONS: i32 = 7;

    fn register(&self) {
        let data = json!({"subscription": {self.topic: 1}, "pattern": "static", "timestamp": 1_539_716_839, "version": 1});
        assert!(self.nodes.create(
            &format!("{}/ids/{}", self.group, Self::ID),
            &data.to_string(),
            true
        ));
    }

    fn claim(&self, partition: i32) -> String {
        format!("{}/owners/{}/{partition}", self.group, self.topic)
    }

    fn rebalance(&mut self) {
        let mut members = self.nodes.children(&format!("{}/ids", self.group));
        members.retain(|id| {
            let Some((data, _)) = self.nodes.read(&format!("{}/ids/{id}", self.group)) else {
                return false;
            };
            let data: Value = serde_json::from_str(&data).unwrap();
            assert!(
                data["pattern"] == "static" && data["version"] == 1 && data["timestamp"].is_u64(),
                "{data}"
            );
            data["subscription"][self.topic] == 1
        });
        let (count, place) =
            (members.len() as i32, members.iter().position(|id| id == Self::ID).unwrap() as i32);
        let start =
            |place: i32| place * (Self::PARTITIONS / count) + place.min(Self::PARTITIONS % count);
        for partition in 0..Self::PARTITIONS {
            let wanted = (start(place)..start(place + 1)).contains(&partition);
            if !wanted && self.held.remove(&partition) {
                self.nodes.delete(&self.claim(partition));
            } else if wanted && self.nodes.create(&self.claim(partition), Self::ID, true) {
                self.held.insert(partition);
            }
        }
    }

    /// Plays along until it and the hosts hold these partitions, and none was ever held twice.
    fn settle(&mut self, own: &[i32], hosts: &[(&Host, &[i32])]) {
        wait_until("the shares to settle", || {
            self.rebalance();
            let owned: Vec<Vec<i32>> = hosts.iter().map(|(host, _)| host.owned()).collect();
            assert!(owned.iter().flatten().all(|partition| !self.held.contains(partition)));
            self.held.iter().eq(own)
                && owned.iter().zip(hosts).all(|(owned, (_, share))| owned == share)
        });
    }
}

#[test]
fn a_mixed_group_shares_by_ranges_and_each_partition_has_one_owner() {
    let (s, nodes, path) = scenario(StandIn::PARTITIONS);
    let mut pixy = StandIn { nodes, group: &path, topic: &s.topic, held: BTreeSet::new() };
    pixy.register();
    pixy.settle(&[0, 1, 2, 3, 4, 5, 6], &[]);
    let traffic = s.traffic(100, |_| "sleep=20".to_owned());

    let a = s.host("a").start();
    pixy.settle(&[4, 5, 6], &[(&a, &[0, 1, 2, 3])]);
    assert_eq!(pixy.nodes.read(&pixy.claim(0)).unwrap().0, "a");
    let c = s.host("c").start();
    pixy.settle(&[3, 4], &[(&a, &[0, 1, 2]), (&c, &[5, 6])]);

    drop((pixy, traffic));
    s.checker().exactly_once();
}

#[test]
fn pixys_sparse_acks_are_honoured_only_on_request() {
    for (opted_in, expected) in [(true, vec![1, 5, 6, 9, 13]), (false, Vec::from_iter(1..14))] {
        let (s, ..) = scenario(1);
        s.fill(14, 1, "");
        s.kafka.commit(&s.group, &s.topic, 0, 1, "BDCCBD");
        let _a = s.host("a").set("pixy_acks", opted_in).start();
        s.checker().await_commits();
        assert_eq!(
            s.checker().inspect().audits.iter().map(|call| call.offset).collect::<Vec<_>>(),
            expected
        );
    }
}
