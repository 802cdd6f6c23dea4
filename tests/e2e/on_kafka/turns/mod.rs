//! Calls that share an instance, and guests that break the turn contract.

mod crowd;
pub mod rules;

use penstock_tests::*;

use self::crowd::Crowd;

#[test]
fn rust_keeps_the_rules_among_waiting_calls() {
    rules::check_rules((&guest("waiter"), None), &[("block-http", "write `.await`")]);
}

/// Only the host can stop it, which costs the instance.
#[test]
fn a_sleeping_thread_in_rust_is_told_what_to_await_and_costs_its_neighbours_no_attempt() {
    let crowd = Crowd::start((&guest("waiter"), None), 1, |setup| setup);
    crowd.gather(1);
    crowd.send("block", "block now");
    let letter = crowd.letter("block");
    assert!(letter.contains("penstock_sdk::sleep"), "{letter}");
    crowd.disperse();
}

#[test]
fn bad_records_one_after_another_repeat_a_waiting_call_once_and_need_few_instances() {
    let crowd = Crowd::start((&guest("waiter"), None), 1, |setup| setup);
    crowd.gather(1);
    crowd.release("at-once");
    for key in ["t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8"] {
        crowd.send(key, &format!("trap {}", crowd.url("at-once")));
        assert_eq!(crowd.result(key), "2 0");
    }
    assert!(crowd.disperse() > 0);
    assert_eq!(crowd.counts("healthy").into_values().max(), Some(2));
    let instances = crowd.host.number("instances");
    assert!(instances <= 40, "{instances} instances");
}

#[test]
fn a_malformed_turn_fails_its_own_record_and_harms_no_other_processor() {
    let s = Scenario::new(Protocol::Classic);
    s.input(2);
    let cases = [
        ("unknown task", "trap", "which has ended or never began"),
        ("enters unknown", "trap", "which has ended or never began"),
        ("two outcomes", "bad-batch", "gave 2 outcomes for 1 records"),
        ("out of range", "trap", "a length points past the end"),
        ("huge count", "trap", "a length points past the end"),
        ("not text", "trap", "its reason is not UTF-8"),
        ("unknown kind", "trap", "knows no message of kind 99"),
        ("same number", "trap", "the request number 7 is in use"),
        ("flood", "trap", "far past `http.max_requests` (100)"),
        ("query flood", "trap", "queries far past the 1000"),
        ("returns early", "trap", "before `next` had ended the turn"),
        ("never ends", "trap", "no request or timer can complete"),
        ("never returns", "cpu-timeout", "cpu_timeout (200ms)"),
    ];
    let (topic, letters) = (s.create("bad", 1, &[]), s.create("bad.dlq", 1, &[]));
    let healthy = |range: std::ops::Range<usize>| range.map(|key| record(key, "fine"));
    let bad = cases.map(|(value, ..)| record(value, value));
    s.kafka.produce(&topic, healthy(0..300).chain(bad).chain(healthy(300..600)));
    s.kafka.produce(&topic, [record("twice", "two verdicts")]);
    s.fill(1000, 50, "sleep=5");
    let a = (s.host("a").copy_processor("bad"))
        .top("processors.bad.handler", guest("malformed").to_str())
        .top("processors.bad.topics", &*topic)
        .top("processors.bad.group", &*topic)
        .top("processors.bad.dead_letter_topic", &*letters)
        .top("processors.bad.max_attempts", 2)
        .top("processors.bad.breaker", false)
        .top("processors.bad.cpu_timeout", "200ms")
        .start();
    Checker { group: topic.clone(), topic, ..s.checker() }.await_commits();
    let letters = s.kafka.read(&letters);
    assert_eq!(letters.len(), cases.len());
    for (value, kind, reason) in cases {
        let letter = letters.iter().find(|it| it.key.as_deref() == Some(value.as_bytes())).unwrap();
        let message = letter.header("__dlq.errors.message").unwrap();
        assert!(
            letter.header("penstock.failure") == Some(kind) && message.contains(reason),
            "{value}: {message}"
        );
    }
    // The first verdict stands, so only the log can tell of the second.
    let reason = a.await_log("no record to blame")["reason"].to_string();
    assert!(reason.contains("which has ended or never began"), "{reason}");
    s.checker().exactly_once();
    assert_eq!(a.number("totals/retries"), 0);
}

