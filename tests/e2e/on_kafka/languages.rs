//! Each language as its user meets it: `new`, `build` and `test` outside the checkout, then Kafka.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use penstock_tests::project::{Project, run};
use penstock_tests::web::{Reply, Server};
use penstock_tests::*;
use serde_json::Value;

/// The templates' topics and build outputs have fixed names. So that waiting for this holds up no
/// other test, `make e2e` runs these in a process of their own.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn rust() {
    let _turn = TURN.lock();
    let project = Project::new("rust");
    from_template_to_kafka(&project);
    for name in ["conformance", "conformance_batch"] {
        fs::copy(guest(name), project.handler()).unwrap();
        check_conformance(&project, "behaviour.rs:");
    }
}

#[test]
fn python() {
    let _turn = TURN.lock();
    let project = interpreted("python", "py");
    let mut api = Command::new("python3")
        .arg(root().join("examples/enrich/api.py"))
        .arg("0")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(api.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.overlay("examples/enrich");
    let ran =
        [run(&mut project.command("build")), run(project.command("test").env("API_URL", url))];
    api.kill().and_then(|()| api.wait()).unwrap();
    ran.into_iter().for_each(|ran| drop(ran.success()));
}

#[test]
fn javascript() {
    let _turn = TURN.lock();
    let project = interpreted("js", "js");
    fs::remove_file(project.dir.join("handler.js")).unwrap();
    project.overlay("examples/redact");
    project.succeed("build");
    project.succeed("test");
}

/// One project folder serves for every guest, so that its tools are installed once.
fn interpreted(language: &str, extension: &str) -> Project {
    let project = Project::new(language);
    assert!(from_template_to_kafka(&project).contains("compiling the handler"));
    project.overlay(&format!("tests/guests/conformance/{language}"));
    project.succeed("build");
    check_conformance(&project, "explode");
    let [batch, handler] =
        ["batch_handler", "handler"].map(|name| project.dir.join(name).with_extension(extension));
    fs::rename(batch, handler).unwrap();
    project.succeed("build");
    check_conformance(&project, "explode");
    project
}

/// Returns the host's log.
fn from_template_to_kafka(project: &Project) -> String {
    run(&mut project.command("test")).assert_failed(&["does not exist", "build the handler"]);
    project.succeed("build");
    // The host compiles it, beside a processor that must not have to wait for that.
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let orders = s.create("orders", 1, &[]);
    s.create_named("orders.accepted", 1, &[]);
    s.kafka.produce(
        &orders,
        [r#"{"id": "o1", "amount": 25}"#, r#"{"id": "o2", "amount": 0}"#]
            .map(|order| record("o", order)),
    );
    let setup = (s.host_with_dead_letters("a").copy_processor("new"))
        .top("host.data_dir", project.data_dir().to_str())
        .top("processors.new.handler", project.handler().to_str())
        .top("processors.new.topics", &*orders)
        .top("processors.new.group", s.name("new"))
        .top("processors.new.outputs", "orders.accepted");
    let mut a = setup.start();
    a.await_log("admin listening");
    s.assert_flowing([0]);
    Checker { group: s.name("new"), topic: orders, ..s.checker() }.await_commits();
    let accepted = s.kafka.read("orders.accepted");
    assert!(
        accepted.len() == 1
            && serde_json::from_slice::<Value>(accepted[0].value.as_ref().unwrap()).unwrap()["id"]
                == "o1"
    );
    assert_eq!(s.kafka.read(&s.dead_letters).len(), 1);
    let log = a.log();
    if log.contains("compiling the handler") {
        assert!(log.find("\"assigned\"") < log.rfind("\"loaded\""), "{log}");
    }
    a.stop();
    assert!(setup.ready().logged("\"loaded\"").iter().all(|line| line["cached"] == true));

    assert!(project.succeed("test").contains("5 passed, 0 failed"));
    project.edit(
        "records.jsonl",
        r#""key": "o1", "value": {"id": "o1", "amount": 25}}]"#,
        r#""key": "o1", "value": {"id": "o1", "amount": 26}}]"#,
    );
    let diff = [
        "FAIL  records.jsonl:1",
        "outputs[0].value:",
        r#"- expected {"amount":26,"id":"o1"}"#,
        r#"+ got      {"amount":25,"id":"o1"}"#,
    ];
    run(&mut project.command("test")).assert_failed(&diff);
    log
}

/// `frame` is how the stack of the guest's exception names the place.
fn check_conformance(project: &Project, frame: &str) {
    let other = Server::start(|_| Reply::ok(""));
    let elsewhere = format!("location: {}/\r\n", other.url);
    let server = Server::start(move |request| match &*request.path {
        "/redirect" => Reply::With(307, elsewhere.clone(), String::new()),
        "/endless" => Reply::Endless,
        path => {
            let echo =
                format!("{} {path} {}", request.method, String::from_utf8_lossy(&request.body));
            Reply::With(201, format!("x-reply: {}\r\n", request.headers["x-test"]), echo)
        }
    });
    let suite = fs::read_to_string(root().join("tests/guests/conformance/records.jsonl")).unwrap();
    project.write(
        "suite.jsonl",
        &suite.replace("SERVER", &server.url).replace("OTHER", &other.url).replace("FRAME", frame),
    );
    let settings = "topics = 'in'\ngroup = 'g'\nhandler = 'handler.wasm'\noutputs = 'out'\nenv.GREETING = 'héllo'\nhttp.max_body = '1MiB'";
    project
        .write("suite.toml", &format!("[processors.p]\n{settings}\nallow_http = '{}'", server.url));
    let said = project.succeed("test --config suite.toml --records suite.jsonl");
    assert!(
        said.contains(&format!("{} passed", suite.lines().count()))
            && said.contains("hello from the handler"),
        "{said}"
    );
    assert_eq!(other.connections(), 0);

    // A seed that the build froze would give every host the same "random" bytes.
    project.write("random.jsonl", r#"{"headers": {"do": "random"}}"#);
    let draw = || {
        let ran = run(&mut project.command("test --config suite.toml --records random.jsonl"));
        ran.said.lines().find(|line| line.contains("\"outputs\":[{")).unwrap().to_owned()
    };
    assert_ne!(draw(), draw());
}

#[test]
fn dev_watch_switches_on_save_and_outlives_a_broken_build() {
    let _turn = TURN.lock();
    let project = Project::new("rust");
    // On a busy machine, compiling the SDK's dependencies could outlast a wait.
    project.succeed("build");
    fs::remove_file(project.handler()).unwrap();
    let log = project.dir.with_file_name("printed");
    let file = fs::File::create(&log).unwrap();
    let mut dev = project
        .command("dev --watch")
        .stdout(file.try_clone().unwrap())
        .stderr(file)
        .spawn()
        .unwrap();
    let printed = || fs::read_to_string(&log).unwrap();
    let watched = std::panic::catch_unwind(|| {
        wait_until("the first run", || printed().contains("waiting for a change"));
        project.edit("src/lib.rs", "\"the amount must be positive\"", "no such thing");
        wait_until("the error", || printed().contains("the last good handler stays"));
        project.edit("src/lib.rs", "no such thing", "\"second version\"");
        wait_until("the new verdict", || printed().contains("reject      key=o2  second version"));
    });
    dev.kill().and_then(|()| dev.wait()).unwrap();
    assert!(watched.is_ok(), "{}", printed());
}
