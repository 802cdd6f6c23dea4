//! What the server refuses, and who pays for it.

use super::*;

#[test]
fn a_record_that_breaks_a_constraint_among_a_thousand_is_the_only_dead_letter() {
    let rig = Rig::new("");
    rig.s.produce((0..=1000).map(|key| insert(&key.to_string(), if key == 600 { -1 } else { 1 })));
    let a = rig.setup.start();
    let letters = rig.letters();
    assert!(letters.keys().eq(["600"]), "{letters:?}");
    assert_says(&letters["600"], "database: new row for relation \"t\" violates check constraint");
    assert_eq!(rig.db.sql("select count(*), count(distinct k) from t"), "1000|1000");
    assert_eq!([a.number("totals/acks"), a.number("totals/failures/database")], [1001, 1]);
}

#[test]
fn whatever_undoes_a_record_undoes_all_of_it_and_nothing_else() {
    let rig = Rig::new(
        "create table parent (k text primary key); create table child (k text references parent initially deferred);",
    );
    let cases = [
        ("deferred", json!(["insert into child values ('none')"]), "violates foreign key"),
        (
            "rows",
            json!(["update t set n = 2 where k = 'none'", 1]),
            "statement 2 has 0 row(s), and expect_rows is 1",
        ),
        // It fails only on its second row, which nobody reads.
        (
            "second-row",
            json!(["select 1 / (2 - n) from generate_series(1, 3) n"]),
            "division by zero",
        ),
        (
            "value",
            json!(["insert into t values ('x', $1)", "1.5"]),
            "invalid input syntax for type integer",
        ),
        ("nul", json!(["insert into t values ($1, 1)", "a\u{0}b"]), "0x00"),
        ("malformed", json!(["select $1", true]), "the parameter $1 is malformed"),
    ];
    for (key, second, _) in &cases {
        rig.s.produce([
            record(key, json!({"execute": [insertion(key, 1)[0], second]}).to_string()),
            insert("good", 1),
            insert(&format!("good-{key}"), 1),
        ]);
    }
    let _a = rig.setup.start();
    let letters = rig.letters();
    cases.iter().for_each(|(key, _, cause)| assert_says(&letters[*key], cause));
    assert_eq!(
        (
            letters.len(),
            &*rig.db.sql("select count(*), count(*) filter (where k like 'good%') from t")
        ),
        (6, "12|12")
    );
}

#[test]
fn two_keys_that_update_the_same_rows_in_opposite_orders_both_finish() {
    let rig = Rig::new("insert into t values ('x', 0), ('y', 0);");
    let add = |k: &str| json!(["update t set n = n + 1 where k = $1", k, 1]);
    let gate = json!(["select pg_advisory_xact_lock_shared(1)"]);
    let a = rig.setup.ready();
    // Each takes its first row, and goes on once both have.
    let waiting = "(select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory')";
    std::thread::scope(|scope| {
        scope.spawn(|| {
            rig.db.sql(&format!("do $$ begin perform pg_advisory_xact_lock(1); while {waiting} < 2 loop perform pg_sleep(0.02), pg_stat_clear_snapshot(); end loop; end $$"))
        });
        rig.db.await_rows("select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'", "1");
        rig.send("one", json!({"execute": [add("x"), gate, add("y")]}));
        rig.db.await_rows(&format!("select {waiting}"), "1");
        rig.send("two", json!({"execute": [add("y"), gate, add("x")]}));
    });
    assert!(rig.letters().is_empty());
    assert_eq!((&*rig.rows(), a.number("totals/acks")), ("x2 y2", 2));
    assert_says(&a.get("/metrics", None).1, "result=\"contended\"");
    assert_no_attempt_spent(&a);
}

#[test]
fn a_statement_that_takes_too_long_is_a_failed_attempt_and_a_long_lock_is_none() {
    let rig = Rig::new("");
    let a = rig
        .setup
        .clone()
        .set("postgres.statement_timeout", "500ms")
        .set("max_attempts", 2)
        .set("breaker", false)
        .ready();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.db.sql("begin; lock t; select pg_sleep(3); commit"));
        rig.db.await_rows("select count(*) from pg_locks where relation = 't'::regclass and granted and mode = 'AccessExclusiveLock'", "1");
        rig.insert("locked", 1);
    });
    rig.await_rows("locked1");
    assert_no_attempt_spent(&a);
    rig.send("slow", json!({"execute": [["select pg_sleep(60)"]]}));
    assert_says(&rig.letters()["slow"], "statement timeout");
    assert_eq!(a.number("totals/failures/database"), 2);
}

