use std::os::unix::fs::PermissionsExt;

use penstock_tests::*;

#[test]
fn status_needs_the_token_and_probes_do_not() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(3, 3, "");
    let a = s.host("a").top("admin.token", ()).ready();
    let file = s.dir.path().join("a/.penstock/admin-token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let token = std::fs::read_to_string(file).unwrap();
    let codes =
        [None, Some("wrong"), Some(token.trim())].map(|token| a.get("/api/v1/status", token).0);
    assert_eq!(codes, [401, 401, 200]);
    assert_eq!(a.get("/healthz", None).0, 200);
    wait_until("the metric", || {
        a.get("/metrics", None)
            .1
            .contains("penstock_verdicts_total{processor=\"main\",verdict=\"ack\"} 3")
    });
    assert!(!a.log().contains(token.trim()));
}

#[test]
fn check_connect_names_the_missing_topic_and_joins_no_group() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    let mut check =
        s.host("a").set("dead_letter_topic", s.dead_letters.as_str()).command("check --connect");
    let failed = check.output().unwrap();
    assert!(!failed.status.success());
    assert!(
        String::from_utf8_lossy(&failed.stdout)
            .contains(&format!("FAIL  topic {} does not exist", s.dead_letters))
    );
    s.create("dlq", 1, &[]);
    assert!(check.output().unwrap().status.success());
    assert!(!s.kafka.has_group(&s.group));
}

#[test]
fn a_data_folder_of_the_first_format_opens_whole() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    std::fs::create_dir(s.dir.path().join("a")).unwrap();
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg("-r")
            .arg(root().join("tests/fixtures/data-dir-v1"))
            .arg(s.dir.path().join("a/.penstock"))
            .status()
            .unwrap()
            .success()
    );
    let a = s.host("a").top("admin.token", ()).set("broadcast", true).ready();
    let (code, status) = a.get("/api/v1/status", Some("fixture-token-0123456789"));
    assert_eq!(code, 200);
    assert!(status.contains(&format!("{}-bc0123456789abcdef", s.group)));
}
