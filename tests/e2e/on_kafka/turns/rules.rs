//! What holds for calls that share an instance. Each language's guest goes through all of it.

use penstock_tests::scenario::in_partition;
use penstock_tests::*;

use super::crowd::{Crowd, HEALTHY, Handler};

/// Verbs that block, each with what its error has to name.
pub type Blocks<'a> = &'a [(&'a str, &'a str)];

pub fn check_rules(handler: Handler<'_>, blocks: Blocks<'_>) {
    trouble_that_spares_the_instance(handler, blocks);
    for verb in ["trap", "spin", "hog"] {
        trouble_that_breaks_the_instance(handler, verb);
    }
    a_timeout_cancels_one_task(handler);
    an_ended_ownership_cancels_only_its_own(handler);
}

fn trouble_that_spares_the_instance(handler: Handler<'_>, blocks: Blocks<'_>) {
    let crowd = Crowd::start(handler, 1, |setup| setup.set("cpu_timeout", "60s"));
    crowd.gather(1);
    let instances = crowd.host.number("instances");
    assert!(instances <= 40, "{instances} instances");

    // These come first, while the healthy calls' instances still take new ones.
    for (verb, advice) in blocks {
        crowd.send(verb, &format!("{verb} {}", crowd.url("blocking")));
        let letter = crowd.letter(verb);
        assert!(letter.contains(advice) && crowd.counts("blocking").is_empty(), "{letter}");
    }

    // A call that waits holds up its own key alone. The call that made a shared request ends first.
    let (token, brief) = (crowd.url("token"), crowd.url("never"));
    let waits =
        [("brief", format!("token-briefly {token}")), ("patient", format!("token {token}"))];
    crowd.s.produce(waits.iter().map(|(key, value)| crowd.task(key, value)));
    assert_eq!(crowd.result("brief"), "1 gave up");
    crowd.send("alone", &format!("token-briefly {brief}"));
    crowd.send("late", &format!("token {token}"));
    assert_eq!(crowd.result("alone"), "1 gave up");
    crowd.release("token");
    assert_eq!([crowd.result("patient"), crowd.result("late")], ["1 got"; 2]);

    // Fast calls make runs long, so the others arrive in the run of the one that computes.
    crowd.s.produce((0..600).map(|key| crowd.task(&format!("warm{key}"), "compute 0")));
    crowd.result("warm599");
    let behind = (0..20).map(|key| crowd.task(&format!("behind{key}"), "compute 0"));
    crowd.s.produce([crowd.task("slow", "compute 5000")].into_iter().chain(behind));
    assert_eq!(crowd.result("slow"), "1 computed");
    let outputs = crowd.s.kafka.read(&crowd.s.audit);
    assert_eq!(outputs.last().unwrap().key.as_deref(), Some(&b"slow"[..]));

    assert_eq!(crowd.disperse(), 0);
}

fn trouble_that_breaks_the_instance(handler: Handler<'_>, verb: &str) {
    let crowd = Crowd::start(handler, 1, |setup| setup.set("cpu_timeout", "2s"));
    // It starts first, so that it is in an instance with many others.
    crowd.send(verb, &format!("{verb} {}", crowd.url("trigger")));
    wait_until("its request", || !crowd.counts("trigger").is_empty());
    crowd.gather(1);
    crowd.release("trigger");
    if verb == "hog" {
        let letter = crowd.letter(verb);
        assert!(letter.starts_with("memory-limit 2 "), "{letter}");
        // Its first call was among others, and so spent nothing.
        assert!(crowd.counts("trigger")["/trigger"] >= 3);
    } else {
        // One attempt is spent, and the next has no other call beside it.
        assert_eq!(crowd.result(verb), "2 0");
    }
    assert!(crowd.disperse() > 0, "{verb} had no neighbour");
}

fn a_timeout_cancels_one_task(handler: Handler<'_>) {
    let crowd =
        Crowd::start(handler, 1, |setup| setup.set("max_attempts", 1).set("ack_timeout", "25s"));
    // Its request is one that the follower comes to await too.
    let token = format!("token {}", crowd.url("never"));
    crowd.send("first", &token);
    wait_until("its request", || !crowd.counts("never").is_empty());
    sleep_ms(12_000);
    crowd.send("follower", &token);
    // Among the crowd it could start in another instance, and make a request of its own.
    wait_until("its call", || crowd.host.number("calls_in_flight") == 2);
    crowd.send("next", "sleep 1");
    assert_eq!((&*crowd.result("next"), crowd.counts("never")["/never"]), ("1 slept", 1));
    crowd.gather(1);
    let letter = crowd.letter("first");
    assert!(letter.starts_with("ack-timeout 1 "), "{letter}");
    crowd.release("healthy");
    assert_eq!(crowd.result("follower"), "1 error");
    assert_eq!(crowd.disperse(), 0);
}

fn an_ended_ownership_cancels_only_its_own(handler: Handler<'_>) {
    let crowd = Crowd::start(handler, 2, |setup| setup.set("drain_timeout", "100ms"));
    crowd.gather(2);
    let b = crowd.setup.clone().moved_to(crowd.s.dir.path().join("b")).top("host.id", "b").start();
    await_shares([&crowd.host, &b], 1);
    let kept = crowd.host.owned()[0];
    crowd.s.produce([in_partition(kept, crowd.task("after", "sleep 1"))]);
    assert_eq!(crowd.result("after"), "1 slept");
    let twice = || crowd.counts("healthy").into_iter().filter(|(_, count)| *count > 1);
    wait_until("the new owner's calls", || twice().count() >= HEALTHY / 2);
    assert_eq!(crowd.disperse(), HEALTHY / 2);
    assert!(twice().all(|(path, _)| path["/healthy/".len()..].parse::<i32>().unwrap() % 2 != kept));
}
