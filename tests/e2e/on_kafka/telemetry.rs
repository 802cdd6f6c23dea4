use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use penstock_core::{Header, Output};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;
use serde_json::Value;

#[test]
fn metrics_pass_promtool_and_hold_every_series_that_the_alerts_use() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.put(0, &[("a", "reject=secret"), ("a", ""), ("b", "sleep=30")]);
    let a = s.host("a").top("fleet.name", &*s.group).ready();
    let lag = format!(
        "penstock_lag_records{{processor=\"main\",topic=\"{}\",partition=\"0\"}} 2",
        s.topic
    );
    let page =
        wait_for("the lag", || Some(a.get("/metrics", None).1).filter(|page| page.contains(&lag)));
    for line in [
        "call_duration_seconds_count{processor=\"main\"} 2",
        "end_to_end_seconds_count{processor=\"main\"} 1",
    ] {
        assert!(page.contains(line), "{page}");
    }
    assert!(!page.contains("secret"));
    let rules = std::fs::read_to_string(root().join("deploy/alerts.yml")).unwrap();
    for name in rules
        .split(|c: char| c != '_' && !c.is_ascii_lowercase())
        .filter(|word| word.starts_with("penstock_"))
    {
        assert!(page.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "{name}");
    }

    // promtool reads the older text format, where a counter's family has the suffix too.
    let counters: Vec<&str> = page
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"))
        .collect();
    let older = counters.iter().fold(page.clone(), |page, name| {
        page.replace(&format!(" {name} "), &format!(" {name}_total "))
    });
    let file = s.dir.path().join("metrics");
    std::fs::write(&file, older).unwrap();
    let mut promtool = Command::new(root().join("target/operations/promtool"));
    promtool
        .args(["check", "metrics"])
        .stdin(Stdio::from(std::fs::File::open(file).unwrap()))
        .succeeds();
}

#[test]
fn a_trace_goes_from_the_record_through_the_call_to_its_request_and_its_output() {
    const TRACE: &str = "0123456789abcdef0123456789abcdef";
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let spans = Arc::new(Mutex::new(Vec::<Value>::new()));
    let collected = spans.clone();
    let collector = Server::start(move |request| {
        assert_eq!((&*request.path, &*request.headers["x-key"]), ("/v1/traces", "hush-hush"));
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        collected
            .lock()
            .unwrap()
            .extend(body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone());
        Reply::ok("{}")
    });
    let service = Server::start(|request| Reply::ok(&request.headers["traceparent"]));
    let header = Header {
        name: "traceparent".into(),
        value: Some(format!("00-{TRACE}-00000000000000aa-01").into()),
    };
    s.produce([
        record("untraced", ""),
        Output { headers: vec![header], ..record(&service.url, "!request=GET") },
    ]);
    let a = s
        .host("a")
        .top("tracing.endpoint", &*collector.url)
        .top("tracing.headers.x-key", "hush-hush")
        .set("allow_http", &*service.url)
        .ready();

    wait_until("two spans", || spans.lock().unwrap().len() == 2);
    let [request, call] = <[Value; 2]>::try_from(spans.lock().unwrap().clone()).unwrap();
    assert_eq!(
        [&call["traceId"], &request["traceId"], &call["parentSpanId"]],
        [TRACE, TRACE, "00000000000000aa"]
    );
    assert_eq!(request["parentSpanId"], call["spanId"]);
    let parent = |span: &Value| format!("00-{TRACE}-{}-01", span["spanId"].as_str().unwrap());
    assert_eq!(a.await_oldest(0, "blocked")["error"], format!("200 {}", parent(&request)));
    let audits = wait_for("both outputs", || {
        Some(s.kafka.read(&s.audit)).filter(|audits| audits.len() == 2)
    });
    assert_eq!(
        audits.iter().filter_map(|audit| audit.header("traceparent")).collect::<Vec<_>>(),
        [parent(&call)]
    );
    assert!(!a.log().contains("hush-hush"));
}

#[test]
fn tracestate_reaches_the_request_and_the_output() {
    const STATE: &str = "vendor=a1,other=b2";
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    // `burst` copies none of the record's headers, so only the host can have added this one.
    let states = Arc::new(Mutex::new(Vec::<Option<String>>::new()));
    let seen = states.clone();
    let service = Server::start(move |request| {
        seen.lock().unwrap().push(request.headers.get("tracestate").cloned());
        Reply::ok("")
    });
    let collector = Server::start(|_| Reply::ok("{}"));
    let parent = "00-0123456789abcdef0123456789abcdef-00000000000000aa-01";
    let headers = [("traceparent", parent), ("tracestate", STATE)]
        .map(|(name, value)| Header { name: name.into(), value: Some(value.into()) });
    s.produce([Output { headers: headers.into(), ..record(&service.url, "!burst=1") }]);
    let setup = s.host("a").top("tracing.endpoint", &*collector.url);
    let _a = setup.set("allow_http", &*service.url).ready();
    s.checker().exactly_once();
    assert_eq!(*states.lock().unwrap(), [Some(STATE.to_owned())]);
    assert_eq!(s.kafka.read(&s.audit)[0].header("tracestate"), Some(STATE));
}

#[test]
fn spans_are_sent_again_to_a_collector_that_is_busy() {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.fill(1, 1, "");
    let bodies = Arc::new(Mutex::new(Vec::<Value>::new()));
    let collected = bodies.clone();
    let collector = Server::start(move |request| {
        let mut bodies = collected.lock().unwrap();
        let status = [429, 503].get(bodies.len()).copied().unwrap_or(200);
        bodies.push(serde_json::from_slice(&request.body).unwrap());
        Reply::With(status, String::new(), "{}".to_owned())
    });
    let a = s.host("a").top("tracing.endpoint", &*collector.url).top("tracing.sample", 1).ready();
    wait_until("the third request", || bodies.lock().unwrap().len() >= 3);
    let bodies = bodies.lock().unwrap().clone();
    assert!(bodies[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][0].is_object());
    assert_eq!([&bodies[1], &bodies[2]], [&bodies[0]; 2]);
    assert!(!a.log().contains("spans are dropped"));
}

#[test]
fn a_collector_that_never_answers_holds_no_record_up() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(12_000, 100, "");
    let collector = Server::start(|_| Reply::Stall(""));
    let a = s.host("a").top("tracing.endpoint", &*collector.url).top("tracing.sample", 1).ready();
    s.checker().exactly_once();
    a.await_log("spans are dropped");
}
