//! What Confluent's serializers cannot be made to write, and what must be refused. The end-to-end
//! tests have the values that are right.

use proptest::prelude::*;

use crate::bytes::Bytes;
use crate::json::Json;
use crate::printer::Printer;
use crate::schema::{Language, Schema};
use crate::{Source, Sources};

const PAYMENT: &str = r#"{"type": "record", "name": "Payment", "fields": [
    {"name": "count", "type": "int"},
    {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}, "default": "\u0000"},
    {"name": "at", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "default": null},
    {"name": "lines", "type": {"type": "array", "items": {"type": "map", "values": ["long", "double", "string", "Payment"]}}, "default": []},
    {"name": "note", "type": ["null", "string"], "default": null}]}"#;
const ORDER: &str = r#"syntax = "proto3"; import "google/protobuf/any.proto"; import "google/protobuf/struct.proto";
    import "google/protobuf/timestamp.proto"; import "google/type/date.proto"; import "confluent/type/decimal.proto";
    message Order { int32 count = 1; repeated Order parts = 2; oneof pay { string card = 3; string iban = 4; }
        map<int32, sint64> totals = 5; repeated fixed32 codes = 6; google.protobuf.Any extra = 7; google.protobuf.Value free = 8;
        google.protobuf.Timestamp at = 9; google.type.Date due = 10; confluent.type.Decimal price = 11; }"#;

fn compile(language: Language, text: &str) -> Result<Schema, String> {
    Schema::compile(&Sources {
        language,
        files: vec![Source { name: "s".into(), text: text.into() }],
    })
}

fn avro(text: &str) -> Schema {
    compile(Language::Avro, text).unwrap()
}

fn encode(schema: &Schema, json: &str) -> Result<Vec<u8>, String> {
    let mut out = Vec::new();
    Json::parse(json.as_bytes())
        .and_then(|json| schema.encode(json, &mut out))
        .map_err(|misfit| misfit.to_string())?;
    Ok(out)
}

fn decode(schema: &Schema, bytes: &[u8]) -> Result<String, String> {
    let mut out = Printer::new(bytes.len());
    schema.decode(bytes, &mut out).map_err(|misfit| misfit.to_string())?;
    Ok(String::from_utf8(out.json).unwrap())
}

fn again(schema: &Schema, json: &str) -> String {
    decode(schema, &encode(schema, json).unwrap()).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, String>, words: &str) {
    let said = result.err().unwrap_or_else(|| panic!("not refused with {words:?}"));
    assert!(said.contains(words), "{said}");
}

