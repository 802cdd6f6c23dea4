//! `new`, `build` and `test` when something is wrong. `on_kafka::languages` has the rest.

use penstock_tests::guest;
use penstock_tests::project::{Project, run};

#[test]
fn a_missing_toolchain_is_named_with_the_command_that_installs_it() {
    for (language, missing, fix) in [
        ("rust", "rustc was not found", "rustup"),
        ("Python", "python3 was not found", "apt install python3"),
        ("ts", "node was not found", "apt install nodejs"),
    ] {
        run(Project::new(language).command("build").env("PATH", "/nowhere"))
            .assert_failed(&[missing, fix]);
    }
}

#[test]
fn new_overwrites_nothing_and_build_needs_a_project() {
    let project = Project::named("p");
    project.write("README.md", "mine");
    run(&mut project.command("new .")).assert_failed(&["is not empty"]);
    assert_eq!(std::fs::read_to_string(project.dir.join("README.md")).unwrap(), "mine");
    run(&mut project.command("build")).assert_failed(&["no Cargo.toml", "penstock new"]);
}

#[test]
fn a_sample_that_checks_nothing_or_cannot_be_read_fails_the_test() {
    let project = Project::named("p");
    std::fs::create_dir(&project.dir)
        .and_then(|()| std::fs::copy(guest("bare"), project.handler()))
        .unwrap();
    let cases = [
        ("\n", "has no samples"),
        (
            r#"{"value": "a"}"#,
            r#""expect": {"verdict": "ack", "outputs": [{"topic": "echo", "key": null, "value": "a"}]}"#,
        ),
        (r#"{"expect": {"verdikt": "ack"}}"#, "unknown field `verdikt`"),
        (r#"{"expect": {"verdict": "ok"}}"#, r#"the verdict is "ack""#),
        (r#"{"expect": {"verdict": "ack", "outputs": []}}"#, "number of outputs"),
        (
            r#"{"value": "", "expect": {"verdict": "ack", "outputs": [{"value": null}]}}"#,
            "- expected null",
        ),
        (
            r#"{"value": "\u001b", "expect": {"verdict": "ack", "outputs": [{"value": "b"}]}}"#,
            r#"+ got      "\u001b""#,
        ),
        ("{", "records.jsonl:1"),
    ];
    for (samples, complaint) in cases {
        project.write("records.jsonl", samples);
        run(&mut project.command("test handler.wasm")).assert_failed(&[complaint]);
    }
}

#[test]
fn the_orders_example_meets_its_samples() {
    let project = Project::copy_of("examples/orders");
    std::fs::copy(guest("orders"), project.handler()).unwrap();
    assert!(project.succeed("test").contains("7 passed"));
}

#[test]
fn the_schema_and_the_completions_name_what_the_host_takes() {
    use penstock_tests::{Outcomes, binary, root};

    let print = |words: &[&str]| std::process::Command::new(binary()).args(words).succeeds();
    let schema: serde_json::Value = serde_json::from_str(&print(&["schema"])).unwrap();
    // The first page links to the others for their tables.
    let manual = ["configuration", "schemas", "services", "logins", "postgres"]
        .map(|page| std::fs::read_to_string(root().join(format!("docs/{page}.md"))).unwrap())
        .concat();
    let mut tables = vec![&schema];
    while let Some(table) = tables.pop() {
        for (key, value) in table["properties"].as_object().into_iter().flatten() {
            assert!(manual.contains(key) && value["description"].is_string(), "{key}");
            tables.extend([value, &value["additionalProperties"]]);
        }
    }
    let processor = &schema["properties"]["processors"]["additionalProperties"];
    assert_eq!(processor["required"], serde_json::json!(["topics", "handler", "group"]));
    assert_eq!(processor["additionalProperties"], false);
    for shell in ["bash", "zsh", "fish"] {
        assert!(print(&["completions", shell]).contains("redrive"));
    }
}
