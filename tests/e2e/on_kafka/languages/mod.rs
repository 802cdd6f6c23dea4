//! Each language as its user meets it: `new`, `build` and `test` outside the checkout, then Kafka.

mod conformance;
mod database;
mod typed;
mod watch;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use penstock_tests::project::{Project, run};
use penstock_tests::*;
use serde_json::Value;

use self::conformance::check_conformance;
use self::database::check_database;
use super::turns::rules::{Blocks, check_rules};

/// The templates' topics and build outputs have fixed names. So that waiting for this holds up no
/// other test, `make e2e` runs these in a process of their own.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn rust() {
    let _turn = TURN.lock();
    let project = Project::new("rust");
    from_template_to_kafka(&project);
    watch::switches_on_save_and_outlives_a_broken_build(&project, "src/lib.rs");
    // It fits a `usize` in a unit test, and not in the sandbox.
    project.edit("src/lib.rs", "order.amount <= 0", "order.amount as usize * 1_000_000_000 < 1");
    project.succeed("build");
    run(&mut project.command("test")).assert_failed(&["multiply with overflow"]);
    for name in ["conformance_batch", "conformance"] {
        fs::copy(guest(name), project.handler()).unwrap();
        check_conformance(&project, "behaviour.rs:");
        typed::check_own_metrics(&project);
        check_database(&project);
    }
    typed::check_typed_records(&project);
}

#[test]
fn python() {
    let _turn = TURN.lock();
    let project =
        interpreted("python", "py", &[("block", "asyncio.sleep"), ("block-http", "_async")]);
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
    project.overlay("examples/payments");
    project.succeed("build");
    project.succeed("test -p merge --records merge.jsonl");
    project.succeed("test -p balances");
    database::check_mirror(&project);
    project.overlay("examples/enrich");
    compare_with_native(&project, "python", ["python3", "compare.py"]);
}

#[test]
fn javascript() {
    let _turn = TURN.lock();
    let project = interpreted("js", "js", &[]);
    fs::remove_file(project.dir.join("handler.js")).unwrap();
    project.overlay("examples/redact");
    project.succeed("build");
    project.succeed("test");
    fs::remove_file(project.dir.join("handler.ts")).unwrap();
    compare_with_native(&project, "js", ["node", "compare.js"]);
}

/// The script runs a corpus of everyday code and libraries natively, and expects the same answers
/// of the sandbox.
fn compare_with_native(project: &Project, language: &str, [program, script]: [&str; 2]) {
    project.overlay(&format!("tests/guests/everyday/{language}"));
    project.succeed("build");
    let mut compare = Command::new(program);
    compare.arg(script).arg(binary()).current_dir(&project.dir);
    run(compare.env("XDG_CACHE_HOME", project.cache_home())).success();
}

/// One project folder serves for every guest, so that its tools are installed once.
fn interpreted(language: &str, extension: &str, blocks: Blocks<'_>) -> Project {
    let project = Project::new(language);
    assert!(from_template_to_kafka(&project).contains("compiling the handler"));
    watch::switches_on_save_and_outlives_a_broken_build(&project, &format!("handler.{extension}"));
    project.overlay(&format!("tests/guests/conformance/{language}"));
    watch::build_draft(&project);
    check_conformance(&project, "explode");
    project.succeed("build");
    check_conformance(&project, "explode");
    typed::check_own_metrics(&project);
    typed::check_typed_records(&project);
    check_database(&project);
    check_rules((&project.handler(), Some(project.cache_home())), blocks);
    let [batch, handler] =
        ["batch_handler", "handler"].map(|name| project.dir.join(name).with_extension(extension));
    fs::rename(batch, handler).unwrap();
    project.succeed("build");
    check_conformance(&project, "explode");
    check_database(&project);
    project
}

/// Returns the host's log.
fn from_template_to_kafka(project: &Project) -> String {
    run(&mut project.command("test")).assert_failed(&["does not exist", "build the handler"]);
    let is_slow = project.succeed("build").contains("Compiling handler.wasm to machine code");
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
        .own_compile_cache()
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
    assert_eq!(log.contains("compiling the handler"), is_slow);
    if is_slow {
        assert!(log.find("\"assigned\"") < log.rfind("\"loaded\""), "{log}");
    }
    a.stop();
    assert!(setup.ready().logged("\"loaded\"").iter().all(|line| line["cached"] == true));

    // What one command has compiled, no other compiles again.
    let check = setup.command("check").output().unwrap();
    assert!(check.status.success() && check.stderr.is_empty(), "{check:?}");
    let after_build = (setup.top("host.data_dir", "new"))
        .variable("XDG_CACHE_HOME", project.cache_home().display());
    let loaded = after_build.ready().logged("\"loaded\"");
    assert!(loaded.iter().any(|line| line["processor"] == "new" && line["cached"] == true));

    let said = project.succeed("test");
    assert!(said.contains("5 passed, 0 failed") && !said.contains("Compiling"), "{said}");
    let id = r#"{"id": 1700000000000123457, "amount": 25}"#;
    let echoed = format!(r#""expect": {{"verdict": "ack", "outputs": [{{"value": {id}}}]}}"#);
    project.write("id.jsonl", &format!(r#"{{"key": "o", "value": {id}, {echoed}}}"#));
    project.succeed("test --records id.jsonl");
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

mod soak {
    use super::*;

    /// Its Rust code takes minutes to compile.
    #[test]
    fn pydantic_2_runs_in_the_sandbox_and_in_unit_tests() {
        let project = Project::new("python");
        project.overlay("tests/guests/everyday/pydantic");
        project.succeed("build");
        assert!(project.succeed("test").contains("3 passed"));
        let mut native = Command::new("python3");
        native.arg("handler.py").env("PYTHONPATH", ".penstock/sdk:.penstock/deps");
        run(native.current_dir(&project.dir)).success();
    }
}
