//! One key, partition or processor in trouble leaves the others alone, and memory within budget.

use penstock_tests::scenario::in_partition;
use penstock_tests::*;

const BUFFER_BYTES: u64 = 8 << 20;

#[test]
fn a_slow_hot_key_does_not_hold_up_a_trickle() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.produce((0..100_000).map(|_| in_partition(0, record("hot", "!sleep=1000"))));
    s.produce((0..100).map(|key| in_partition(1, record(key, "!hang"))));
    let a = s.host("a").set("concurrency", 32).start();
    a.await_number("calls_in_flight", 30);
    s.assert_flowing(2..6);
    // The hot key has a day's work left, and still gets its turns.
    let base = s.await_commit(0, |_| true).base;
    s.await_commit(0, |commit| commit.base > base);
    s.checker().safe();
}

#[test]
fn records_that_always_fail_stall_at_most_their_partition() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    s.produce(
        (0..5000).map(|index| {
            in_partition(0, record(index, if index % 100 == 7 { "!fail" } else { "" }))
        }),
    );
    let a = s.host("a").set("max_attempts", 0).start();
    s.await_commit(0, |commit| commit.high_water == 5000 && commit.unfinished.len() == 50);
    s.assert_flowing(1..6);
    a.await_number("partitions/0/oldest/age_ms", 1000);
    let oldest = a.await_oldest(0, "backoff");
    assert_eq!((&oldest["offset"], &oldest["error"]), (&7.into(), &"still broken".into()));
    assert_eq!(s.checker().safe().unfinished.len(), 50);
}

#[test]
fn a_huge_backlog_behind_a_blocked_handler_stays_within_budget() {
    let s = Scenario::new(Protocol::Classic);
    s.input(200);
    let small = |name| {
        s.host(name)
            .top("host.buffer_memory", "8MiB")
            .set("concurrency", 16)
            .set("drain_timeout", "10ms")
    };
    let mut b = small("b").script("hang").ready();
    // Calls time out, so that the freed handler gets to replace them.
    let setup = small("a").set("ack_timeout", "8s").set("max_attempts", 0);
    let a = setup.clone().script("hang").start();
    a.await_share(100);
    s.produce((0..20_000).map(|index| record(index, vec![b'x'; 4200])));

    let within_budget = || {
        let held = a.number("buffer_bytes");
        assert!(held <= BUFFER_BYTES, "{held}");
        held
    };
    wait_until("a full buffer", || within_budget() > BUFFER_BYTES / 3);
    b.stop();
    a.await_share(200);
    wait_until("the new partitions' records", || {
        within_budget();
        a.partitions().iter().filter(|at| at["unfinished"] != 0).count() > 100
    });
    assert_eq!(a.number("totals/acks"), 0);
    a.reload(&setup);
    wait_until("every ack", || within_budget() == 0 && a.number("totals/acks") == 20_000);
    s.checker().exactly_once();
    assert_eq!(a.number("totals/releases/lost"), 0);
    // Only a host that buffered the 84 MB backlog somewhere unaccounted would get near this.
    assert!(a.usage("VmHWM:") < 140 << 10, "{} KiB", a.usage("VmHWM:"));
}

#[test]
fn outputs_larger_than_a_full_buffer_of_input_keep_flowing() {
    let s = Scenario::new(Protocol::Classic);
    s.input(6);
    let out = s.create("out", 2, &[]);
    s.produce((0..4000).map(|index| record(index % 300, vec![b'x'; 4000])));
    let setup =
        s.host("a").top("host.buffer_memory", "8MiB").set("outputs", [out.as_str(), &s.audit]);
    let a = setup.script(&format!("output={out},12000")).start();
    s.checker().exactly_once();
    assert_eq!((a.number("totals/outputs"), a.number("totals/retries")), (8000, 0));
}

#[test]
fn a_spinning_processor_and_a_failed_one_leave_the_third_running() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(2000, 100, "");
    let (spinner, broken) = (s.name("spinner"), s.name("broken"));
    s.kafka.commit(&broken, &s.topic, 0, 99_999, "");
    let a = (s.host("a").set("concurrency", 64).copy_processor("spinner").copy_processor("broken"))
        .top("processors.spinner.group", spinner)
        .top("processors.spinner.env.SCRIPT", "spin")
        .top("processors.broken.group", broken)
        .top("processors.broken.on_offset_out_of_range", "stop")
        .start();
    wait_until("the spinner to be busy", || a.status_of("spinner")["calls_in_flight"] == 64);
    wait_until("the failure", || a.status_of("broken")["state"] == "failed");
    s.fill(2000, 100, "");
    s.checker().exactly_once();
    assert_eq!(
        a.get("/readyz", None),
        (503, "broken: failed, with an error in the log\n".to_owned())
    );
}

mod soak {
    use super::*;

    each_protocol!(churn_leaves_nothing_behind);

    fn churn_leaves_nothing_behind(protocol: Protocol) {
        let s = Scenario::new(protocol);
        s.input(6);
        let a = s.host("a").ready();
        let mut next_key = 0..;
        let mut round = || {
            s.produce(
                next_key
                    .by_ref()
                    .take(5000)
                    .map(|key| record(key, if key % 20 == 0 { "!retry=2" } else { "" })),
            );
            let mut b = s.host("b").start();
            b.await_share(3);
            b.stop();
            a.await_share(6);
            s.checker().await_commits();
            wait_until("an empty buffer", || a.number("buffer_bytes") == 0);
            // A partition that has just come back has no lag or commit to show yet.
            let metrics = wait_for("every partition's series", || {
                let text = a.get("/metrics", None).1;
                let whole = |name| text.matches(name).count() == 6;
                (whole("penstock_lag_records{") && whole("penstock_committed_offset{"))
                    .then_some(text)
            });
            (a.usage("Threads:"), a.descriptors(), metrics.lines().count())
        };
        let (threads, descriptors, series) = round();
        let last = (0..6).map(|_| round()).last().unwrap();
        assert!(
            last.0 <= threads + 2 && last.1 <= descriptors + 4,
            "{last:?} after {threads} and {descriptors}"
        );
        assert_eq!(last.2, series);
        assert!(a.number("totals/releases/clean") >= 21);
        s.checker().exactly_once();
    }
}