#[test]
fn rows_that_somebody_keeps_locked_hold_up_only_their_own_keys() {
    let rig = Rig::new("insert into t values ('held', 0); create table released ();");
    let a = rig.setup.ready();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.db.sql("do $$ begin perform from t for update; while not exists (table released) loop perform pg_sleep(0.05); end loop; end $$"));
        rig.db.await_rows("select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'", "1");
        let held = json!({"execute": [["update t set n = n + 1 where k = 'held'"]]}).to_string();
        rig.s.produce((0..20).map(|key| record(key, &*held)));
        // Each is a transaction after the last, and would take 7 s if it had to wait its turn with those.
        rig.s.produce((0..100).map(|n| insert("free", n)));
        let _release = OnDrop(|| drop(rig.db.sql("insert into released default values")));
        a.await_number("totals/finished", 100);
    });
    rig.db.await_rows("select n from t where k = 'held'", "20");
    assert_no_attempt_spent(&a);
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_bad_value_fails_its_record_whatever_code_the_server_gives_it() {
    let rig = Rig::new(
        "create function fail(text) returns int language plpgsql as $$ begin raise 'no' using errcode = $1; end $$;
        create table late (code text);
        create function fail_late() returns trigger language plpgsql as $$ begin perform fail(new.code); return null; end $$;
        create constraint trigger late after insert on late initially deferred for each row execute function fail_late();",
    );
    let _a = rig.setup.clone().set("max_attempts", 1).set("breaker", false).ready();
    let cases = [
        (json!(["select $1::tsquery", "two words"]), "42601"),
        (json!(["select $1::regclass", "none"]), "42P01"),
        (json!(["select $1::text::regclass", "none"]), "42P01"),
        (json!(["select to_tsvector($1::text::regconfig, 'a')", "klingon"]), "42704"),
        (json!(["select current_setting($1)", "none"]), "42704"),
        (json!(["select $1::numeric::bigint", "NaN"]), "0A000"),
        (json!(["select fail($1)", "XX000"]), "XX000"),
        (json!(["select fail($1)", "PS003"]), "PS003"),
        (json!(["insert into late values ($1)", "XX000"]), "XX000"),
        (json!(["insert into t values (?)", "k"]), "not ?, %s"),
        (json!(["insert into t values ('$1')", "k"]), "has 0 parameter(s), and got 1"),
        (json!(["insert into t values ($1, $2)", "k"]), "has 2 parameter(s), and got 1"),
        (json!(["insert into t values ($1)", []]), "$1 is a list"),
        (json!(["delete from t where k in ($1)", ["a", "b"]]), "= any($1)"),
        (json!(["insert into t values ('k', $1)", {"hex": "31323334"}]), "$1 is bytes"),
        (json!(["insert into t values ($1)", {"hex": "ff"}]), "invalid byte sequence"),
    ];
    rig.s.produce(
        cases
            .iter()
            .enumerate()
            .map(|(key, (statement, _))| record(key, json!({"execute": [statement]}).to_string())),
    );
    rig.send("key", json!({"execute": [["insert into t values ($1, 1)", {"hex": "6869"}]]}));
    let letters = rig.letters();
    for (key, (_, cause)) in cases.iter().enumerate() {
        assert_says(&letters[&key.to_string()], cause);
    }
    assert_eq!(rig.rows(), "hi1");
}

