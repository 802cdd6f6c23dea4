//! A broker that checks tokens, and ends each connection's session with its token.

use std::fs;
use std::process::Command;

use penstock_tests::*;
use serde_json::Value;

const TOKEN_SECONDS: u64 = 6;

fn issued(s: &Scenario) -> usize {
    fs::read_to_string(s.cluster.get("ISSUER_LOG")).unwrap().lines().count()
}

fn flow_for(s: &Scenario, seconds: u64) {
    let end = now_ms() + seconds * 1000;
    while now_ms() < end {
        s.assert_flowing([0]);
    }
}

/// As another program would, for a file.
fn fetch_token(s: &Scenario) -> String {
    let script = "import os, sys, urllib.parse as p, urllib.request as r; e = os.environ; \
        form = dict(grant_type='client_credentials', client_id=e['ISSUER_CLIENT_ID'], client_secret=e['ISSUER_SECRET']); \
        sys.stdout.buffer.write(r.build_opener(r.ProxyHandler({})).open(e['ISSUER_URL'], p.urlencode(form).encode()).read())";
    let variables =
        ["ISSUER_URL", "ISSUER_CLIENT_ID", "ISSUER_SECRET"].map(|name| (name, s.cluster.get(name)));
    let reply: Value = serde_json::from_str(
        &Command::new("python3").args(["-c", script]).envs(variables).succeeds(),
    )
    .unwrap();
    reply["access_token"].as_str().unwrap().to_owned()
}

#[test]
fn work_goes_on_across_three_tokens_and_an_outage_of_the_issuer() {
    let cluster =
        Cluster::private(&format!("--zookeepers 0 --oauth --token-seconds {TOKEN_SECONDS}"));
    let mut s = Scenario::on(cluster, Protocol::Classic);
    s.input(1);
    let base = s
        .host_with_dead_letters("a")
        .top("kafka.brokers", format!("SASL_PLAINTEXT://{}", s.cluster.get("KAFKA_OAUTH")));
    let setup = (base.clone().top("kafka.oauth.token_url", s.cluster.get("ISSUER_URL")))
        .top("kafka.oauth.client_id", s.cluster.get("ISSUER_CLIENT_ID"))
        .top("kafka.oauth.client_secret", s.cluster.get("ISSUER_SECRET"))
        .set("delivery", "exactly-once");
    setup.command("check").succeeds();
    assert_eq!(issued(&s), 0);
    let mut a = setup.ready();
    flow_for(&s, 3 * TOKEN_SECONDS + 1);
    // All of its clients share each token.
    assert!((4..=10).contains(&issued(&s)), "{} tokens", issued(&s));
    assert!(a.logged("uthenticat").is_empty());

    s.cluster.command("stop issuer");
    wait_until("the cause to be told again", || {
        a.logged("there is no token for Kafka: no token from").len() >= 2
    });
    s.fill(50, 5, "");
    let said = setup.command("check --connect").fails();
    assert!(said.contains("no token from http://127.0.0.1"), "{said}");
    s.cluster.command("start issuer");
    s.checker().exactly_once();

    // Each makes an admin call first, and those in the host do so long after its first token.
    for words in [
        "check --connect",
        "offsets",
        "groups",
        "topics",
        "dlq list",
        "setup",
        &format!("sample {}", s.topic),
    ] {
        setup.command(words).succeeds();
    }
    assert_eq!(a.get("/api/v1/processors/main/offsets", Some(TOKEN)).0, 200);
    a.stop();
    assert!(!a.log().contains(s.cluster.get("ISSUER_SECRET")) && !a.log().contains("eyJ"));

    let (file, mut a) =
        (s.dir.path().join("token"), base.top("kafka.token_file", "../token").start());
    a.await_log("token cannot be read");
    let end = now_ms() + 2 * TOKEN_SECONDS * 1000;
    std::thread::scope(|scope| {
        let work = scope.spawn(|| flow_for(&s, (end - now_ms()) / 1000));
        while !work.is_finished() {
            fs::write(&file, fetch_token(&s) + "\n").unwrap();
            sleep_ms(1000);
        }
    });
    a.stop();
}
