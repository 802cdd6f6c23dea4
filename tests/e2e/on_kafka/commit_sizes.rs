//! Commits that are larger than the broker takes.

use std::fs;
use std::path::Path;

use penstock_tests::scenario::in_partition;
use penstock_tests::*;

#[test]
fn work_resumes_on_partitions_whose_commits_together_pass_a_megabyte() {
    const PARTITIONS: i32 = 400;
    // Each blocked record takes a little over 4 bytes of metadata.
    const RECORDS: i32 = PARTITIONS * 640;
    let s = Scenario::new(Protocol::Classic);
    s.input(PARTITIONS);
    s.produce((0..RECORDS).map(|key| in_partition(key % PARTITIONS, record(key, "!a:reject"))));
    let host = |name| {
        let setup = s.host(name).property("session.timeout.ms", ());
        setup.set("commit_interval", "5s").set("env.AUDIT", "")
    };
    let mut a = host("a").start();
    a.await_number("blocked", RECORDS as u64);
    // Every partition changes at once, so that one commit is due for them all.
    s.produce((0..PARTITIONS).map(|partition| in_partition(partition, record("last", ""))));
    a.await_number("totals/acks", PARTITIONS as u64);
    a.stop();
    let commits = s.kafka.commits(&s.kafka.consumer(&s.group), &s.topic);
    let bytes: usize = commits.values().map(|(_, metadata)| metadata.len()).sum();
    assert!(bytes > 1 << 20, "only {bytes} bytes of metadata were committed");

    let fixed = version_of("probe", 1, s.dir.path());
    let b = host("b").set("handler", fixed.to_str()).start();
    b.await_number("totals/finished", RECORDS as u64);
    s.checker().await_commits();
    assert_eq!(b.number("totals/acks"), RECORDS as u64);
}

mod own_cluster {
    use super::*;

    #[test]
    fn metadata_grows_back_once_the_broker_allows_it() {
        const LIMIT: &str = "offset.metadata.max.bytes=600";
        let cluster = Cluster::private(&format!("--zookeepers 0 --set {LIMIT}"));
        let mut s = Scenario::on(cluster, Protocol::Classic);
        s.input(1);
        let alternate =
            |index| if index % 2 == 0 { record("stuck", "!a:reject") } else { record(index, "") };
        s.produce((0..8000).map(alternate));
        let a = s.host("a").property("session.timeout.ms", ()).start();
        a.await_number("totals/commit_errors", 1);
        assert!(s.await_commit(0, |commit| commit.unfinished.len() > 200).high_water < 8000);

        // A broker reads this setting only when it starts.
        s.cluster.command("stop kafka-1");
        let path = Path::new(s.cluster.get("CLUSTER_DIR")).join("kafka-1/server.properties");
        let settings = fs::read_to_string(&path).unwrap();
        assert!(settings.contains(LIMIT));
        fs::write(&path, settings.replace(LIMIT, "")).unwrap();
        s.cluster.command("start kafka-1");

        let full = s.await_commit(0, |commit| commit.high_water == 8000);
        assert_eq!(full.unfinished.len(), 4000);
        assert_eq!(s.checker().safe().unfinished.len(), 4000);
    }
}
