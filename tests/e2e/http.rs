//! What a handler can and cannot reach over HTTP. Every server here is the test's own, on loopback.

use penstock_tests::guest;
use penstock_tests::project::{Project, run};
use penstock_tests::web::{Reply, Request, Server, gzip};
use serde_json::{Value, json};

fn echo(request: Request) -> Reply {
    let header = |name| request.headers.get(name).map_or("none", String::as_str);
    Reply::ok(format!(
        "host={} auth={} bytes={}",
        header("host"),
        header("authorization"),
        request.body.len()
    ))
}

/// The probe rejects with the status and the body when a response comes, and retries when none does.
fn get(url: &str, verdict: &str, reason: &str) -> Value {
    json!({"key": url, "value": "!request=GET", "expect": {"verdict": verdict, "reason": reason}})
}

fn with(mut sample: Value, field: &str, value: impl Into<Value>) -> Value {
    sample[field] = value.into();
    sample
}

/// Returns what the host logged.
#[track_caller]
fn check(settings: &str, samples: &[Value]) -> String {
    let project = Project::named("p");
    let handler = guest("probe");
    project.write(
        "penstock.toml",
        &format!("[processors.p]\ntopics = 'in'\ngroup = 'g'\nhandler = {handler:?}\n{settings}"),
    );
    project.write(
        "records.jsonl",
        &samples.iter().map(|sample| format!("{sample}\n")).collect::<String>(),
    );
    run(&mut project.command("test")).success()
}

#[test]
fn nothing_is_allowed_by_default_and_the_denial_gives_the_line_that_would_allow_it() {
    let server = Server::start(echo);
    let url = &server.url;
    let logged = check("", &[get(&format!("{url}/?token=hunter2"), "retry", "denied")]);
    let line = format!("allow_http = [\"{url}\"]");
    assert!(
        logged.contains(&format!("[processors.p]: {line}")) && !logged.contains("hunter2"),
        "{logged}"
    );
    assert_eq!(server.connections(), 0);
    check(&line, &[get(url, "reject", "200 ")]);
}

#[test]
fn another_port_a_redirect_user_info_and_a_forged_host_give_nothing() {
    let other = Server::start(echo);
    let target = other.url.clone();
    let allowed = Server::start(move |request| match &*request.path {
        "/redirect" => Reply::With(302, format!("location: {target}/\r\n"), String::new()),
        _ => echo(request),
    });
    let [good, bad] = [&allowed, &other].map(|server| server.url.trim_start_matches("http://"));
    check(
        &format!("allow_http = ['http://{good}']"),
        &[
            get(&allowed.url, "reject", &format!("host={good} ")),
            get(&other.url, "retry", "denied"),
            get(&format!("https://{good}"), "retry", "denied"),
            get(&format!("http://{good}/redirect"), "reject", "302"),
            get(&format!("http://{good}@{bad}/"), "retry", "denied"),
            get(&format!("http://{bad}@{good}/"), "retry", "denied"),
            with(get(&other.url, "retry", "the host's to set"), "headers", json!({"Host": good})),
            with(get(&allowed.url, "retry", "the host's to set"), "headers", json!({"Host": bad})),
            with(get(&allowed.url, "retry", "denied"), "value", "!request=CONNECT"),
        ],
    );
    assert_eq!(other.connections(), 0);
}

