//! The dashboard, in a browser. Each test sets hosts up for a script of `tests/browser`, which has the
//! checks. Screenshots are left in `target/operations`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use penstock_core::Output;
use penstock_tests::scenario::in_partition;
use penstock_tests::*;
use serde_json::{Value, json};

/// Stands wherever a record, a handler or an operator chooses the text.
const HTML: &str = "<img src=x onerror=alert(1)><b>bold</b>";
const READ_TOKEN: &str = "a-token-that-only-reads";

/// Runs a script on the page at this address. Each line that it prints asks for a step, and it waits
/// for the answer.
#[track_caller]
fn browse(script: &str, address: &str, more: Value, mut step: impl FnMut(&str) -> Value) {
    let url = format!("http://{address}/");
    let mut given = json!({"url": url, "token": TOKEN, "readToken": READ_TOKEN, "html": HTML});
    given.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut browser = Command::new("node")
        .arg(root().join(format!("tests/browser/{script}.mjs")))
        .arg(given.to_string())
        .current_dir(root().join("target/operations"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = browser.stdin.take().unwrap();
    for line in BufReader::new(browser.stdout.take().unwrap()).lines() {
        writeln!(answers, "{}", step(&line.unwrap())).unwrap();
    }
    assert!(browser.wait().unwrap().success(), "{script}.mjs failed");
}

fn in_fleet(s: &Scenario, name: &str) -> HostSetup {
    s.host_with_dead_letters(name).top("fleet.name", &*s.group).top("admin.read_token", READ_TOKEN)
}

/// The partitions of the input that a host owns, once it has this many.
fn share(s: &Scenario, host: &Host, count: usize) -> Vec<i32> {
    wait_for("the host's share", || {
        let input = host.partitions().into_iter().filter(|at| at["topic"] == *s.topic);
        let owned: Vec<i32> = input.map(|at| at["partition"].as_i64().unwrap() as i32).collect();
        (owned.len() == count && host.status()["state"] == "running").then_some(owned)
    })
}

#[test]
fn a_first_visit_signs_in_and_shows_each_processors_trouble() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(60, 60, "");
    let (other, broken, missing) = (s.create("other", 1, &[]), s.name("broken"), s.name("missing"));
    s.kafka.delete_records(&s.topic, 0, 10);
    s.kafka.commit(&broken, &s.topic, 0, 5, "");
    let lasting = (s.host("a").top("admin.token", ()).set("on_failure", "block"))
        .copy_processor("broken")
        .top("processors.broken.group", &*broken)
        .top("processors.broken.on_offset_out_of_range", "stop")
        .copy_processor("waiting")
        .top("processors.waiting.group", s.name("waiting"))
        .top("processors.waiting.topics", &*missing);
    let setup = (lasting.clone().copy_processor("other"))
        .top("processors.other.group", &*other)
        .top("processors.other.topics", &*other);
    let mut a = setup.start();
    let address = a.address().to_owned();
    let token_at = a.await_log("the dashboard's token")["token_at"].take();
    let token = fs::read_to_string(token_at.as_str().unwrap()).unwrap();

    let given = json!({"token": token.trim(), "missing": missing});
    browse("one-host", &address, given, |step| {
        match step {
            "print a link" => {
                let mut command = setup.command(&format!("dashboard --print --admin {address}"));
                return command.succeeds().trim().into();
            }
            "block a record of other" => s.kafka.produce(&other, [record("k", "!reject=it")]),
            "commit 40 records before the end" => s.kafka.commit(&broken, &s.topic, 0, 20, ""),
            "remove other" => a.reload(&lasting),
            "break the configuration" => a.reload(&lasting.clone().set("concurrency", "many")),
            "change what needs a restart" => a.reload(&lasting.clone().top("host.id", "renamed")),
            "stop the host" => a.kill(),
            _ => panic!("no step is called {step:?}"),
        }
        Value::Null
    });
}

#[test]
fn stuck_keys_are_found_and_fixed_from_another_host() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(4);
    let [a, mut b] = ["a", "b"].map(|name| in_fleet(&s, name).set("on_failure", "block").start());
    share(&s, &a, 2);
    let [early, late] = share(&s, &b, 2)[..] else { unreachable!() };
    let script = format!("say={HTML};reject={HTML}");
    s.put(late, &[(HTML, &*script); 300]);

    browse("stuck-keys", a.address(), json!({}), |step| {
        match step {
            "block two" => s.put(late, &[("first", "reject=it"), ("second", "reject=it")]),
            "block one in an earlier partition" => s.put(early, &[("early", "reject=it")]),
            "block one more" => s.put(late, &[("last", "reject=it")]),
            "stop b" => {
                b.stop();
                share(&s, &a, 4);
            }
            "block fifty more" => s.produce(
                (0..50).map(|n| in_partition(late, record(format!("more-{n}"), "!reject=it"))),
            ),
            _ => panic!("no step is called {step:?}"),
        }
        Value::Null
    });
    s.checker().await_commits();
    let found = s.checker().inspect();
    let skipped = vec![(early, 0), (late, 300), (late, 301)];
    assert_eq!((found.dead_letters, found.unfinished), (351, skipped));
}

