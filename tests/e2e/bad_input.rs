//! Configurations and handlers that are refused, and sloppy ones that are not.

use std::fs;
use std::process::{Command, Output};

use penstock_tests::{binary, guest};
use tempfile::TempDir;

/// The processor's table starts on line 4, and `extra` on line 8.
fn config(extra: &str) -> String {
    format!(
        "[kafka]\nbrokers = [\"127.0.0.1:1\"]\n\n[processors.p]\ntopics = [\"in\"]\ngroup = \"g\"\nhandler = \"h.wasm\"\n{extra}\n"
    )
}

fn penstock(command: &str, config: impl AsRef<[u8]>, handler: Option<&[u8]>) -> Output {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("c.toml"), config).unwrap();
    fs::write(dir.path().join("secret"), "from a file\r\n").unwrap();
    if let Some(bytes) = handler {
        fs::write(dir.path().join("h.wasm"), bytes).unwrap();
    }
    Command::new(binary())
        .args([command, "--config", "c.toml"])
        .current_dir(&dir)
        .env("SET", "16")
        .env("XDG_CACHE_HOME", dir.path())
        .output()
        .unwrap()
}

#[track_caller]
fn assert_refused(output: &Output, line: usize, problem: &str, fix: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    let (first, second) =
        said.split_once("\n  fix: ").unwrap_or_else(|| panic!("no fix for {problem:?} in: {said}"));
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(
        first.contains(&format!("c.toml:{line}: "))
            && first.contains(problem)
            && second.contains(fix),
        "{said}"
    );
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_bad_setting_is_refused_with_its_line_and_its_fix() {
    let cases = [
        ("[fleet]\nname = \"pay\"", 8, "needs `admin.token`", "the same"),
        ("[fleet]\nname = \"my fleet\"", 9, "fleet name", "letters"),
        (
            "[admin]\ntoken = \"hunter2-hunter2-hunter2\"\nread_token = \"hunter2-hunter2-hunter2\"",
            10,
            "could change everything",
            "of its own",
        ),
        (
            "[admin]\ntoken = \"hunter2-hunter2-hunter2\"\n[fleet]\nname = \"f\"\nearlier_tokens = [\"hunter2\"]",
            12,
            "too short",
            "16 or more",
        ),
        (
            "[admin]\ntoken = \"hunter2-hunter2-hunter2\"\n[fleet]\nname = \"f\"\nearlier_tokens = { old = \"hunter2\" }",
            12,
            "list",
            "[",
        ),
        ("rate_limit = 0", 8, "is not a rate", "leave it out"),
        ("rate_limit = \"5/fortnight\"", 8, "is not a rate", "600/min"),
        ("max_concurrency = 4", 8, "no effect", "auto"),
        (
            "concurrency = \"auto\"\nmax_concurrency = 4\nmin_concurrency = 5",
            10,
            "out of range",
            "1 to 4",
        ),
        ("key_quota = { rate = 1, shaping_rate = 1 }", 8, "no `shaping_topic`", "add one"),
        ("key_quota = { rate = 1, shaping_topic = \"in\" }", 8, "another use for in", "of its own"),
        (
            "key_blocklist = { keys = [\"a\"], action = \"dead-letter\" }",
            8,
            "no `dead_letter_topic`",
            "add",
        ),
        (
            "key_blocklist = { keys_base64 = [\"?\"], action = \"skip\" }",
            8,
            "not base64",
            "alphabet",
        ),
        ("ordering = \"none\"\ncompaction.linger = \"1s\"", 9, "by key", "ordering"),
        ("ordering = \"none\"\nkey_quota.rate = 1", 9, "in order", "shaping_topic"),
        ("retry_topics = { a = 5 }", 8, "not a duration", "1m"),
        ("retry_topics = { a = \"1m\", b = \"60s\" }", 8, "one tier too many", "another delay"),
        ("broadcast = true\nretry_topics = { a = \"1m\" }", 9, "own copies", "remove"),
        ("[tracing]\nendpoint = \"http://u:hunter2@localhost\"", 9, "user-info", "headers"),
        ("concurency = 4", 8, "unknown key `concurency`", "`concurrency`"),
        ("allow_http = \"example.com\"", 8, "does not start with https://", "https://api"),
        ("allow_http = \"https://u:hunter2@example.com\"", 8, "user-info", "https://api"),
        ("allow_http = \"https://example.com/hunter2\"", 8, "has a path", "https://api"),
        (
            "http.secret_headers.\"https://a.example\".A = \"hunter2\"",
            8,
            "not allowed",
            "`allow_http`",
        ),
        (
            "allow_http = \"https://*\"\nhttp.secret_headers.\"https://*\".A = \"hunter2\"",
            9,
            "wildcard",
            "one origin",
        ),
        (
            "allow_http = \"https://*\"\nhttp.secret_headers.\"https://a\".A = \"hunter2\\n\"",
            9,
            "not a valid header",
            "one line",
        ),
        ("http.ca_file = \"secret\"", 8, "no certificate", "PEM"),
        ("batch.max_records = 0", 8, "out of range", "1 to"),
        ("breaker = \"sometimes\"", 8, "not a choice", "true, false"),
        ("breaker = 3", 8, "wrong type", "a table, true or false"),
        ("breaker = { min_kyes = 1 }", 8, "unknown key `min_kyes`", "`min_keys`"),
        ("[host]\ncompile_timeout = 30", 9, "has no unit", "\"30s\""),
        ("[host]\ncompile_timeout = \"0s\"", 9, "out of range", "1ms to"),
        ("[host]\ncompile_memory = \"1KiB\"", 9, "out of range", "1.0 MiB to"),
        ("[kafak]", 8, "unknown key `kafak`", "`kafka`"),
        ("backoff = { inital = \"1s\" }", 8, "unknown key `inital`", "`initial`"),
        ("ack_timeout = 30", 8, "has no unit", "\"30s\""),
        ("ack_timeout = \"30\"", 8, "has no unit", "\"30s\""),
        ("ack_timeout = 30s", 8, "", "quotes"),
        ("ack_timeout = \"0s\"", 8, "out of range", "1ms to"),
        ("memory_limit = 64", 8, "has no unit", "\"64MiB\""),
        ("group_protocol = \"ZooKeeper\"", 8, "no ZooKeeper servers", "[zookeeper]"),
        ("[zookeeper]\nservers = \"127.0.0.1:1/kafka\"", 9, "has a path", "`chroot`"),
        (
            "[zookeeper]\nservers = \"127.0.0.1:1\"\nauth = \"hunter2\"",
            10,
            "no colon",
            "user:password",
        ),
        ("concurrency\u{a0}= 4", 8, "a no-break space (U+00A0) in column 12", "plain space"),
        ("concurrency =\u{a0}4", 8, "a no-break space", "plain space"),
        ("\u{a0}\u{a0}concurrency = 4", 8, "a no-break space", "plain space"),
        ("\u{200b}concurrency = 4", 8, "an invisible character (U+200B)", "delete"),
        ("env.A = “hunter2”", 8, "a curly quote", "straight"),
        ("concurrency = 0", 8, "out of range", "1 to 10000"),
        ("ordering = \"keyed\"", 8, "not a choice", "key, partition, none"),
        ("env = { A = \"${UNSET_FOR_SURE}\" }", 8, "UNSET_FOR_SURE is not set", "set it"),
        ("env = { A = \"${file:nowhere}\" }", 8, "nowhere", "path"),
        ("env = \"hunter2\"", 8, "wrong type", "give"),
        ("env = { A = \"hunter2 }", 8, "", "TOML"),
        ("on_failure = \"dead-letter\"", 8, "no `dead_letter_topic`", "add `dead_letter_topic`"),
        ("dead_letter_topic = \"d\"\non_failure = \"skip\"", 9, "never use it", "remove one"),
        ("dead_letter_topic = \"in\"", 8, "its own dead-letter topic", "choose a topic"),
        ("backoff = { initial = \"1m\", max = \"1s\" }", 8, "longer than", "lower `initial`"),
        ("memory_limit = \"3GiB\"", 8, "guest_memory", "raise"),
        ("env.A = \"${A:-${B}}\"", 8, "inside another", "plain text"),
        ("formats.in.value = \"registry\"", 8, "names no registry", "[schema_registry]"),
        (
            "formats.ni.value = \"registry\"\n[schema_registry]\nurl = \"http://a\"",
            8,
            "neither reads nor writes ni",
            "correct",
        ),
        (
            "formats.in.subject = \"s\"\n[schema_registry]\nurl = \"http://a\"",
            8,
            "is not typed",
            "value = ",
        ),
        (
            "formats.in = { value = \"registry\", register = true }\n[schema_registry]\nurl = \"http://a\"",
            8,
            "in a file",
            "`schema`",
        ),
        ("[schema_registry]\nurl = \"https://u:hunter2@a\"", 9, "user-info", "`password`"),
        (
            "[schema_registry]\nurl = \"https://a\"\npassword = \"hunter2\"",
            8,
            "half a login",
            "`username`",
        ),
        (
            "http.proxy = \"socks5://u:hunter2@a:1\"",
            8,
            "does not start with http://",
            "proxy.example",
        ),
        (
            "http.oauth.\"https://a\" = { token_url = \"https://b\", client_id = \"c\", client_secret = \"hunter2\" }",
            8,
            "not allowed",
            "`allow_http`",
        ),
        (
            "http.client_certs.\"https://a\".cert_file = \"secret\"",
            8,
            "holds no certificate",
            "PEM",
        ),
        ("outputs = [\"a b\"]", 8, "not a valid topic name", "letters"),
        (
            "[processors.p.kafka_properties]\n\"enable.auto.commit\" = true",
            9,
            "unfinished records",
            "remove it",
        ),
        ("[processors.p.kafka_properties]\ntopic.acks = 0", 9, "lost or reordered", "remove it"),
        (
            "[processors.p.kafka_properties]\n\"sasl.pasword\" = \"hunter2\"",
            9,
            "not a librdkafka property",
            "correct it",
        ),
        (
            "kafka_properties = { \"security.protocol\" = \"ssl\", \"ssl.ca.location\" = \"nowhere\" }",
            8,
            "ssl.ca.location",
            "correct",
        ),
        (
            "kafka_properties = { \"max.poll.interval.ms\" = 10000, \"session.timeout.ms\" = 6000 }",
            8,
            "outlast",
            "drain_timeout",
        ),
        (
            "[processors.q]\ntopics = [\"in\"]\nhandler = \"h.wasm\"\ngroup = \"g\"",
            11,
            "both use the group",
            "of its own",
        ),
        (
            "[processors.q]\ntopics = [\"^in\"]\nhandler = \"h\"\ngroup = \"q\"\ndead_letter_topic = \"in.dlq\"",
            12,
            "its own",
            "choose",
        ),
        (
            "[processors.q]\ntopics = [\"^(\"]\nhandler = \"h\"\ngroup = \"q\"",
            9,
            "not valid",
            "regular expression",
        ),
        (
            "[processors.q]\ntopics = [\"in\"]\nhandler = \"h\"",
            8,
            "`group` is missing",
            "add `group`",
        ),
        ("[[fleet]]\nname = \"f\"", 8, "a list of tables", "single brackets"),
        ("[[processors.q]]\ngroup = \"q\"", 8, "a list of tables", "single brackets"),
    ];
    for (extra, line, problem, fix) in cases {
        assert_refused(&penstock("check", config(extra), None), line, problem, fix);
    }
}

#[test]
fn kafka_settings_with_no_plain_meaning_are_refused_by_name() {
    let login = "sasl.username = 'u'\nsasl.password = 'hunter2'";
    let cases = [
        (
            format!("{login}\nsecurity.protocol = 'SASL_SSL'"),
            "sasl.mechanism is missing",
            "SCRAM-SHA-512",
        ),
        (
            format!("{login}\nsasl.mechanism = 'PLAIN'\nsecurity.protocol = 'PLAINTEXT'"),
            "would not use it",
            "SASL_SSL",
        ),
        ("security.protocol = 'SASL_SSL'".into(), "there is no login", "sasl.username"),
        ("sasl.mechanism = 'GSSAPI'".into(), "Kerberos is not built in", "SCRAM"),
        ("sasl.mechanism = 'AWS_MSK_IAM'".into(), "needs its region", "aws_iam.region"),
        (
            "sasl.jaas.config = 'a.ScramLoginModule required username=\"u\" password=\"hunter2\";'"
                .into(),
            "sasl.mechanism is missing",
            "SCRAM",
        ),
        (
            "sasl.jaas.config = 'a.PlainLoginModule required username=\"u\" password=\"hunter2;'"
                .into(),
            "not a login module",
            "username=",
        ),
        ("ssl.truststore.location = 'trust.jks'".into(), "only Java reads", "keytool"),
        (
            "value.deserializer = 'io.confluent.KafkaAvroDeserializer'".into(),
            "class of Java",
            "`formats`",
        ),
        ("ssl.keystore.location = 'key.jks'".into(), "only Java reads", "PKCS12"),
        (
            "sasl.jaas.config = 'a.IAMLoginModule required awsRoleArn=x;'".into(),
            "awsRoleArn",
            "role_arn",
        ),
        (
            "sasl.oauthbearer.scope = 's'\n[kafka.aws_iam]\nregion = 'r'".into(),
            "has another",
            "keep either",
        ),
        ("acks = 1".into(), "lost or reordered", "remove it"),
        ("bootstrap.servers = 'other:1'".into(), "differs from `kafka.brokers`", "remove one"),
    ];
    let refused = |text: String, problem, fix| {
        let said = String::from_utf8(penstock("check", text, None).stderr).unwrap();
        let (first, second) = said.split_once("\n  fix: ").unwrap_or_default();
        assert!(
            first.contains(problem) && second.contains(fix) && !said.contains("hunter2"),
            "{said}"
        );
    };
    for (properties, problem, fix) in cases {
        refused(config(&format!("[kafka.properties]\n{properties}")), problem, fix);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for rest in ["hunter2+/=", "hunter2.abc", "Ab.hunter2=x", "password=\"hunter2\";"] {
        fs::write(&file, format!("sasl.password=\n{rest}\n")).unwrap();
        let line = format!("[kafka]\nproperties_file = {:?}", file.path());
        refused(config("").replace("[kafka]", &line), "is not a property", "backslash");
    }
    for (broker, problem, fix) in [
        ("kafka+ssl://u:hunter2@a:1", "a login in its URL", "sasl.username"),
        ("https://a:443", "other than Kafka's own protocol", "bootstrap server"),
        (
            "Endpoint=sb://a/;SharedAccessKey=hunter2",
            "Event Hubs connection string",
            "$ConnectionString",
        ),
    ] {
        refused(config("").replace("127.0.0.1:1", broker), problem, fix);
    }
}

#[test]
fn a_bad_handler_is_refused_before_any_group_is_joined() {
    let good = fs::read(guest("bare")).unwrap();
    let replaced = |from: &[u8], to: &[u8]| {
        let mut bytes = good.clone();
        for at in (0..good.len() - from.len()).filter(|&at| good[at..].starts_with(from)) {
            bytes[at..at + to.len()].copy_from_slice(to);
        }
        bytes
    };
    let cases: [(Option<&[u8]>, _, _); 7] = [
        (None, "does not exist", "build the handler"),
        (Some(b"fn main() {}"), "is not WebAssembly", "compiled .wasm"),
        (Some(b"\0asm\x01\0\0\0"), "core WebAssembly module", "wasm32-wasip2"),
        (Some(b"\0asm\x0d\0\x01\0"), "does not export penstock:handler/single", "world `handler`"),
        (Some(&good[..good.len() / 2]), "not a valid component", "build it again"),
        (Some(&replaced(b"throttled", b"different")), "another type", "world `handler`"),
        (
            Some(&replaced(b"wasi:cli/environment", b"acme:cli/environment")),
            "does not provide",
            "WASI 0.2",
        ),
    ];
    for (handler, problem, fix) in &cases {
        for command in ["check", "run"] {
            let output = penstock(command, config("[admin]\nlisten = \"127.0.0.1:0\""), *handler);
            assert_refused(&output, 7, problem, fix);
            assert!(!String::from_utf8_lossy(&output.stderr).contains("Kafka"));
        }
    }
}

#[test]
fn a_handler_that_passes_a_compile_limit_is_refused_with_that_limit() {
    let handler = fs::read(guest("probe")).unwrap();
    for (limit, problem) in [
        ("compile_timeout = \"1ms\"", "host.compile_timeout (1ms)"),
        ("compile_memory = \"1MiB\"", "host.compile_memory (1.0 MiB)"),
    ] {
        let text = config(&format!("[admin]\nlisten = \"127.0.0.1:0\"\n[host]\n{limit}"));
        for command in ["check", "run"] {
            let output = penstock(command, &text, Some(&handler));
            assert_refused(&output, 7, problem, "raise that limit");
        }
    }
}

#[test]
fn the_breaker_is_a_switch_or_a_table() {
    let handler = fs::read(guest("bare")).unwrap();
    for value in ["false", "true", "\"false\"", "{}", "{ min_keys = 5 }"] {
        let text = config(&format!("dead_letter_topic = \"d\"\nbreaker = {value}"));
        let output = penstock("check", text, Some(&handler));
        assert!(output.status.success(), "{value}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_sloppy_file_is_accepted() {
    let handler = fs::read(guest("bare")).unwrap();
    let sloppy = config(
        "ordering = \"Partition\"\nack_timeout = \"5 min\"\nmemory_limit = \"64 MB\"\nconcurrency = \"${SET:-none}\"\nmax_attempts = \"${UNSET_FOR_SURE:-3}\"\nenv.A = \"${file:secret}\"",
    );
    let sloppy = format!("\u{feff}{}", sloppy.replace('\n', "\r\n"));
    let utf16: Vec<u8> = sloppy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [sloppy.into_bytes(), utf16] {
        let output = penstock("check", text, Some(&handler));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