#[test]
fn a_missing_table_blocks_visibly_until_a_repair_or_another_handler() {
    let rig = Rig::new("");
    let setup = rig.setup.clone().set("env.TABLE", "later").set("max_attempts", 1);
    let a = setup.ready();
    rig.insert("k", 1);
    await_waiting(&a, "database", r#"relation \"later\" does not exist"#);
    // A record is not listed while it is being called again.
    wait_until("`blocked` to say so", || {
        a.command("blocked").succeeds().contains("relation \"later\" does not exist")
    });
    assert_says(&a.command("status").succeeds(), "relation \"later\" does not exist");
    assert_eq!(a.logged("wait for a repair").len(), 1);
    a.reload(&setup.clone().set("env.TABLE", "t"));
    rig.await_rows("k1");

    // The handler turns the query's error into an ack, which must not count.
    rig.send("k", json!({"query": ["select n v from later"], "execute": insertion("k", 2)}));
    await_waiting(&a, "database", "does not exist");
    rig.db.sql("create table later as select 1 n");
    rig.await_rows("k1 k2");

    rig.send("k", json!({"execute": [["insert into t values ('k', 3) on conflict on constraint one do nothing"]]}));
    await_waiting(&a, "database", "42704");
    rig.db.sql("alter table t add constraint one unique (k, n)");
    rig.await_rows("k1 k2 k3");
    assert_eq!((rig.letters().len(), rig.s.kafka.read(&rig.s.audit).len()), (0, 1));
    assert_no_attempt_spent(&a);
}

#[test]
fn a_canary_whose_table_is_missing_rolls_itself_back() {
    // Of 13 keys it gets five, so the failure that decides comes after the last call.
    [13, 400].into_iter().for_each(lose_a_canary);
}

fn lose_a_canary(keys: usize) {
    let rig = Rig::new("");
    let a = rig.setup.ready();
    let canary = rig.s.dir.path().join("canary.wasm");
    let mut bytes = std::fs::read(guest("sql")).unwrap();
    let at = bytes.windows(10).position(|window| window == b"usual_name").unwrap();
    bytes[at] = b'x';
    std::fs::write(&canary, bytes).unwrap();
    rig.db.sql("create view usual_name as table t");
    a.command(&format!("deploy {} --canary 25", canary.display())).succeeds();
    rig.s.produce((0..keys).map(|key| {
        record(key, json!({"execute": [["insert into NAME values ('k', 1)"]]}).to_string())
    }));
    wait_until("the rollback", || a.status()["last_canary"]["state"] == "failed");
    assert!(rig.letters().is_empty());
    assert_eq!(rig.db.sql("select count(*) from t"), keys.to_string());
    assert_no_attempt_spent(&a);
}

#[test]
fn a_table_that_changes_under_prepared_statements_rejects_no_record() {
    let rig = Rig::new("");
    let _a = rig.setup.clone().set("postgres.pool_size", 1).ready();
    let round = |n: &str| json!({"query": ["select n v from t union all select 0 order by 1 desc"], "execute": [["insert into t values ('k', $1)", n]]});
    rig.send("k", round("1"));
    rig.await_rows("k1");
    rig.db.sql("alter table t alter n type bigint");
    rig.send("k", round("5000000000"));
    rig.await_rows("k1 k5000000000");
}

#[test]
fn nor_is_a_value_rounded_to_the_type_that_its_column_had() {
    let rig = Rig::new("create table prices (p real);");
    let _a = rig.setup.clone().set("postgres.pool_size", 1).ready();
    let add =
        |price| rig.send("k", json!({"execute": [["insert into prices values ($1)", price]]}));
    let find = |price| {
        rig.ask(&[json!(["select coalesce(max(p), $1)::text v from prices where false", price])])
    };
    add("1");
    assert_eq!(find("1"), ["text 1"]);
    rig.db.sql("alter table prices alter p type numeric");
    assert_eq!(find("1234567.89"), ["text 1234567.89"]);
    add("1234567.89");
    rig.db.await_rows("select max(p) from prices", "1234567.89");

    // Records in one transaction can mean different tables by the same SQL.
    rig.db.sql("create schema old; create table old.prices (p real)");
    for (set_path, insert) in [
        ("select set_config('search_path', $1, true)", "insert into prices (p) values ($1)"),
        (
            "insert into public.t values (set_config('search_path', $1, true))",
            "insert into prices as a values ($1)",
        ),
    ] {
        rig.db.sql("truncate prices");
        // Most mean the old table, so each round's new SQL is prepared for that one.
        rig.s.produce((0..100).map(|key| {
            let insert = json!([insert, "1234567.89"]);
            let statements = match key % 20 {
                9 => json!([insert]),
                19 => json!([[set_path, "public"], insert]),
                _ => json!([[set_path, "old"], insert]),
            };
            record(key, json!({"execute": statements}).to_string())
        }));
        rig.db.await_rows("select count(*) from prices", "10");
        assert_eq!(rig.db.sql("select distinct p from prices"), "1234567.89");
    }
}

fn an_output_is_checked_before_the_write_and_is_final_after_it(delivery: &str) {
    let rig = Rig::new("");
    let (s, missing) = (&rig.s, rig.s.name("missing"));
    let out = s.create("out", 1, &[("max.message.bytes", "10000")]);
    let a = rig.setup.clone().set("outputs", [&*out, &*missing]).set("delivery", delivery).ready();
    let send = |key, topic: &str, bytes| {
        rig.send(key, json!({"execute": insertion(key, 1), "output": [topic, bytes]}))
    };
    send("large", &out, 20_000);
    assert_says(&rig.letters()["large"], "bad-output");
    send("missing", &missing, 1);
    await_waiting(&a, "producing", &missing);
    assert_eq!(rig.rows(), "");
    s.create_named(&missing, 1, &[]);
    rig.await_rows("missing1");

    // The host goes by what it has just learned of the topic.
    send("fits", &out, 1);
    a.await_number("totals/finished", 3);
    s.kafka.configure_topic(&out, &[("max.message.bytes", "1000")]);
    send("refused", &out, 5000);
    await_waiting(&a, "producing", "its writes are committed");
    let remedy = |verb| {
        a.command(&format!("blocked {verb} --topic {} --partition 0 --offset 3", s.topic))
            .output()
            .unwrap()
    };
    remedy("dead-letter");
    await_waiting(&a, "producing", "its writes are committed");
    wait_until("the output to be dropped", || remedy("skip").status.success());
    a.await_number("totals/finished", 4);
    assert_eq!(
        (rig.letters().len(), &*rig.rows(), s.kafka.read(&out).len()),
        (1, "fits1 missing1 refused1", 1)
    );
}

#[test]
fn outputs_are_checked_first_at_least_once() {
    an_output_is_checked_before_the_write_and_is_final_after_it("at-least-once");
}

#[test]
fn outputs_are_checked_first_exactly_once() {
    an_output_is_checked_before_the_write_and_is_final_after_it("exactly-once");
}