#[test]
fn avro_that_does_not_fit_names_its_field() {
    let schema = avro(PAYMENT);
    let whole = encode(&schema, r#"{"count": 1}"#).unwrap();
    assert_refused(decode(&schema, &whole[..whole.len() - 1]), "`note` is cut off");
    assert_refused(decode(&schema, &[&whole[..], &[0]].concat()), "goes on for 1 byte");
    for (json, words) in [
        (r#"{"count": 5000000000}"#, "`count` is out of range for an int"),
        (r#"{"count": 1.5}"#, "`count` has a fraction"),
        (r#"{"count": "1"}"#, "`count` is a string, where the schema has an int"),
        (r#"{}"#, "`count` is missing"),
        (r#"{"count": 1, "count": 2}"#, "`count` is given twice"),
        (r#"{"count": 1, "cuont": 1}"#, "`cuont` is no field"),
        (r#"{"count": 1, "amount": 0.005}"#, "`amount` has more than the schema's 2 digits after"),
        (
            r#"{"count": 1, "amount": 0.10000000000000000001}"#,
            "`amount` has more than the schema's 2",
        ),
        (r#"{"count": 1, "amount": "10000.00"}"#, "`amount` has more than the schema's 6 digits"),
        (r#"{"count": 1, "amount": 1e999999999}"#, "`amount` has more than 2,000 digits"),
        (r#"{"count": 1, "at": "2024-01-31T01:02:03.004005Z"}"#, "`at` is finer than"),
        (r#"{"count": 1, "at": "2024-01-31T01:02:03"}"#, "`at` is not a time with a zone"),
        (r#"{"count": 1, "lines": [{}, {"a": true}]}"#, "`lines[1].*` is a boolean"),
        (r#"{"count": 1, "at": "2016-12-31T23:59:60Z"}"#, "`at` is a leap second"),
        ("{", "is not JSON"),
    ] {
        assert_refused(encode(&schema, json), words);
    }
}

#[test]
fn avro_takes_what_each_language_writes() {
    let json = r#"{"count": 1e2, "amount": 1E+2, "at": "2024-01-31T02:02:03.004000+01:00", "lines": [{"a": 1, "b": 1.5}]}"#;
    let read = r#"{"count":100,"amount":"100.00","at":"2024-01-31T01:02:03.004Z","lines":[{"a":{"long":1},"b":{"double":1.5}}],"note":null}"#;
    assert_eq!(again(&avro(PAYMENT), json), read);
    assert_eq!(again(&avro(r#""double""#), "123456789012345680000"), "1.2345678901234568e+20");
}

#[test]
fn a_union_keeps_its_branch_also_for_a_value_that_looks_like_another() {
    let record = |name| {
        format!(
            r#"{{"type": "record", "name": "{name}", "fields": [{{"name": "id", "type": "int"}}]}}"#
        )
    };
    let twins = avro(&format!("[{}, {}]", record("a.Made"), record("a.Gone")));
    assert_eq!(again(&twins, r#"{"a.Gone": {"id": 1}}"#), r#"{"a.Gone":{"id":1}}"#);
    assert_refused(encode(&twins, r#"{"id": 1}"#), "could be a.Made or a.Gone");
    let mixed = avro(r#"["string", "double", {"type": "map", "values": "string"}]"#);
    for json in [r#""NaN""#, "1.5", r#"{"double":"NaN"}"#, r#"{"map":{"double":"NaN"}}"#] {
        assert_eq!(again(&mixed, json), json);
    }
    let far = avro(r#"["double", {"type": "long", "logicalType": "timestamp-millis"}]"#);
    assert_eq!(again(&far, r#"{"long":9223372036854775807}"#), r#"{"long":9223372036854775807}"#);
}

#[test]
fn protobuf_that_does_not_fit_names_its_field() {
    let schema = compile(Language::Protobuf, ORDER).unwrap();
    let whole = encode(&schema, r#"{"count": 1, "card": "4111"}"#).unwrap();
    assert_eq!(whole, encode(&schema, r#"{"card": "4111", "iban": null, "count": "1"}"#).unwrap());
    assert_refused(decode(&schema, &whole[..whole.len() - 1]), "`card` is cut off");
    assert_refused(
        decode(&schema, b"\x12\x03\x0a\x01x"),
        "`parts[0].count` was written as another type",
    );
    for (json, words) in [
        (r#"{"parts": [{"count": 5000000000}]}"#, "`parts[0].count` is out of range"),
        (r#"{"card": "a", "iban": "b"}"#, "`iban` cannot go with `card`"),
        (r#"{"totals": {"x": 1}}"#, "`totals.*` is not a number"),
        (r#"{"at": "yesterday"}"#, "`at` is no valid google.protobuf.Timestamp"),
        (r#"{"at": "2024-01-31T01:02:03.0000000001Z"}"#, "`at` is finer than"),
        (r#"{"extra": {"@type": "t/Other", "a": 1}}"#, "does not import"),
        (r#"{"cuont": 1}"#, "`cuont` is no field"),
    ] {
        assert_refused(encode(&schema, json), words);
    }
}

#[test]
fn text_that_stands_for_a_number_or_a_uuid_must_be_one() {
    let uuid = avro(r#"{"type": "string", "logicalType": "uuid"}"#);
    assert_refused(encode(&uuid, r#""nope""#), "is not a UUID");
    let text =
        r#"import "google/type/decimal.proto"; message A { optional google.type.Decimal d = 1; }"#;
    let decimal = compile(Language::Protobuf, text).unwrap();
    assert_refused(encode(&decimal, r#"{"d": "12,50 EUR"}"#), "`d` is not a number");
    assert_eq!(again(&decimal, r#"{"d": {}}"#), r#"{"d":"0"}"#);
}

#[test]
fn a_message_after_a_map_is_never_taken_for_its_neighbour() {
    let nested = "message Debit {} message Credit {}";
    let text = format!("syntax = 'proto3'; message E {{ map<string, string> tags = 1; {nested} }}");
    let schema = compile(Language::Protobuf, &text).unwrap();
    let read = |counts_maps, place: u8| {
        let chosen = schema.clone().read_choice(counts_maps, &mut Bytes(&[4, 0, 2 * place]));
        chosen.map(|message| message.name().to_owned()).map_err(|misfit| misfit.to_string())
    };
    assert_refused(read(None, 1), "is a E.Credit if Java wrote it, and a E.Debit if Python did");
    for (counts_maps, place, name) in [
        (None, 0, "E.Debit"),
        (None, 2, "E.Credit"),
        (Some(false), 1, "E.Credit"),
        (Some(true), 1, "E.Debit"),
    ] {
        assert_eq!(read(counts_maps, place).unwrap(), name);
    }
    let entry = "message TagsEntry { option map_entry = true; string key = 1; string value = 2; }";
    let text =
        format!("syntax = 'proto3'; message E {{ repeated TagsEntry tags = 1; {entry} {nested} }}");
    let spelled_out = compile(Language::Protobuf, &text).unwrap();
    for (schema, counts_maps, place) in
        [(&schema, None, 1), (&schema, Some(true), 2), (&spelled_out, None, 2)]
    {
        let mut written = Vec::new();
        schema.named("E.Credit").unwrap().write_choice(counts_maps, &mut written);
        assert_eq!(written, [4, 0, 2 * place]);
    }
}

#[test]
fn a_reason_names_no_key_of_a_map() {
    let text =
        r#"{"properties": {"cards": {"additionalProperties": {"items": {"type": "string"}}}}}"#;
    let schema = compile(Language::JsonSchema, text).unwrap();
    assert_refused(encode(&schema, r#"{"cards": {"4111": ["a", 1]}}"#), "`cards.*[1]` breaks");
}

#[test]
fn a_multiple_goes_by_decimal_digits() {
    let schema =
        compile(Language::JsonSchema, r#"{"properties": {"price": {"multipleOf": 0.01}}}"#)
            .unwrap();
    for price in ["19.99", "2345678.91", "0.07", "3", "1e21"] {
        encode(&schema, &format!(r#"{{"price": {price}}}"#)).unwrap();
    }
    assert_refused(
        encode(&schema, r#"{"price": 0.005}"#),
        "`price` breaks a rule: the value is not a multiple of 0.01",
    );
}

#[test]
fn a_few_bytes_cannot_ask_for_endless_work() {
    let nulls = avro(r#"{"type": "array", "items": "null"}"#);
    assert_refused(decode(&nulls, b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), "takes the JSON past");
    let endless = avro(
        r#"{"type": "record", "name": "R", "fields": [{"name": "r", "type": "R", "default": {}}]}"#,
    );
    assert_refused(decode(&endless, b""), "nested more than 100 deep");
    assert_refused(encode(&endless, "{}"), "nested more than 100 deep");
    let order = compile(Language::Protobuf, ORDER).unwrap();
    assert_refused(
        encode(&order, &(r#"{"parts": ["#.repeat(5000) + &"]}".repeat(5000))),
        "nested more than 100 deep",
    );
    assert_refused(decode(&order, &[0x7b; 100_000]), "nested more than 100 deep");
}

#[test]
fn a_hostile_schema_is_refused_or_held_to_its_limits() {
    let deep = |open: &str, close: &str| open.repeat(100_000) + &close.repeat(100_000);
    assert_refused(compile(Language::Avro, &deep("[", "]")), "not JSON");
    assert_refused(compile(Language::Avro, r#"["null", "a.Missing"]"#), "uses the type a.Missing");
    assert_refused(compile(Language::Protobuf, &deep("message A {", "}")), "nested more than");
    assert_refused(
        compile(Language::Protobuf, &deep("message A { /*}*/", "}")),
        "nested more than",
    );
    assert_refused(
        compile(Language::Protobuf, &format!("option (a) = {{ b {} }};", deep("<b", ">"))),
        "nested more than",
    );
    assert_refused(
        compile(Language::Protobuf, r#"import "Cargo.toml"; message A {}"#),
        "not found",
    );
    assert_refused(
        compile(Language::JsonSchema, r#"{"$ref": "file:///other.json"}"#),
        "not among the schemas",
    );
    assert_refused(compile(Language::JsonSchema, &" ".repeat(5 << 20)), "over 4 MiB");

    let chain = |links: usize, link: &dyn Fn(String) -> String| {
        let all = (0..links).map(|n| {
            format!(r#""d{n}": {},"#, link(format!(r##"{{"$ref": "#/definitions/d{}"}}"##, n + 1)))
        });
        let text = format!(
            r##"{{"$ref": "#/definitions/d0", "definitions": {{{} "d{links}": {{"type": "string"}}}}}}"##,
            String::from_iter(all)
        );
        compile(Language::JsonSchema, &text).and_then(|schema| encode(&schema, "1"))
    };
    assert_refused(
        chain(60, &|next| format!(r#"{{"anyOf": [{next}, {next}]}}"#)),
        "too many steps",
    );
    assert_refused(chain(9000, &|next| next), "too deep");
}

#[test]
fn damaged_bytes_are_refused_or_give_json_that_is_written_back_as_the_same() {
    let payment = r#"{"count": 1, "amount": "-1.50", "at": 5, "lines": [{"a": 1.5, "b": "x", "c": {"count": 2}}], "note": "n"}"#;
    let order = r#"{"count": 1, "parts": [{"iban": "x", "codes": [1, 2]}], "totals": {"1": -2}, "extra": {"@type": "t/Order", "count": 3},
        "free": [true, "a"], "at": "2024-01-31T01:02:03Z", "due": "2024-01-31", "price": "1.50"}"#;
    for (schema, json) in
        [(avro(PAYMENT), payment), (compile(Language::Protobuf, ORDER).unwrap(), order)]
    {
        let (whole, read) = (encode(&schema, json).unwrap(), std::cell::Cell::new(0));
        let changes =
            prop::collection::vec((0..whole.len(), prop_oneof![0..12_u8, any::<u8>()]), 1..4);
        proptest!(ProptestConfig::with_cases(20_000), |(changes in changes)| {
            let mut bytes = whole.clone();
            changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            if let Ok(json) = decode(&schema, &bytes) {
                read.set(read.get() + 1);
                match encode(&schema, &json) {
                    Ok(bytes) => prop_assert_eq!(decode(&schema, &bytes).unwrap(), json),
                    // Readers do not hold a decimal to its precision.
                    Err(why) => prop_assert!(why.contains("6 digits"), "{json}: {why}"),
                }
            }
        });
        assert!(read.get() > 1000, "{}", read.get());
    }
}
