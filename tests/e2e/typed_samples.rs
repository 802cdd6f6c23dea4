//! `test` and `dev` with schema files, and no registry.

use penstock_tests::guest;
use penstock_tests::project::{Project, run};

const INPUT: &str = r#"{"type": "record", "name": "shop.Order", "fields": [{"name": "total", "type": "Money"},
    {"name": "note", "type": "string", "default": "none"}]}"#;
const MONEY: &str =
    r#"{"type": "record", "name": "shop.Money", "fields": [{"name": "cents", "type": "long"}]}"#;
const OUTPUT: &str = r#"{"properties": {"total": {"$ref": "money.json"}}}"#;

fn project() -> Project {
    let project = Project::named("p");
    let config = format!(
        r#"schema_registry = {{ url = "${{UNSET_FOR_SURE}}" }}
        [processors.p]
        topics = "a.in.x"
        group = "g"
        handler = {:?}
        outputs = '^a\.(out|seen)\.'
        formats."a.in.x" = {{ value = "registry", schema = ["order.avsc", "money.avsc"] }}
        formats.'^a\.out' = {{ value = "registry", schema = "out.json" }}"#,
        guest("conformance")
    );
    let limit = r#"{"properties": {"cents": {"maximum": 100}}}"#;
    for (name, text) in [
        ("penstock.toml", &*config),
        ("order.avsc", INPUT),
        ("money.avsc", MONEY),
        ("out.json", OUTPUT),
        ("money.json", limit),
    ] {
        project.write(name, text);
    }
    project
}

#[test]
fn samples_and_outputs_are_held_to_their_files() {
    let project = project();
    let whole = r#"{"value": {"total": {"cents": 5}, "note": "none"}}"#;
    let samples = [
        format!(r#"{{"value": {{"total": {{"cents": 5}}}}, "expect": {{"verdict": "ack", "outputs": [{whole}, {whole}]}}}}"#),
        r#"{"value": {"total": {"cents": "5"}}, "expect": {"verdict": "reject", "reason": "the value does not fit its schema file: `total.cents`"}}"#.to_owned(),
        r#"{"value": {"total": {"cents": 500}}, "expect": {"verdict": "reject", "reason": "a.out.x does not fit its schema file: `total.cents`"}}"#.to_owned(),
        r#"{"value": null, "expect": {"verdict": "ack", "outputs": [{"value": null}, {"value": null}]}}"#.to_owned(),
    ];
    project.write("records.jsonl", &samples.join("\n"));
    assert!(project.succeed("test").contains("4 passed"));
    let said = project.succeed("dev --records records.jsonl");
    assert!(said.contains(r#""note":"none""#) && said.contains("a.out.x does not fit"), "{said}");
}

#[test]
fn a_schema_that_cannot_be_used_is_refused_with_its_file() {
    let project = project();
    project.edit("penstock.toml", r#", "money.avsc""#, "");
    run(&mut project.command("test")).assert_failed(&[
        "penstock.toml:7",
        "order.avsc cannot be used",
        "the type shop.Money",
    ]);
}