#[test]
fn a_trap_repeats_none_of_the_calls_before_it_in_its_turn() {
    for name in ["probe", "waiter", "probe_simple"] {
        let s = Scenario::new(Protocol::Classic);
        s.input(1);
        let script = |index| if index % 100 == 70 { "!panic" } else { "!say=called" };
        s.produce((0..900).map(|index| record(index, script(index))));
        let setup = s.host_with_dead_letters("a").set("handler", guest(name).to_str());
        let a = setup.set("max_attempts", 1).set("breaker", false).start();
        assert_eq!(s.checker().exactly_once().dead_letters, 9);
        assert_eq!(a.logged("called 0/").len(), 891, "{name}");
    }
}

#[test]
fn an_async_handler_keeps_each_keys_order_through_waits_and_retries() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(4);
    let script = |index: usize| ["", "!sleep=3", "", "!retry=1", "!sleep=20;retry=2"][index % 5];
    s.produce((0..3000).map(|index| record(index % 97, script(index))));
    let _a = s.host("a").set("handler", guest("waiter").to_str()).start();
    s.checker().exactly_once();
}

#[test]
fn requests_that_outgrow_guest_memory_cost_a_shared_instance_no_attempt() {
    let server = web::Server::start(|_| {
        sleep_ms(100);
        web::Reply::ok("")
    });
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    // Each open request counts as 128 KiB, and all 256 at once as twice the budget.
    s.fill(600, 600, "deliver");
    let a = (s.host_with_dead_letters("a").set("handler", guest("waiter").to_str()))
        .top("host.guest_memory", "16MiB")
        .set("allow_http", &*server.url)
        .set("env.SINK", &*server.url)
        .start();
    wait_until("every ack", || {
        assert!(a.number("guest_bytes") <= 17 << 20);
        a.number("totals/acks") == 600
    });
    assert_eq!((s.checker().exactly_once().dead_letters, a.number("totals/retries")), (0, 0));
}

#[test]
fn a_request_by_a_cancelled_task_costs_its_neighbour_nothing() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let setup = s.host_with_dead_letters("a").set("handler", guest("malformed").to_str());
    let a = setup.set("ack_timeout", "4s").set("max_attempts", 1).ready();
    for (key, calls) in [("first", 1), ("second", 2)] {
        s.produce([record(key, "waits")]);
        wait_until("its call", || {
            a.number("calls_in_flight") + a.number("totals/retries") >= calls
        });
        sleep_ms(500);
    }
    s.checker().await_commits();
    assert_eq!((a.number("totals/failures/ack-timeout"), a.logged("repeating").len()), (2, 0));
}

#[test]
fn a_processor_that_cannot_get_an_instance_runs_fewer_calls_until_it_can() {
    let server = web::Server::start(|_| web::Reply::Stall(""));
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let full = s.create("full", 1, &[]);
    s.kafka.produce(&full, [record("k", "!open=90;hang")]);
    let a = (s.host("a").top("host.guest_memory", "8MiB").copy_processor("full"))
        .top("processors.full.topics", &*full)
        .top("processors.full.group", &*full)
        .top("processors.full.allow_http", &*server.url)
        .top("processors.full.env.SINK", &*server.url)
        .start();
    // The host's only call may pass the budget, and then a new instance cannot even begin.
    wait_until("a full budget", || a.status_of("full")["guest_bytes"].as_u64() > Some(9 << 20));
    s.fill(1, 1, "");
    wait_until("the core to hear of it", || a.number("concurrency") < 256);
    assert_eq!(a.number("totals/retries"), 0);
}
