use penstock_tests::*;

pub fn secure(s: &Scenario, mechanism: &str, password: &str) -> HostSetup {
    (s.host("a").top("kafka.brokers", s.cluster.get("KAFKA_SECURE")))
        .property("security.protocol", "SASL_SSL")
        .property("ssl.ca.location", s.cluster.get("KAFKA_CA"))
        .property("sasl.mechanism", mechanism)
        .property("sasl.username", s.cluster.get("KAFKA_USER"))
        .property("sasl.password", password)
}

#[test]
fn scram_and_plain_work_over_tls() {
    let s = Scenario::new(Protocol::Classic);
    s.input(2);
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"] {
        s.fill(20, 5, "");
        let mut a = secure(&s, mechanism, "${KAFKA_PASSWORD}").start();
        s.checker().exactly_once();
        a.stop();
        assert!(!a.log().contains(s.cluster.get("KAFKA_PASSWORD")));
    }
}

#[test]
fn a_wrong_password_is_explained_and_never_shown() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let setup = secure(&s, "SCRAM-SHA-256", "hunter2-is-wrong");
    let a = setup.start();
    wait_until("the cause", || {
        a.status()["error"]
            .as_str()
            .is_some_and(|error| error.contains("SASL authentication error"))
    });
    let checked = setup.command("check --connect").output().unwrap();
    let printed =
        String::from_utf8_lossy(&checked.stdout) + String::from_utf8_lossy(&checked.stderr);
    assert!(
        !checked.status.success() && printed.contains("SASL authentication error"),
        "{printed}"
    );
    assert!(![a.log(), a.status().to_string(), printed.into()].concat().contains("hunter2"));
}
