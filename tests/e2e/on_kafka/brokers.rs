//! Brokers that restart, join and fall silent.

use std::time::Instant;

use penstock_tests::*;
use serde_json::json;

each_protocol!(with_no_broker_the_host_says_why_and_then_recovers);

fn with_no_broker_the_host_says_why_and_then_recovers(protocol: Protocol) {
    let s = Scenario::new(protocol);
    s.input(6);
    let relays = Relays::to_kafka(&s.cluster);
    relays.set(Link::Closed);
    let a = s.host("a").top("kafka.brokers", relays.addresses.as_str()).start();
    // First from the start, then in mid-run and for longer than the session.
    for outage_ms in [0, 2 * SESSION_MS] {
        relays.set(Link::Closed);
        let (lines, connections) = (a.log().lines().count(), relays.connections_made());
        s.fill(60, 60, "");
        let (began, cpu) = (Instant::now(), process::cpu_time(a.pid()));
        sleep_ms(outage_ms);
        // A thread that spun would take all it could get. The start is left out, as it compiles.
        let share = (process::cpu_time(a.pid()) - cpu).div_duration_f64(began.elapsed());
        assert!(outage_ms == 0 || share < 0.2, "{share} of a core");
        let error = wait_for("the cause", || a.status()["error"].as_str().map(str::to_owned));
        assert!(error.contains(&relays.addresses), "{error}");
        assert_eq!((a.get("/readyz", None).0, a.get("/healthz", None).0), (503, 200));
        // A host that spun would have tried and logged thousands of times.
        let (lines, connections) =
            (a.log().lines().count() - lines, relays.connections_made() - connections);
        assert!(lines < 60 && connections < 600, "{lines} lines, {connections} connections");
        relays.set(Link::Open);
        s.checker().complete();
        a.await_ready();
    }
}

#[test]
fn a_refused_connection_is_named_with_its_address() {
    let s = Scenario::new(Protocol::Classic);
    // Bound and not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let a = s.host("a").top("kafka.brokers", address.as_str()).start();
    let message = a.await_log("no broker of")["message"].to_string();
    assert!(message.contains(&address) && message.contains("Connection refused"), "{message}");
}

mod own_cluster {
    use super::*;

    each_protocol!(
        the_last_acks_are_committed_after_a_broker_restart,
        work_goes_on_as_brokers_join_and_leaders_and_the_coordinator_move
    );

    fn the_last_acks_are_committed_after_a_broker_restart(protocol: Protocol) {
        let options = format!("--set broker.session.timeout.ms=4000 {}", protocol.servers());
        let mut s = Scenario::on(Cluster::private(&options), protocol);
        s.input(6);
        let a = s.host("a").ready();
        s.fill(120, 6, "sleep=500");
        a.await_number("totals/acks", 6);
        s.cluster.command("stop kafka-1 --kill");
        assert!(a.number("totals/finished") < 120);
        s.cluster.command("start kafka-1");
        s.checker().complete();
    }

    fn reassign(s: &Scenario, topic: &str, broker: i32) {
        let moves = (0..s.kafka.leaders(topic).len())
            .map(|partition| json!({"topic": topic, "partition": partition, "replicas": [broker]}));
        let plan = s.dir.path().join("plan.json");
        std::fs::write(
            &plan,
            json!({"version": 1, "partitions": moves.collect::<Vec<_>>()}).to_string(),
        )
        .unwrap();
        s.kafka.tool(
            "reassign.ReassignPartitionsCommand",
            &format!("--execute --reassignment-json-file {}", plan.display()),
        );
        wait_until("the leaders to move", || {
            s.kafka.leaders(topic).iter().all(|&leader| leader == broker)
        });
    }

    fn work_goes_on_as_brokers_join_and_leaders_and_the_coordinator_move(protocol: Protocol) {
        let mut s = Scenario::on(Cluster::private(protocol.servers()), protocol);
        s.input(6);
        let a = s.host("a").ready();
        let traffic = s.traffic(50, |_| "sleep=5".to_owned());
        s.cluster.command("add-broker");
        reassign(&s, "__consumer_offsets", 2);
        s.assert_flowing(0..6);
        let described = s.kafka.tool(
            "consumer.group.ConsumerGroupCommand",
            &format!("--describe --state --group {}", s.group),
        );
        assert!(described.contains("(2)"), "{described}");
        wait_until("`groups` to agree", || s.host("a").described_share() == 6);

        reassign(&s, &s.topic, 2);
        s.assert_flowing(0..6);
        reassign(&s, &s.topic, 1);
        reassign(&s, "__consumer_offsets", 1);
        s.cluster.command("stop kafka-2");
        drop(traffic);
        s.assert_flowing(0..6);
        s.checker().complete();
        a.await_ready();
    }
}
