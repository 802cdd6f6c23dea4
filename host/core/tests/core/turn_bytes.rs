//! The layout of a turn, pinned: compiled handlers rely on it.

use std::time::Duration;

use penstock_core::turn::{Events, Fault, Malformed, Message, Messages, Response};
use penstock_core::*;
use proptest::prelude::*;

const NONE: u32 = u32::MAX;

fn bytes(numbers: &[u32], rest: &[u8]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).chain(rest.iter().copied()).collect()
}

/// A throttled retry with one output, and then a request.
fn said() -> Vec<u8> {
    [
        bytes(&[1, 7, 1, 2, 1500, 0, 4, 1, 0], b"slow"),
        bytes(&[3, 5, 1234, 0, 3, NONE, 0, 1], b"out"),
        bytes(&[1, NONE], b"h"),
        bytes(&[2, 7, 9, 250, 3, 8, 2, 1], b"PUThttp://a{}"),
        bytes(&[1, 1], b"nv"),
    ]
    .concat()
}

#[test]
fn events_are_laid_out_as_the_contract_says() {
    let (mut events, topic) = (Events::default(), Topic { name: "in".into(), id: TopicId(1, 2) });
    let record = Record::new(1 << 32, None, None, Some(b"v"), &[(b"\xff", Some(b""))]);
    let headers = vec![(b"n".into(), b"v".into())];
    let positions = [
        events.start(7, (&topic, 3), &[RunRecord::first(record)]),
        events.answer((7, 9), &Ok(Response { status: 200, headers, body: b"ok".into() })),
        events.answer((0, 9), &Err((Fault::Dropped, "gone".to_owned()))),
        events.cancel(7),
        events.alarm(),
    ];
    let expected = [
        bytes(&[1, 0, 2, 0, 3, 2], b"in\0\0"),
        bytes(&[1, 7, 1, 60, 0, 1, 0, 0, 1, NONE, NONE, NONE, 1, 1, 0], b"v"),
        bytes(&[3, 0], "\u{fffd}".as_bytes()),
        bytes(&[2, 7, 9, 0, 200, 2, 1], b"ok"),
        bytes(&[1, 1], b"nv"),
        bytes(&[2, 0, 9, 7, 4], b"gone"),
        bytes(&[3, 7, 4, 0], b""),
    ];
    assert_eq!((events.bytes(), positions), (&expected.concat()[..], [28, 100, 140, 164, 172]));
}

#[test]
fn messages_are_read_as_the_contract_says() {
    let said = said();
    let read: Vec<_> = Messages::new(&said).map(Result::unwrap).collect();
    let [Message::Outcomes(7, outcomes), Message::Http(request)] = &read[..] else { panic!() };
    let verdict = Verdict::Retry {
        failure: Failure::new(FailureKind::Retry, "slow".to_owned()),
        after: Some(Duration::from_millis(1500)),
        throttled: true,
    };
    let output = Output {
        topic: "out".to_owned(),
        partition: Some(5),
        timestamp_ms: Some(1234),
        key: None,
        value: Some(Vec::new()),
        headers: vec![Header { name: b"h".into(), value: None }],
    };
    assert_eq!(outcomes[..], [Outcome { outputs: vec![output], ..verdict.into() }]);
    assert_eq!((request.task, request.number), (7, 9));
    assert_eq!(request.patience, Some(Duration::from_millis(250)));
    assert_eq!([request.method, request.url, request.body], [&b"PUT"[..], b"http://a", b"{}"]);
    assert_eq!(request.headers, [(&b"n"[..], Some(&b"v"[..]))]);
}

#[test]
fn what_a_later_host_would_know_is_refused_by_name() {
    let fault = |said: &[u8]| Messages::new(said).find_map(Result::err).unwrap();
    assert_eq!(fault(&bytes(&[99, 7], b"")), Malformed::Unknown("message of kind", 99));
    let with_an_extra = bytes(&[1, 7, 1, 0, 0, 0, 0, 0, 1, 99, 0], b"");
    assert_eq!(fault(&with_an_extra), Malformed::Unknown("extra of kind", 99));
}

#[test]
fn statements_and_queries_are_read_as_the_contract_says() {
    let said = [
        bytes(&[1, 7, 1, 0, 0, 0, 0, 0, 1, 3, 20, 1, 9], b"SELECT $1[2]"),
        bytes(&[5, 7, 9, 18, NONE, 8], b"SELECT 1[]"),
    ];
    let said = said.concat();
    let read: Vec<_> = Messages::new(&said).map(Result::unwrap).collect();
    let [Message::Outcomes(7, outcomes), Message::Query(query)] = &read[..] else { panic!() };
    let statement = |expect_rows, sql: &str, params: &str| Statement {
        expect_rows,
        sql: sql.to_owned(),
        params: params.to_owned(),
    };
    assert_eq!(outcomes[0].statements, [statement(Some(1), "SELECT $1", "[2]")]);
    assert_eq!((query.task, query.number), (7, 9));
    assert_eq!(query.statement, statement(None, "SELECT 1", "[]"));
}

#[test]
fn changes_of_state_and_timers_are_read_as_the_contract_says() {
    let said = [
        bytes(&[1, 7, 1, 0, 0, 0, 0, 0, 2, 1, 2], b"42"),
        bytes(&[2, 26, 5000, 0, 1], b"a"),
        bytes(&[NONE, NONE, 1], b"b"),
    ];
    let said = said.concat();
    let Some(Ok(Message::Outcomes(7, outcomes))) = Messages::new(&said).next() else { panic!() };
    let timers = vec![("a".to_owned(), Some(5000)), ("b".to_owned(), None)];
    assert_eq!(
        outcomes[0].changes,
        Some(Box::new(Changes { value: Some(Some(b"42".into())), timers }))
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(20_000))]

    #[test]
    fn damaged_messages_end_in_one_error_or_none(
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        cut: prop::sample::Index,
    ) {
        let mut said = said();
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut said) = byte);
        for said in [&said[..], &said[..cut.index(said.len())]] {
            let from_first_error = Messages::new(said).skip_while(Result::is_ok);
            prop_assert!(from_first_error.count() <= 1);
        }
    }
}