#[test]
fn a_fleet_is_summed_paused_and_rolled_back() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(4);
    let setups = ["a", "b"].map(|name| {
        let setup = in_fleet(&s, name).set("on_failure", "dead-letter").set("max_attempts", 1000);
        setup.set("rate_limit", 50).set("key_quota.rate", 10_000)
    });
    let [a, mut b] = setups.each_ref().map(HostSetup::start);
    let given = json!({"owned": [share(&s, &a, 2), share(&s, &b, 2)]});
    let spread = |count: i32, script: &'static str| {
        (0..count).map(move |n| in_partition(n % 4, record(n % 400, format!("!{script}"))))
    };
    let deploy = |number, options: &str| {
        let file = version_of("probe", number, s.dir.path());
        a.command(&format!("deploy {} {options}", file.display())).succeeds();
    };
    let short = |digest: &Value| digest.as_str().unwrap()["sha256:".len()..][..12].to_owned();

    browse("fleet", a.address(), given, |step| {
        match step {
            "make 40 calls of 110 ms" => s.produce(spread(40, "sleep=110")),
            "give the histograms" => {
                return json!([&a, &b].map(|it| it.status()["call_latency"].take()));
            }
            "try a canary" => {
                deploy(1, "--canary 50");
                s.produce(spread(40, ""));
                s.checker().await_commits();
                let both = |path| a.number(path) + b.number(path);
                let (calls, current) = (both("canary/calls"), both("canary/current_calls"));
                let status = a.status();
                return json!({
                    "first": short(&status["handler"]),
                    "second": short(&status["canary"]["digest"]),
                    "score": format!("0 of {calls} calls; the current version 0 of {current}."),
                });
            }
            "deploy a third version" => {
                deploy(2, "");
                return short(&a.status()["handler"]).into();
            }
            "send a burst of one key" => s.put(0, &[(HTML, ""); 30]),
            "say which hosts are paused" => {
                return json!([&a, &b].map(|it| it.status()["paused"].take()));
            }
            "send 50,000 records that are an hour old" => {
                let timestamp_ms = Some(now_ms() as i64 - 3_600_000);
                s.produce(spread(50_000, "").map(|it| Output { timestamp_ms, ..it }));
            }
            "make every call on a fail" => a.reload(&setups[0].clone().script("fail")),
            "put a stray record among the statuses" => {
                s.kafka.produce(&format!("__penstock.fleet-status.{}", s.group), [record("k", "")])
            }
            "give a one more processor" => a.reload(
                &(setups[0].clone().script("fail").copy_processor("extra"))
                    .top("processors.extra.group", s.name("extra"))
                    .top("processors.extra.topics", s.name("missing")),
            ),
            "kill b" => b.kill(),
            _ => panic!("no step is called {step:?}"),
        }
        Value::Null
    });
}

#[test]
fn dead_letters_are_found_replayed_and_redriven_and_state_is_read() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let db = Postgres::new(&s.cluster, "");
    let [accounts, refused, ledger] = ["bank", "refused", "ledger"].map(|it| s.create(it, 1, &[]));
    let setup = (s.host_with_dead_letters("a").top("admin.read_token", READ_TOKEN))
        .set("max_attempts", 1)
        .copy_processor("bank")
        .top("processors.bank.group", &*accounts)
        .top("processors.bank.topics", &*accounts)
        .top("processors.bank.handler", guest("bank").to_str())
        .top("processors.bank.state", true)
        .top("processors.bank.outputs", [&*ledger])
        .top("processors.bank.env.LEDGER", &*ledger)
        .top("processors.bank.dead_letter_topic", &*refused)
        .set("postgres.url", db.url());
    let a = setup.clone().set("env.HOST", "broken").ready();
    s.kafka.produce(&accounts, [record(HTML, "!set=3600000|250"), record("k", "!reject|1")]);
    s.produce((0..30).map(|n| record(format!("order-{n}"), format!("!broken:reject=order {n}"))));
    s.put(0, &[("trap", "broken:panic"); 2]);
    s.checker().await_commits();
    let before_the_last = now_ms();
    s.put(0, &[(HTML, &format!("broken:reject={HTML}"))]);
    s.checker().await_commits();
    wait_until("the bank", || a.status_of("bank")["totals"]["finished"] == 2);

    let given = json!({"beforeTheLast": before_the_last});
    browse("letters", a.address(), given, |step| {
        match step {
            "fix the handler" => a.reload(&setup.clone().set("env.HOST", "fixed")),
            "dead-letter 10,050 more" => {
                s.fill(10_050, 1000, "reject=for good");
                s.checker().await_commits();
            }
            "dead-letter one more order" => {
                s.put(0, &[("late", "reject=order 30")]);
                s.checker().await_commits();
            }
            _ => panic!("no step is called {step:?}"),
        }
        Value::Null
    });
    a.await_number("totals/acks", 35);
    assert_eq!(s.kafka.read(&accounts).len(), 3);
}

#[test]
fn three_stuck_partitions_of_a_thousand_come_first() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1000);
    let block = |at: i32| s.put(at, &[(&format!("key-{at}"), &format!("reject=in {at}"))]);
    let [a, b] = ["a", "b"].map(|name| in_fleet(&s, name).set("on_failure", "block").start());
    await_shares([&a, &b], 500);
    [437, 702, 999].into_iter().for_each(block);
    browse("partitions", a.address(), json!({}), |step| {
        assert_eq!(step, "block partition 500");
        block(500);
        Value::Null
    });
}
