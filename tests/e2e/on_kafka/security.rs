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

#[test]
fn settings_work_as_providers_hand_them_out() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let [broker, authority, user, password] =
        ["KAFKA_SECURE", "KAFKA_CA", "KAFKA_USER", "KAFKA_PASSWORD"]
            .map(|name| s.cluster.get(name));
    let with_no_protocol = secure(&s, "PLAIN", password).property("security.protocol", ());
    for url in [
        broker.to_owned(),
        format!("SSL://{broker}"),
        format!("kafka+ssl://{broker}/"),
        format!("SASL_SSL://{broker}"),
    ] {
        with_no_protocol.clone().top("kafka.brokers", url).command("check --connect").succeeds();
    }
    let file = format!(
        "# As a console prints it\r\nbootstrap.servers={broker}\r\nsecurity.protocol=SASL_SSL\r\n\
        sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\r\n  username='{user}' password=\"{password}\";\r\n\
        ssl.truststore.type=PEM\r\nssl.truststore.location={authority}\r\nclient.dns.lookup=use_all_dns_ips\r\nacks=all\r\n\
        key.serializer=org.apache.kafka.common.serialization.StringSerializer\r\n"
    );
    let setup =
        s.host("a").top("kafka.brokers", ()).top("kafka.properties_file", "../client.properties");
    let pem = Vec::from_iter(std::fs::read_to_string(authority).unwrap().lines()).join(" \\\r\n  ");
    for file in
        [file.replace(&format!("location={authority}"), &format!("certificates={pem}")), file]
    {
        std::fs::write(s.dir.path().join("client.properties"), file).unwrap();
        setup.command("check --connect").succeeds();
    }
    s.fill(20, 5, "");
    let _a = setup.start();
    s.checker().exactly_once();
}

#[test]
fn a_password_that_is_corrected_in_its_file_needs_no_restart() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.fill(20, 5, "");
    let file = s.dir.path().join("password");
    std::fs::write(&file, "the-old-one").unwrap();
    let a =
        secure(&s, "SCRAM-SHA-256", "${file:../password}").top("host.auto_reload", true).start();
    a.await_log("SASL authentication error");
    std::fs::write(&file, s.cluster.get("KAFKA_PASSWORD")).unwrap();
    s.checker().exactly_once();
    assert!(!a.log().contains("takes a restart"));
}