#[test]
fn allowing_http_opens_no_socket_no_file_and_no_environment() {
    let server = Server::start(echo);
    let reach = format!("!reach={}", server.url.rsplit(':').next().unwrap());
    let nothing = get("", "reject", "files=false sockets=false args=0 env=GRANTED");
    check(
        &format!("allow_http = '{}'\nenv.GRANTED = '1'", server.url),
        &[with(nothing, "value", reach)],
    );
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_wildcard_does_not_reach_loopback() {
    let server = Server::start(echo);
    let by_name = server.url.replace("127.0.0.1", "localhost");
    let wildcard = format!("allow_http = '{}'", server.url.replace("127.0.0.1", "*"));
    let logged =
        check(&wildcard, &[get(&server.url, "retry", "denied"), get(&by_name, "retry", "denied")]);
    assert!(logged.contains("which no wildcard allows"), "{logged}");
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_secret_header_goes_only_to_its_origin_and_cannot_be_echoed_by_trace() {
    let (api, other) = (Server::start(echo), Server::start(echo));
    let settings = format!(
        "allow_http = ['{0}', '{1}']\nhttp.secret_headers.'{0}'.Authorization = 'hunter2'",
        api.url, other.url
    );
    let logged = check(
        &settings,
        &[
            get(&api.url, "reject", "auth=hunter2 "),
            with(
                get(&api.url, "reject", "auth=hunter2 "),
                "headers",
                json!({"authorization": "mine"}),
            ),
            get(&other.url, "reject", "auth=none "),
            with(get(&api.url, "retry", "denied"), "value", "!request=TRACE"),
        ],
    );
    assert!(!logged.contains("hunter2"));
}

#[test]
fn tls_needs_a_trusted_certificate_for_the_right_name() {
    let dir = tempfile::tempdir().unwrap();
    let server = Server::start_tls(dir.path(), echo);
    let by_name = server.url.replace("127.0.0.1", "localhost");
    let allow = format!("allow_http = ['{}', '{by_name}']", server.url);
    check(&allow, &[get(&server.url, "retry", "certificate")]);
    let trusting = format!("{allow}\nhttp.ca_file = {:?}", dir.path().join("ca.pem"));
    check(
        &trusting,
        &[get(&server.url, "reject", "200 "), get(&by_name, "retry", "hostname mismatch")],
    );
}

#[test]
fn bodies_and_requests_are_bounded_and_connections_are_reused() {
    let server = Server::start(|request| match &*request.path {
        "/large" => Reply::ok("x".repeat(200_001)),
        _ => echo(request),
    });
    let url = &server.url;
    let settings =
        format!("allow_http = '{url}'\nhttp = {{ max_body = '200 kB', max_requests = 50 }}");
    let burst = |count: u32, verdict, reason| {
        with(get(url, verdict, reason), "value", format!("!burst={count}"))
    };
    check(
        &settings,
        &[burst(50, "ack", ""), burst(50, "ack", ""), burst(51, "retry", "max_requests")],
    );
    // A new request can come a moment before the last one's connection is back in the pool.
    assert!(server.connections() < 15, "{}", server.connections());
    let post = |bytes, verdict, reason| {
        with(get(url, verdict, reason), "value", format!("!request=POST|{}", "x".repeat(bytes)))
    };
    check(
        &settings,
        &[
            post(200_000, "reject", "bytes=200000"),
            post(200_001, "retry", "max_body"),
            get(&format!("{url}/large"), "retry", "max_body"),
        ],
    );
}

#[test]
fn a_compressed_response_is_unpacked_within_max_body() {
    let server = Server::start(|request| {
        let packed = |body| Reply::Bytes("content-encoding: GZIP\r\n", body);
        match &*request.path {
            "/fits" => packed([gzip(b"two "), gzip(b"members"), gzip(&[b' '; 99_989])].concat()),
            "/bomb" => packed(gzip(&[b' '; 100_001])),
            "/cut" => packed(gzip(b"half a payment")[..20].to_vec()),
            "/empty" => packed(Vec::new()),
            // "hello" in zlib's format.
            "/deflate" => Reply::Bytes(
                "content-encoding: deflate\r\n",
                b"\x78\x9c\xcb\x48\xcd\xc9\xc9\x07\x00\x06\x2c\x02\x15".to_vec(),
            ),
            _ => Reply::ok(
                ["user-agent", "accept-encoding"].map(|name| &*request.headers[name]).join(" "),
            ),
        }
    });
    let at = |path: &str, verdict, reason| get(&format!("{}{path}", server.url), verdict, reason);
    let own = json!({"user-agent": "mine", "accept-encoding": "identity"});
    check(
        &format!("allow_http = '{}'\nhttp.max_body = '100 kB'", server.url),
        &[
            at("/fits", "reject", "200 two members "),
            at("/bomb", "retry", "max_body"),
            at("/cut", "retry", "compressed body is damaged"),
            at("/empty", "reject", "200"),
            at("/deflate", "reject", "200 hello"),
            at("/", "reject", concat!("200 penstock/", env!("CARGO_PKG_VERSION"), " gzip")),
            with(at("/", "reject", "200 mine identity"), "headers", own),
        ],
    );
}
