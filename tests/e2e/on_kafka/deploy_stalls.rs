//! Records that are under way when the handler changes.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use penstock_tests::web::{Reply, Server};
use penstock_tests::*;

/// Switches the handler during a call that then acks with an output which is too large.
fn refuse_across_a_deploy(s: &Scenario, setup: HostSetup) -> (Host, Server) {
    let is_deployed = Arc::new(AtomicBool::new(false));
    let flag = is_deployed.clone();
    let sink = Server::start(move |_| {
        wait_until("the deploy", || flag.load(SeqCst));
        Reply::ok("")
    });
    let setup = setup.set("allow_http", &*sink.url).set("env.SINK", &*sink.url);
    s.input(1);
    let out = s.create("out", 1, &[("max.message.bytes", "2000")]);
    let a = setup.set("outputs", [out.as_str()]).set("env.AUDIT", "").ready();
    // This leaves the version compiled, so that its second deploy is over before the call times out.
    let mut deploy =
        a.command(&format!("deploy {}", version_of("probe", 1, s.dir.path()).display()));
    deploy.succeeds();
    a.command("rollback").succeeds();

    s.put(0, &[("k", &*format!("say=begun;deliver;output={out},5000"))]);
    a.await_log("begun 0/0");
    deploy.succeeds();
    assert_eq!(a.number("totals/acks"), 0, "the call ended before the deploy");
    is_deployed.store(true, SeqCst);
    (a, sink)
}

fn assert_the_key_goes_on(s: &Scenario) {
    let out = s.name("out");
    s.put(0, &[("k", &*format!("output={out}"))]);
    s.checker().await_commits();
    let [output] = &s.kafka.read(&out)[..] else { panic!("expected one output") };
    assert!(output.value.as_ref().unwrap().starts_with(b"1 "));
}

#[test]
fn a_call_across_a_deploy_whose_output_is_refused_is_dead_lettered() {
    let s = Scenario::new(Protocol::Classic);
    let (a, _sink) = refuse_across_a_deploy(&s, s.host_with_dead_letters("a"));
    a.await_number("totals/dead_letters", 1);
    assert_the_key_goes_on(&s);
    let [letter] = &s.kafka.read(&s.dead_letters)[..] else { panic!("expected one dead letter") };
    assert_eq!(letter.header("penstock.failure"), Some("bad-output"));
}

#[test]
fn a_call_across_a_deploy_whose_output_is_refused_blocks_and_can_be_skipped() {
    let s = Scenario::new(Protocol::Classic);
    let (a, _sink) = refuse_across_a_deploy(&s, s.host("a"));
    // It blocks only once the new handler has had its try.
    wait_until("a second call", || a.logged("begun 0/0").len() >= 2);
    let error = a.await_oldest(0, "blocked")["error"].to_string();
    assert!(error.contains(&s.name("out")), "{error}");
    a.command("blocked skip --all").succeeds();
    assert_the_key_goes_on(&s);
    assert_eq!(a.number("totals/skipped"), 1);
}

#[test]
fn a_lone_record_finishes_on_either_side_of_a_batch_handlers_canary() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let a = s.host("a").set("handler", guest("batched").to_str()).ready();
    let canary = version_of("batched", 1, s.dir.path());
    a.command(&format!("deploy {} --canary 10", canary.display())).succeeds();
    // Only the second of these keys is among the canary's.
    for (key, canary_calls) in [("k", 0), ("poison-4", 1)] {
        s.put(0, &[(key, "")]);
        assert!(s.checker().exactly_once().audits.iter().all(|call| call.attempt == 1));
        a.await_number("canary/current_calls", 1);
        a.await_number("canary/calls", canary_calls);
    }
    assert_eq!([a.number("canary/current_calls"), a.number("canary/calls")], [1, 1]);
    assert!(!a.log().contains("panic"));
}
