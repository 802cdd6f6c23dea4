//! What older brokers cannot do is refused, with the version that can.

use penstock_tests::*;

#[test]
fn the_consumer_protocol_on_kafka_3_names_the_version_that_it_needs() {
    let s = Scenario::on(Cluster::of_version("3.9.2", "--zookeepers 0"), Protocol::Consumer);
    s.input(1);
    let setup = s.host("a");
    let said = setup.command("check --connect").fails();
    assert!(said.contains("needs Kafka 4.0"), "{said}");
    let mut a = setup.start();
    assert_eq!(a.exit().code(), Some(1));
    a.await_log("needs Kafka 4.0");
    setup.set("group_protocol", "classic").command("check --connect").succeeds();
}

#[test]
fn prune_on_kafka_2_4_names_the_version_that_it_needs() {
    let s = Scenario::on(Cluster::of_version("2.4.1", "--zookeepers 1"), Protocol::Classic);
    s.input(1);
    s.fill(5, 5, "");
    let setup = s.host("a").set("broadcast", true).set("start_from", "earliest");
    let a = setup.ready();
    a.await_number("totals/acks", 5);
    let said = setup.command("groups prune").fails();
    assert!(said.contains("needs Kafka 2.6"), "{said}");
}
