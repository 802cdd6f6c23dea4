//! The process stays within twice `buffer_memory` and its instances, whatever presses on it.

use penstock_tests::scenario::in_partition;
use penstock_tests::traffic::{large_responses, packed_backlog};
use penstock_tests::*;
use rustix::process::{Pid, Resource, Rlimit, prlimit};

const BUFFER_MIB: u64 = 32;
/// The process itself and its compiled code, which are in neither budget.
const OWN_MIB: u64 = 100;

fn small_host(s: &Scenario, guest_mib: u64) -> HostSetup {
    (s.host("a").top("host.buffer_memory", format!("{BUFFER_MIB}MiB")))
        .top("host.guest_memory", format!("{guest_mib}MiB"))
        .set("concurrency", 64)
        .set("max_attempts", 0)
}

#[track_caller]
fn assert_within_budget(host: &Host, guest_mib: u64) {
    let (peak, bound) = (host.usage("VmHWM:") >> 10, OWN_MIB + 2 * BUFFER_MIB + guest_mib);
    assert!(peak <= bound, "{peak} MiB against {bound}");
}

#[test]
fn large_outputs_that_cannot_be_written_stay_within_budget() {
    let s = Scenario::new(Protocol::Classic);
    s.input(4);
    let out = s.create("out", 1, &[]);
    s.produce((0..64).map(|key| in_partition(key % 4, record(key, ""))));
    let relays = Relays::to_kafka(&s.cluster);
    relays.set(Link::NoProduce);
    let a = (small_host(&s, 128).top("kafka.brokers", relays.addresses.as_str()))
        .set("outputs", [out.as_str(), s.audit.as_str()])
        .script(&format!("sleep=500{}", format!(";output={out},1000000").repeat(4)))
        .ready();
    wait_until("the calls to stop for want of room", || {
        assert_within_budget(&a, 128);
        a.number("buffer_bytes") > 4_000_000 && a.number("calls_in_flight") == 0
    });
    assert_within_budget(&a, 128);

    relays.set(Link::Open);
    assert_eq!(s.checker().exactly_once().records, 64);
    assert_eq!(s.kafka.log_end(&out, 0), 4 * 64);
    assert_within_budget(&a, 128);
}

#[test]
fn a_backlog_that_zstd_packs_very_well_stays_within_budget() {
    let s = Scenario::new(Protocol::Classic);
    // Deep partitions, since a host fetches only a few at a time.
    s.input(2);
    packed_backlog(&s, 4000);
    let a = small_host(&s, 64).set("concurrency", 16).script("sleep=20").ready();
    wait_until("every ack", || {
        assert_within_budget(&a, 64);
        a.number("totals/acks") >= 4000
    });
    assert_eq!(s.checker().exactly_once().records, 4000);
}

#[test]
fn open_http_requests_count_against_guest_memory() {
    let (s, server) = (Scenario::new(Protocol::Classic), large_responses());
    s.input(1);
    s.fill(64, 64, "open=100;sleep=2500");
    let setup = small_host(&s, 128).set("allow_http", &*server.url).set("env.SINK", &*server.url);
    let a = setup.ready();
    wait_until("every ack", || {
        assert_within_budget(&a, 128);
        a.number("totals/acks") >= 64
    });
    s.checker().exactly_once();
    assert_within_budget(&a, 128);
    assert!(server.connections() >= 1000, "only {} connections", server.connections());
}

#[test]
fn http_leaves_half_of_the_descriptors_to_kafka() {
    const LIMIT: usize = 512;
    let (s, server) = (Scenario::new(Protocol::Classic), large_responses());
    s.input(1);
    let a = s.host("a").set("allow_http", &*server.url).set("env.SINK", &*server.url).ready();
    s.assert_flowing([0]);
    // The host reads its limit at the first request.
    let limit = Rlimit { current: Some(LIMIT as u64), maximum: Some(LIMIT as u64) };
    let pid = Pid::from_raw(a.pid() as i32).unwrap();
    prlimit(Some(pid), Resource::Nofile, limit).unwrap();
    let idle = a.descriptors();

    s.fill(10, 10, "open=100;sleep=3000");
    wait_until("every ack", || {
        let open = a.descriptors();
        assert!(open <= idle + LIMIT / 2, "{open} descriptors, and {idle} when idle");
        a.number("totals/acks") >= 11
    });
    s.checker().exactly_once();
    assert!(server.connections() >= LIMIT / 4, "only {} connections", server.connections());
}
