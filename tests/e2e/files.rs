//! The files that travel inside a handler, and the cache of its compiled code.

use std::fs;

use penstock_tests::project::{Project, run};
use penstock_tests::{guest, root};
use serde_json::json;

/// The probe, with these bytes after it.
fn project_with(sections: &[u8]) -> Project {
    let project = Project::named("p");
    project.write(
        "penstock.toml",
        "kafka.brokers = '127.0.0.1:1'\nprocessors.p = { topics = 'in', group = 'g', handler = 'handler.wasm' }",
    );
    append(&project, sections);
    project
}

fn append(project: &Project, sections: &[u8]) {
    fs::write(project.handler(), [&fs::read(guest("probe")).unwrap(), sections].concat()).unwrap();
}

fn section(name: &str, content: &[u8]) -> Vec<u8> {
    // LEB128 may be padded to five bytes.
    let size = |number: usize| {
        [0, 7, 14, 21, 28].map(|shift| (number >> shift) as u8 & 0x7f | u8::from(shift < 28) << 7)
    };
    let whole = size(5 + name.len() + content.len());
    [&[0][..], &whole, &size(name.len()), name.as_bytes(), content].concat()
}

#[track_caller]
fn check(project: &Project, steps: &[(&str, &str)]) {
    let line = |(step, reason): &(&str, &str)| {
        let expect = json!({"verdict": "reject", "reason": reason});
        format!("{}\n", json!({"value": format!("!{step}"), "expect": expect}))
    };
    project.write("records.jsonl", &steps.iter().map(line).collect::<String>());
    project.succeed("test");
}

#[test]
fn a_handler_reads_its_own_files_and_none_of_the_hosts() {
    let project = project_with(&fs::read(root().join("tests/fixtures/files-v1.bin")).unwrap());
    let outside = project.dir.join("penstock.toml");
    let outside = outside.display();
    check(
        &project,
        &[
            ("read=/data/rates.csv", "<EUR,1.08\n>"),
            ("read=data/../data/./é.txt", "<second>"),
            ("read=/empty", "<>"),
            ("list=/", "<data empty>"),
            ("list=/data", "<rates.csv é.txt>"),
            ("list=/..", "<data empty>"),
            ("read=/data", "Is a directory"),
            ("list=/empty", "Not a directory"),
            ("read=penstock.toml", "No such file"),
            (&format!("read={outside}"), "No such file"),
            (&format!("read=/data/../../..{outside}"), "No such file"),
            ("write=/data/rates.csv", "Read-only"),
            ("write=/new", "Read-only"),
        ],
    );
}

#[test]
fn files_that_cannot_be_served_are_refused_with_the_cause() {
    let file = |path: &str| section(&format!("penstock:file@1{path}"), b"");
    let cases = [
        (section("penstock:file@2/a", b""), "a newer Penstock"),
        (file("/a/../b"), "no plain path"),
        ([file("/a"), file("/a/b")].concat(), "both a file and a folder"),
        ([file("/a/b"), file("/a")].concat(), "both a file and a folder"),
        (file(&"/a".repeat(513)), "limit of 1024 bytes"),
        (
            (0..200).flat_map(|n| file(&format!("/{n}{}", "/a".repeat(500)))).collect(),
            "100000 files",
        ),
        (section("penstock:file@1/a", &vec![0; (128 << 20) + 1]), "limit of 128 MiB"),
    ];
    for (sections, problem) in cases {
        run(&mut project_with(&sections).command("check")).assert_failed(&[problem]);
    }
}

#[test]
fn a_change_of_files_is_another_version_but_costs_no_compile() {
    let project = project_with(&section("penstock:file@1/a", b"one"));
    let first = project.succeed("check");
    append(&project, &section("penstock:file@1/a", b"two"));
    // No compile could stay within this.
    project.edit("penstock.toml", "kafka.", "host.compile_timeout = '1ms'\nkafka.");
    assert_ne!(project.succeed("check"), first);
    check(&project, &[("read=/a", "<two>")]);
}
