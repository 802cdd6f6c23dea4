use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use penstock_tests::*;

/// Screenshots are left in `target/operations`.
#[test]
fn a_blocked_record_with_html_is_shown_as_text_and_can_be_dead_lettered() {
    const KEY: &str = "<img src=x onerror=alert(1)>";
    const ERROR: &str = "<script>alert(2)</script><b>bold</b>";
    let s = Scenario::new(Protocol::Consumer);
    s.input(6);
    let reject = format!("reject={ERROR}");
    s.put(0, &[&[(KEY, &*reject)][..], &[(KEY, ""); 40]].concat());
    s.fill(60, 60, "");
    let setup = s.host_with_dead_letters("a").set("on_failure", "block").copy_processor("waiting");
    let db = Postgres::new(&s.cluster, "");
    let mut a = setup
        .set("postgres.url", db.url())
        .top("processors.waiting.group", s.name("other"))
        .top("processors.waiting.topics", s.name("missing"))
        .ready();
    a.await_number("blocked", 1);
    a.command(&format!(
        "deploy {} --canary 25 -p main",
        version_of("probe", 1, s.dir.path()).display()
    ))
    .succeeds();

    let mut browser = Command::new("node")
        .arg(root().join("tests/browser/dashboard.mjs"))
        .args([&format!("http://{}/", a.address()), TOKEN, KEY, &format!("refused {ERROR}")])
        .current_dir(root().join("target/operations"))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    for line in BufReader::new(browser.stdout.take().unwrap()).lines() {
        assert_eq!(line.unwrap(), "stop the host");
        a.stop();
    }
    assert!(browser.wait().unwrap().success());
    assert_eq!(s.checker().exactly_once().dead_letters, 1);
}
