//! What `penstock test` reads, compares and writes.

use std::fs;

use penstock_tests::guest;
use penstock_tests::project::{Project, Ran, run};
use penstock_tests::web::{Reply, Server};
use serde_json::{Value, json};

/// `settings` are the processor's.
fn project(handler: &str, settings: &str) -> Project {
    let (project, handler) = (Project::named("p"), guest(handler));
    let processor =
        format!("topics = 'in'\ngroup = 'g'\noutputs = ['echo', 'out']\nhandler = {handler:?}");
    project.write("penstock.toml", &format!("[processors.p]\n{processor}\n{settings}"));
    project
}

fn test(project: &Project, samples: &str) -> Ran {
    project.write("records.jsonl", samples);
    run(&mut project.command("test"))
}

fn lines(samples: &[Value]) -> String {
    samples.iter().map(|sample| format!("{sample}\n")).collect()
}

fn saved(project: &Project) -> String {
    fs::read_to_string(project.dir.join("records.jsonl")).unwrap()
}

#[test]
fn what_kafkas_tools_export_is_read_as_the_same_record() {
    let kcat = r#"{"topic":"orders","partition":0,"offset":0,"tstype":"create","ts":1700000000000,"broker":1,"headers":["source","web"],"key":"o1","payload":"{\"id\":\"}o1\"}"}"#;
    let rpk = r#"{"topic":"orders","key":"o1","value":"{\"id\":\"}o1\"}","headers":[{"key":"source","value":"web"}],"timestamp":1700000000000,"partition":0,"offset":0}"#;
    let confluent = r#"{"topic":"orders","partition":0,"offset":0,"timestamp":1700000000000,"timestampType":"CREATE_TIME","headers":[{"key":"source","stringValue":"web"}],"key":"o1","value":{"id":"}o1"},"__confluent_index":0}"#;
    let kafkactl = r#"{"Partition":0,"Offset":0,"Headers":{"source":"web"},"Key":"o1","Value":"{\"id\":\"}o1\"}","Timestamp":"2023-11-14T23:13:20+01:00"}"#;
    let all = [kcat, rpk, confluent, kafkactl];
    let parsed = all.map(|text| serde_json::from_str::<Value>(text).unwrap());
    let utf16 = format!("\u{feff}{}\r\n", all.join("\r\n"));
    let files: [Vec<u8>; 5] = [
        all.join("\n").into(),
        format!("[{}]", all.join(",")).into(),
        parsed.iter().map(|sample| format!("{sample:#}\n")).collect::<String>().into(),
        format!("{:#}", json!(parsed)).into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let echo = r#"{"topic": "echo", "key": "o1", "value": {"id":"}o1"}, "headers": [["source","web"]], "timestamp_ms": 1700000000000}"#;
    let project = project("bare", "");
    for file in files {
        fs::write(project.dir.join("records.jsonl"), file).unwrap();
        let dev = project.succeed("dev --records records.jsonl");
        assert!(dev.contains("acked: 4") && dev.matches("source:web").count() == 4, "{dev}");
        project.succeed("test --update");
        assert_eq!(saved(&project).matches(echo).count(), 4, "{}", saved(&project));
        assert!(project.succeed("test").contains("4 passed"));
    }
}

#[test]
fn a_broken_sample_is_named_and_takes_no_other_with_it() {
    let good = r#"{"expect": {"verdict": "ack"}}"#;
    let samples = format!(
        "{{\"key\": \"a\"\n{good}\n{{\"key\": \"a}}\n{good}\n{{\n  \"key\": 1,\n  key: 2\n}}\n{{\"key\":\u{a0}1}}\n[{good}, {{\"kye\": 1}}]"
    );
    test(&project("bare", ""), &samples).assert_failed(&[
        "records.jsonl:1: the object is not closed",
        "records.jsonl:3: control character",
        "records.jsonl:5: key must be a string on line 7",
        "no-break space (U+00A0)",
        "records.jsonl:10, sample 2: unknown field `kye`",
        "3 passed, 5 failed",
    ]);
}

#[test]
fn numbers_are_compared_and_suggested_with_all_their_digits() {
    let project = project("bare", "");
    let sample = |got: &str, expected: &str| {
        format!(
            r#"{{"value": [{got}], "expect": {{"verdict": "ack", "outputs": [{{"value": [{expected}]}}]}}}}"#
        )
    };
    for (got, expected) in [
        ("25000000000000000001", "25000000000000000999"),
        ("0.10000000000000000001", "0.1"),
        ("1e999", "1e998"),
        ("1", "1.0"),
        ("-1.5", "1.5"),
        (r#""\ud83d""#, r#""\ud83e""#),
    ] {
        test(&project, &sample(got, expected)).assert_failed(&[&format!("+ got      [{got}]")]);
    }
    let same =
        sample(r#"1.50, 1e2, 0.05, -0.0, "é\ud83d""#, r#"1.5, 100.0, 5E-2, 0.0, "\u00e9\uD83D""#);
    test(&project, &same).success();
    test(&project, r#"{"value": {"id": 25000000000000000001}}"#)
        .assert_failed(&[r#""value": {"id":25000000000000000001}"#]);
}

#[test]
fn a_binary_header_is_written_as_it_is_printed() {
    let project = project("bare", "");
    let header = r#"{"base64":"AAAAAAAAAMg="}"#;
    let sample = format!(
        r#"{{"headers": {{"n": {header}}}, "expect": {{"verdict": "ack", "outputs": [{{"headers": []}}]}}}}"#
    );
    test(&project, &sample).assert_failed(&[&format!(r#"+ got      [["n",{header}]]"#)]);
    let dev = project.succeed("dev --records records.jsonl");
    assert!(dev.contains(&format!(" n:{}\\xc8\n", "\\u{0}".repeat(7))), "{dev}");
}

#[test]
fn update_writes_the_expects_that_fail_and_nothing_else() {
    let project = project("probe", "");
    let kept =
        "{ \"value\":\"!reject=a\",  \"expect\": {\"verdict\": \"reject\"} }\r\n\r\nnonsense\n";
    project.write(
        "records.jsonl",
        &format!("{kept}{{\"expect\": {{\"verdict\": \"ack\"}}, \"value\": \"!retry_after=7\"}}\n{{\n  \"key\": 1.50\n}}\n{{}}"),
    );
    run(&mut project.command("test --update")).assert_failed(&["4 passed, 1 failed, 3 updated"]);
    let retry = r#"{"verdict": "retry", "reason": "later", "after_ms": 7, "throttled": false, "outputs": []}"#;
    let ack = r#""expect": {"verdict": "ack", "outputs": []}"#;
    assert_eq!(
        saved(&project),
        format!(
            "{kept}{{\"expect\": {retry}, \"value\": \"!retry_after=7\"}}\n{{\n  \"key\": 1.50,\n  {ack}\n}}\n{{{ack}}}"
        )
    );
}

#[test]
fn update_keeps_an_expect_over_a_crash_and_writes_nothing_that_it_could_not_read() {
    let project = project("probe", "");
    let samples = lines(&[
        json!({"value": "!panic", "expect": {"verdict": "ack"}}),
        json!({"expect": {"verdict": "ack", "output": []}}),
        json!({"value": "!output=out,2200000"}),
    ]);
    project.write("records.jsonl", &samples);
    run(&mut project.command("test --update")).assert_failed(&[
        "told to panic",
        "unknown field `output`",
        "limit of 2 MiB",
        "3 failed, 0 updated",
    ]);
    assert_eq!(saved(&project), samples);
}

#[test]
fn a_sample_that_lists_its_exchanges_sends_nothing() {
    let server = Server::start(|_| Reply::ok("real"));
    let (url, denied) = (&server.url, Server::start(|_| Reply::ok("real")));
    let project = project(
        "probe",
        &format!(
            "allow_http = '{url}'\nenv = {{ API = '{url}', TOKEN = 'hunter2/ \"+2' }}\nhttp.secret_headers.'{url}'.Authorization = 'hunter2'"
        ),
    );
    let sample = |path: &str, http: Value, verdict: &str, reason: &str| {
        json!({
            "key": format!("{url}{path}"), "value": "!request=POST|{\"n\": 1}", "headers": {"h": "v", "x-token": "hunter2/ \"+2", "cookie": "a=hunter2"},
            "http": http, "expect": {"verdict": verdict, "reason": reason},
        })
    };
    let post = |reply: Value| json!([{"method": "post", "url": "${API}/a", "reply": reply}]);
    let exact = json!({
        "method": "POST", "url": "${API}/a?y=a b&x=1", "headers": {"H": "v"}, "body": {"n": 1},
        "reply": {"status": 404, "body": {"no": "such"}},
    });
    let good = [
        sample("/a?x=1&y=a+b", json!([exact]), "reject", r#"404 {"no":"such"}"#),
        sample("/a", post(json!({"error": "timeout"})), "retry", "http.timeout"),
        sample("/a", post(json!({"error": "connection refused"})), "retry", "connection refused"),
        // The allow-list still holds.
        json!({"key": denied.url, "value": "!request=GET", "http": [], "expect": {"verdict": "retry", "reason": "allow_http"}}),
    ];
    test(&project, &lines(&good)).success();

    let mut other_body = post(json!({}));
    other_body[0]["body"] = json!({"n": 2});
    other_body[0]["headers"] = json!({"authorization": "x", "x-token": "x", "cookie": "x"});
    let bad = [
        sample("/b?token=hunter2/ \"+2", post(json!({})), "retry", ""),
        sample("/a", other_body, "reject", "200"),
        sample("/a", post(json!({"staus": 200})), "reject", ""),
    ];
    project.write("records.jsonl", &lines(&bad));
    let ran = run(&mut project.command("test --update"));
    ran.assert_failed(&[
        "POST ${API}/b?token=${TOKEN} was not expected",
        "POST ${API}/a was expected, and not sent",
        r#"+ got      {"n":1}"#,
        "header authorization: absent",
        "header cookie: another value",
        "unknown field `staus`",
        "0 passed, 3 failed, 0 updated",
    ]);
    assert!(!ran.said.contains("hunter2"), "{}", ran.said);
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_batch_handler_also_gets_its_samples_together() {
    let sample = |key: &str, value: &str, verdict: &str| json!({"key": key, "value": value, "expect": {"verdict": verdict}});
    let project = project("batched", "");
    let mixed =
        [("a", "", "ack"), ("b", "!reject", "reject"), ("a", "", "ack"), ("c", "!panic", "retry")];
    let said =
        test(&project, &lines(&mixed.map(|(k, v, verdict)| sample(k, v, verdict)))).success();
    // As in production, a batch has one record of each key.
    assert!(
        said.contains("batch [0, 1, 3]") && said.contains("ok    3 samples in one batch"),
        "{said}"
    );

    let mut samples = [sample("a", "reverse", "ack"), sample("b", "!reject=b", "reject")];
    test(&project, &lines(&samples)).assert_failed(&[
        "ok    records.jsonl:2",
        "FAIL  2 samples in one batch",
        r#""expect_in_batch": {"verdict": "reject", "reason": "refused b""#,
        "0 passed, 2 failed",
    ]);
    samples[0]["expect_in_batch"] = json!({"verdict": "reject"});
    samples[1]["expect_in_batch"] = json!({"verdict": "ack"});
    test(&project, &lines(&samples)).success();
    samples[1]["key"] = json!("a");
    test(&project, &lines(&samples)).assert_failed(&["is in no batch", "0 passed, 2 failed"]);
}

#[test]
fn the_bulk_sink_example_is_tested_with_no_store() {
    let project = Project::copy_of("examples/bulk-sink");
    fs::copy(guest("bulk_sink"), project.handler()).unwrap();
    let store = Server::start(|_| Reply::ok("real"));
    let test = || run(project.command("test").env("STORE_URL", &store.url));
    let said = test().success();
    assert!(said.contains("4 passed") && said.contains("ok    3 samples in one batch"), "{said}");
    project.edit("records.jsonl", "[201, 400]", "[400, 201]");
    test().assert_failed(&["FAIL  3 samples in one batch"]);
    assert_eq!(store.connections(), 0);
}

#[test]
fn everyday_rust_gives_the_same_answers_in_the_sandbox() {
    let samples = everyday::CASES.map(|(name, native)| {
        json!({"value": name, "expect": {"verdict": "ack", "outputs": [{"value": native()}]}})
    });
    test(&project("everyday", ""), &lines(&samples)).success();
}

#[test]
fn samples_with_state_are_compared_updated_and_shown_by_dev() {
    let project = project("conformance", "state = {}");
    let sample = json!({"key": "a", "headers": {"do": "state"}, "value": {"add": 2, "after": {"idle": 60_000}}});
    test(&project, &lines(&[sample, json!({"advance": "1h"})])).assert_failed(&["0 passed"]);
    project.succeed("test --update");
    let written = saved(&project);
    assert!(
        written.contains(r#""state": "2", "timers": {"idle":"1m"}"#)
            && written.contains(r#"[{"timer": "idle", "key": "a""#),
        "{written}"
    );
    let shown = project.succeed("dev --records records.jsonl");
    for line in ["  state     2", "  timer     idle in ", "timers keep real time"] {
        assert!(shown.contains(line), "{shown}");
    }

    // To this group, another's redriven timer is an ordinary record.
    let headers = json!({"do": "state", "penstock.timer.group": "other", "penstock.timer.name": "bad", "penstock.timer.number": "1"});
    let expect = json!({"verdict": "ack", "state": 2});
    test(
        &project,
        &lines(&[json!({"key": "a", "headers": headers, "value": {"add": 2}, "expect": expect})]),
    )
    .success();

    let base = r#""key": "a", "headers": {"do": "state"}, "value": {"add": 2}"#;
    for (sample, problem) in [
        (
            format!(r#"{base}, "state": 1, "expect": {{"verdict": "ack", "state": 2}}"#),
            r#"got      "3""#,
        ),
        (format!(r#"{base}, "expect": {{"verdict": "ack", "timers": ["idle"]}}"#), "timers:"),
        (format!(r#"{base}, "timers": {{"idle": 60}}"#), "with its unit"),
        (r#""state": 1"#.to_owned(), "need a key"),
        (r#""advance": "1s", "key": "a""#.to_owned(), "is no record"),
        (r#""advance": "1s", "expect": {"verdict": "ack"}"#.to_owned(), "write a list"),
        (r#""advance": "1s", "expect": [{"verdict": "ack"}]"#.to_owned(), "number of timers fired"),
    ] {
        test(&project, &format!("{{{sample}}}")).assert_failed(&[problem]);
    }
}
