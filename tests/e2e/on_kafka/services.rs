//! Services behind a login, a certificate or a proxy, and the cache.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use penstock_core::{Header, Output};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;

const SECRET: &str = "hunter2+/=";

/// An issuer, and a service that takes only its latest token.
#[derive(Default)]
struct Logins {
    secret: String,
    tokens: u32,
    token_requests: u32,
    is_revoked: bool,
    /// The body of each request that the service took, and the number that it refused.
    taken: Vec<Vec<u8>>,
    refused: u32,
}

fn behind_a_login(s: &Scenario, handler: &str) -> (Arc<Mutex<Logins>>, Server, HostSetup) {
    let logins =
        Arc::new(Mutex::new(Logins { secret: "hunter2%2B%2F%3D".to_owned(), ..Logins::default() }));
    let shared = logins.clone();
    let server = Server::start(move |request| {
        let (mut logins, given) =
            (shared.lock(), request.headers.get("authorization").cloned().unwrap_or_default());
        if request.path == "/token/" {
            logins.token_requests += 1;
            if given
                != format!("Basic {}", BASE64_STANDARD.encode(format!("shop:{}", logins.secret)))
            {
                return Reply::With(
                    401,
                    String::new(),
                    format!(r#"{{"error": "invalid_client", "error_description": "{SECRET}"}}"#),
                );
            }
            assert_eq!(request.body, b"grant_type=client_credentials&scope=read+write");
            (logins.tokens, logins.is_revoked) = (logins.tokens + 1, false);
            return Reply::ok(format!(
                r#"{{"access_token": "opaque-{}", "expires_in": "3600"}}"#,
                logins.tokens
            ));
        } else if logins.is_revoked || given != format!("Bearer opaque-{}", logins.tokens) {
            logins.refused += 1;
            return Reply::With(401, String::new(), String::new());
        }
        logins.taken.push(request.body);
        Reply::ok("")
    });
    s.input(2);
    let (key, url) = (|name| format!("http.oauth.'{}'.{name}", server.url), &server.url);
    let setup = (s.host_with_dead_letters("a").set("handler", guest(handler).to_str()))
        .top("host.auto_reload", true)
        .set("allow_http", &**url)
        .set("env.SINK", &**url)
        .set(&key("token_url"), format!("{url}/token/"))
        .set(&key("client_id"), "shop")
        .set(&key("client_secret"), "${file:../secret}")
        .set(&key("scope"), "read write");
    fs::write(s.dir.path().join("secret"), SECRET).unwrap();
    (logins, server, setup)
}

#[test]
fn ten_thousand_records_take_one_token_and_a_revoked_one_is_replaced_once() {
    let s = Scenario::new(Protocol::Consumer);
    let (logins, server, setup) = behind_a_login(&s, "waiter");
    s.fill(10_000, 1000, "deliver");
    let a = setup.set("env.AUDIT", "").set("max_attempts", 1).start();
    a.await_number("totals/finished", 10_000);
    assert_eq!((a.number("totals/acks"), logins.lock().token_requests), (10_000, 1));

    logins.lock().is_revoked = true;
    s.fill(200, 200, &format!("sleep_until={};deliver", now_ms() + 2000));
    a.await_number("totals/finished", 10_200);
    let logins = logins.lock();
    assert_eq!(
        (a.number("totals/acks"), logins.token_requests, logins.taken.len()),
        (10_200, 2, 10_200)
    );
    assert!((1..=200).contains(&logins.refused) && !a.log().contains("opaque-"));
    let counted = format!(
        r#"penstock_http_requests_total{{processor="main",origin="{}",status="200"}} 10200"#,
        server.url
    );
    assert!(a.get("/metrics", Some(TOKEN)).1.contains(&counted));
}

#[test]
fn a_rotated_secret_is_taken_up_and_an_issuer_may_want_it_unencoded() {
    let s = Scenario::new(Protocol::Consumer);
    let (logins, server, setup) = behind_a_login(&s, "probe");
    logins.lock().secret = "next+/=".to_owned();
    let a = setup.set("max_attempts", 0).start();
    s.fill(1, 1, "deliver");
    a.await_log("it answers 401 (invalid_client); check `client_id`");
    fs::write(s.dir.path().join("secret"), "next+/=\n").unwrap();
    s.checker().await_commits();

    // A plain handler streams its body, which the host has to send a second time.
    logins.lock().is_revoked = true;
    s.produce([record(&server.url, format!("!request=POST|{}", "x".repeat(100_000)))]);
    a.await_number("totals/finished", 2);
    assert_eq!(logins.lock().taken[1].len(), 100_000);
    assert!(!a.log().contains("hunter2") && !a.log().contains("next+"));
}

#[test]
fn a_token_that_was_refused_once_stays_in_use_while_the_issuer_gives_no_other() {
    let s = Scenario::new(Protocol::Consumer);
    let (logins, _server, setup) = behind_a_login(&s, "probe");
    let a = setup.set("max_attempts", 0).start();
    s.fill(1, 1, "deliver");
    a.await_number("totals/finished", 1);
    logins.lock().secret.clear();
    logins.lock().is_revoked = true;
    s.fill(1, 1, "deliver");
    a.await_log("invalid_client");
    logins.lock().is_revoked = false;
    a.await_number("totals/finished", 2);
    assert_eq!(logins.lock().tokens, 1);
}

/// What the probe says of each GET: a URL, and its headers.
fn answers(s: &Scenario, host: &Host, requests: &[(&str, &[(&str, &str)])]) -> Vec<String> {
    let (before, letters) = (host.number("totals/finished"), s.kafka.read(&s.dead_letters).len());
    s.produce(requests.iter().map(|(url, headers)| {
        let headers = headers.iter().map(|(name, value)| Header {
            name: name.as_bytes().into(),
            value: Some(value.as_bytes().into()),
        });
        Output { headers: headers.collect(), ..record(url, "!request=GET") }
    }));
    host.await_number("totals/finished", before + requests.len() as u64);
    let mut letters = s.kafka.read(&s.dead_letters).split_off(letters);
    letters.sort_by_key(|letter| {
        letter.header("__dlq.errors.offset").unwrap().parse::<i64>().unwrap()
    });
    letters
        .iter()
        .map(|letter| letter.header("__dlq.errors.message").unwrap().trim().to_owned())
        .collect()
}

fn asking(s: &Scenario, origins: &[&str]) -> HostSetup {
    s.input(1);
    let setup =
        s.host_with_dead_letters("a").set("handler", guest("waiter").to_str()).set("env.AUDIT", "");
    setup.set("allow_http", origins).set("ordering", "none").set("max_attempts", 1)
}

#[test]
fn nginx_gets_http_2_and_each_origins_own_certificate_also_after_a_rotation() {
    let (s, nginx) = (Scenario::new(Protocol::Consumer), Served::web(&["tls"]));
    let (guarded, open) = (nginx.get("TLS_URL"), nginx.get("TLS_OPEN_URL"));
    let rotate = |client: u8| {
        for (part, file) in [("CERT", "client.crt"), ("KEY", "client.key")] {
            fs::copy(nginx.get(&format!("CLIENT_{client}_{part}")), s.dir.path().join(file))
                .unwrap();
        }
    };
    rotate(1);
    let other_name = guarded.replace("127.0.0.1", "localhost");
    let setup = (asking(&s, &[guarded, open, &other_name])
        .set("http.ca_file", nginx.get("TLS_CA")))
    .top("host.auto_reload", true)
    .set(&format!("http.client_certs.'{guarded}'.cert_file"), "../client.crt")
    .set(&format!("http.client_certs.'{guarded}'.key_file"), "../client.key");
    let a = setup.ready();
    let said = answers(&s, &a, &[(guarded, &[]), (open, &[]), (&other_name, &[])]);
    assert!(
        said[..2] == ["200 HTTP/2.0 CN=first", "200 HTTP/2.0 -"] && said[2].starts_with("400 "),
        "{said:?}"
    );

    // nginx retires each connection after 50 requests, with others under way.
    let said = answers(&s, &a, &[(guarded, &[][..]); 1000]);
    assert_eq!(said.iter().find(|answer| *answer != "200 HTTP/2.0 CN=first"), None);
    assert_eq!(nginx.read("TLS_LOG").matches("CN=first 200").count(), 1001);

    rotate(2);
    a.await_log("\"reloaded\"");
    wait_until("the new certificate", || {
        answers(&s, &a, &[(guarded, &[])]) == ["200 HTTP/2.0 CN=second"]
    });
    a.reload(&setup.set("http.http2", false));
    wait_until("the older protocol", || answers(&s, &a, &[(open, &[])]) == ["200 HTTP/1.1 -"]);
}

#[test]
fn squid_gets_the_password_decoded_no_origin_sees_it_and_the_allow_list_holds() {
    let (s, nginx) = (Scenario::new(Protocol::Consumer), Served::web(&["tls"]));
    let squid = Served::web(&["proxy", "--user", "shop", "--password", "hunter2@/:+%"]);
    let echo = || {
        Server::start(|request| {
            Reply::ok(request.headers.get("proxy-authorization").map_or("-", String::as_str))
        })
    };
    let (plain, direct, unlisted, secure) =
        (echo(), echo(), echo(), format!("{}/echo-proxy-auth", nginx.get("TLS_OPEN_URL")));
    let [wildcard, by_name] =
        ["*", "localhost"].map(|host| unlisted.url.replace("127.0.0.1", host));
    let setup = (asking(&s, &[&plain.url, &direct.url, nginx.get("TLS_OPEN_URL"), &wildcard]))
        .set("http.ca_file", nginx.get("TLS_CA"))
        .set("http.proxy", format!("http://shop:hunter2%40%2F%3A+%25@{}", squid.get("PROXY")))
        .set("http.no_proxy", &*direct.url);
    let a = setup.ready();
    let said = answers(
        &s,
        &a,
        &[
            (&plain.url, &[]),
            (&secure, &[]),
            (&direct.url, &[]),
            (&unlisted.url, &[]),
            (&by_name, &[]),
        ],
    );
    assert!(
        said[..3] == ["200 -"; 3] && said[3..].iter().all(|answer| answer.contains("denied")),
        "{said:?}"
    );
    let mut carried = Vec::from_iter(squid.read("PROXY_LOG").lines().map(str::to_owned));
    carried.sort();
    assert_eq!(
        carried,
        [nginx.get("TLS_OPEN_URL").replace("https://", "CONNECT "), format!("GET {}/", plain.url)]
    );
    assert_eq!(unlisted.connections(), 0);

    // The proxy must not read a secret, since its error pages quote the request.
    a.reload(
        &setup.clone().set(&format!("http.secret_headers.'{}'.x-api-key", plain.url), "hunter2"),
    );
    wait_until("a tunnel", || {
        answers(&s, &a, &[(&plain.url, &[])]) == ["200 -"]
            && squid.read("PROXY_LOG").contains(&plain.url.replace("http://", "CONNECT "))
    });

    a.reload(&setup.set("http.proxy", format!("shop:hunter2@{}", squid.get("PROXY"))));
    wait_until("the refusals", || {
        answers(&s, &a, &[(&plain.url, &[]), (&secure, &[])])
            .iter()
            .all(|answer| answer.contains("the proxy refuses the login"))
    });
    assert!(!a.log().contains("hunter2"));
}

#[test]
fn the_cache_merges_and_keeps_only_what_is_the_same_and_may_be_kept() {
    let counts = Mutex::new(BTreeMap::<String, u32>::new());
    let server = Server::start(move |request| {
        let count =
            *counts.lock().entry(request.path.clone()).and_modify(|count| *count += 1).or_insert(1);
        sleep_ms(300);
        let who = ["authorization", "accept-language"]
            .map(|name| request.headers.get(name).map_or("", String::as_str));
        let (status, header) = match &*request.path {
            "/nonce" => (200, "cache-control: no-store"),
            "/stale" => (200, "cache-control: max-age=60\r\nage: 60"),
            "/down" => (503, "retry-after: 1"),
            _ => (200, "vary: accept-language"),
        };
        let padding = if request.path == "/large" { 2 << 20 } else { 0 };
        let shown = if who == ["", ""] { count.to_string() } else { who.concat() };
        Reply::With(status, format!("{header}\r\n"), format!("{shown}{}", " ".repeat(padding)))
    });
    let s = Scenario::new(Protocol::Consumer);
    let a = asking(&s, &[&server.url]).set("http.cache.ttl", "1h").ready();
    let ask = |path: &str, times| {
        let mut said = answers(&s, &a, &vec![(&*format!("{}{path}", server.url), &[][..]); times]);
        said.sort();
        Vec::from_iter(said.iter().map(|answer| answer[..5].to_owned()))
    };
    assert_eq!([ask("/rate", 100), ask("/rate", 100)], [["200 1"; 100]; 2]);
    for path in ["/nonce", "/large"] {
        assert_eq!(ask(path, 3), ["200 1", "200 2", "200 3"]);
    }
    assert_eq!(
        [ask("/stale", 1), ask("/stale", 1), ask("/down", 1), ask("/down", 1)].concat(),
        ["200 1", "200 2", "503 1", "503 2"]
    );

    let url = format!("{}/rate", server.url);
    let differing: [(&str, &[_]); 4] = [
        (&url, &[("authorization", "a")]),
        (&url, &[("authorization", "b")]),
        (&url, &[("accept-language", "de")]),
        (&url, &[("accept-language", "fr")]),
    ];
    assert_eq!(
        [answers(&s, &a, &differing), answers(&s, &a, &differing)],
        [["200 a", "200 b", "200 de", "200 fr"]; 2]
    );
    let before = a.number("totals/finished");
    s.produce([record(&url, "!request=PUT")]);
    a.await_number("totals/finished", before + 1);
    assert_eq!(ask("/rate", 1), ["200 7"]);
    assert!(a.get("/metrics", Some(TOKEN)).1.contains(&format!(
        "cache_hits_total{{processor=\"main\",origin=\"{}\"}} 203",
        server.url
    )));
}
