//! Headers that librdkafka's own parser cuts or drops.

use penstock_tests::wire::{field, varint};
use penstock_tests::*;
use serde_json::json;

const INCOMPLETE: &str = "penstock.headers.incomplete";

/// Returns once a record with these headers has been dead-lettered.
fn dead_lettered(headers: &[Vec<u8>]) -> (Scenario, HostSetup) {
    let s = Scenario::new(Protocol::Classic);
    s.input(1);
    s.kafka.produce_raw(&s.topic, b"k", b"!reject", &headers.concat());
    let setup = s.host_with_dead_letters("a");
    let _a = setup.start();
    s.await_commit(0, |commit| commit.base == 1);
    (s, setup)
}

#[test]
fn a_nul_in_a_header_name_survives_into_the_dead_letter() {
    let (s, setup) = dead_lettered(&[varint(1), field(b"a\0b"), field(b"v")]);
    assert_eq!(setup.command("dlq show 0").json()["headers"], json!([["a\0b", {"text": "v"}]]));
    assert_eq!(s.kafka.read(&s.dead_letters)[0].header(INCOMPLETE), None);

    let seen = script::fingerprint(
        Some(&b"k"[..]),
        Some(&b"!reject"[..]),
        [("a\0b", Some(&b"v"[..]))].into_iter(),
    );
    assert_eq!(s.checker().inspect().audits[0].fingerprint, seen);
}

#[test]
fn a_dead_letter_keeps_the_readable_headers_and_says_that_there_were_more() {
    // Brokers let any negative length through, though only -1 has a meaning.
    let (s, _) =
        dead_lettered(&[varint(2), field(b"kept"), field(b"v"), field(b"broken"), varint(-2)]);
    let [letter] = &s.kafka.read(&s.dead_letters)[..] else { panic!("expected one dead letter") };
    assert_eq!(
        ["kept", INCOMPLETE, "penstock.failure"].map(|name| letter.header(name)),
        [Some("v"), Some("true"), Some("bad-record")]
    );
}

#[test]
fn a_dead_letter_with_99_995_headers_of_its_own_is_listed() {
    let header = [field(b"h"), varint(-1)].concat();
    let (s, setup) = dead_lettered(&[varint(99_995), header.repeat(99_995)]);
    let listed = setup.command("dlq list").json();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(listed[0]["source_topic"], *s.topic);
    assert_eq!(listed[0]["failure"], "reject");
    assert_eq!(setup.command("dlq show 0").json()["headers"].as_array().unwrap().len(), 99_995);
}
