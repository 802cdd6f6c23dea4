use std::os::unix::fs::PermissionsExt;

use penstock_tests::*;

#[test]
fn status_needs_the_token_and_probes_do_not() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    s.fill(3, 3, "");
    let a = s.host("a").own_compile_cache().top("admin.token", ()).ready();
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
    assert!(status.contains(r#""source":"api","deployed_at":"2026-01-02T03:04:05Z""#), "{status}");
}

#[test]
fn every_route_of_the_api_refuses_a_missing_and_a_wrong_token() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = s.host("a").ready();
    let document: serde_json::Value =
        serde_json::from_str(&a.get("/api/v1/openapi.json", Some(TOKEN)).1).unwrap();
    let paths = document["paths"].as_object().unwrap();
    let described = paths.iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| (method.to_uppercase(), path.replace("{processor}", "main")))
    });
    let routes: Vec<_> =
        described.chain([("GET".to_owned(), "/api/v1/openapi.json".to_owned())]).collect();
    assert_eq!(routes.len(), 26);
    for (method, path) in &routes {
        for token in [None, Some("a-token-for-testz"), Some(&TOKEN[1..]), Some("")] {
            assert_eq!(a.request(method, path, token, "").0, 401, "{method} {path}");
        }
        // All that a page from elsewhere can send without asking first.
        let forged = format!(
            "{method} {path}?token={TOKEN} HTTP/1.0\r\nOrigin: http://elsewhere.test\r\nCookie: token={TOKEN}\r\n\r\n"
        );
        for answer in [a.exchange(&forged), a.exchange(&forged.replacen(method, "OPTIONS", 1))] {
            assert!(answer.contains(" 401 ") && !answer.contains("access-control"), "{answer}");
        }
    }
    assert!(a.logged("admin request").is_empty() && a.status()["paused"] == false);
    for (method, path) in &routes {
        assert!(
            ![401, 404, 405, 500].contains(&a.request(method, path, Some(TOKEN), "").0),
            "{method} {path}"
        );
    }
    let posts = routes.iter().filter(|route| route.0 == "POST").count();
    wait_until("the log's thread", || a.logged("admin request").len() >= posts);
    assert_eq!(a.logged("admin request").len(), posts);
}

#[test]
fn uploads_are_refused_at_once_past_their_size_and_beyond_the_first() {
    use std::io::Write;

    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let (a, path) = (s.host("a").ready(), "/api/v1/processors/main/versions");
    let head = |bytes: usize| {
        format!(
            "POST {path} HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {bytes}\r\n\r\n"
        )
    };
    assert!(a.exchange(&head((256 << 20) + 1)).contains("256 MiB"));
    let mut unfinished = std::net::TcpStream::connect(a.address()).unwrap();
    unfinished.write_all(head(100).as_bytes()).unwrap();
    wait_until("a second upload to be refused", || {
        a.request("POST", path, Some(TOKEN), "").0 == 429
    });
    drop(unfinished);
    wait_until("the next to be taken", || a.request("POST", path, Some(TOKEN), "").0 == 400);
}

#[test]
fn commands_find_the_token_and_the_certificate_of_a_host_with_tls() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let setup = s
        .host("a")
        .top("admin.token", ())
        .top("admin.tls.cert_file", "../ca.pem")
        .top("admin.tls.key_file", "../key.pem");
    assert!(setup.command("check").fails().contains("for TLS"));
    web::make_certificate(s.dir.path());
    let a = setup.start();
    let status = format!("status --admin https://{}", a.address());
    wait_until("the host to run", || setup.command(&status).succeeds().contains("running"));
    let mut untrusting = std::process::Command::new(binary());
    assert!(
        untrusting
            .args(status.split(' '))
            .env("PENSTOCK_TOKEN", TOKEN)
            .fails()
            .contains("certificate")
    );
    assert!(a.command("status").fails().contains("https://"));
}

#[test]
fn the_token_that_can_only_read_changes_nothing_and_signs_in_as_itself() {
    const READER: &str = "a-token-that-only-reads";
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let a = s.host("a").top("admin.read_token", READER).ready();
    let document: serde_json::Value =
        serde_json::from_str(&a.get("/api/v1/openapi.json", Some(READER)).1).unwrap();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let is_post = methods.get("post").is_some();
        let path = path.replace("{processor}", "main");
        let code = a.request(if is_post { "POST" } else { "GET" }, &path, Some(READER), "").0;
        assert_eq!([401, 403].contains(&code), is_post && !path.ends_with("/tickets"), "{path}");
    }

    let link = a.command("dashboard --print").env("PENSTOCK_TOKEN", READER).succeeds();
    let ticket = &link.split_once("#ticket=").unwrap().1[..32];
    let sign_in = || a.request("POST", "/sign-in", None, &format!(r#"{{"ticket": "{ticket}"}}"#));
    assert_eq!(sign_in(), (200, format!(r#"{{"token":"{READER}"}}"#)));
    assert_eq!(sign_in().0, 401);
    assert!(!link.contains(READER) && !a.log().contains(READER) && !a.log().contains(ticket));
}
