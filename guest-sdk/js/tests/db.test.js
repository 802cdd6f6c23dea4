// What `db` refuses, and its fake.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DbError, ack, each, json, reject, retry } from "penstock-sdk";
import { FakeDb, Harness, record, run, runBatch } from "penstock-sdk/testing";

const executing = (...args) => run(({ db }) => db.execute(...args), record());

/** Gives the rows or the error. */
async function querying(db, ...args) {
  let seen;
  const handle = async (input) => void (seen = await input.db.query(...args).catch((e) => e));
  await run(handle, record(), { db });
  return seen;
}

test("a parameter that would be changed or lost is refused by its number", async () => {
  const cycle = [];
  cycle.push(cycle);
  for (const [value, expected] of [
    [undefined, /undefined is no value/],
    [Array(1), /undefined is no value/],
    [2 ** 53, /may be rounded; pass a bigint/],
    [-1e20, /may be rounded/],
    [["a\ud83d"], /half of a surrogate pair/],
    [new Date(NaN), /Date is invalid/],
    [new Date(8e15), /year 255479/],
    [new Map(), /instance of Map/],
    [new Int32Array(1), /instance of Int32Array/],
    [Promise.resolve(), /instance of Promise/],
    [Symbol(), /a symbol/],
    [() => {}, /a function/],
    [{ price: NaN }, /"price" is NaN/],
    [json(undefined), /undefined has no JSON form/],
    [cycle, /at most 6 dimensions/],
  ]) {
    const { reason } = await executing("insert", [1, value]);
    assert.match(reason, /^TypeError: parameter \$2: /);
    assert.match(reason, expected);
  }
});

test("wrong arguments name the fix", async () => {
  for (const [args, expected] of [
    [[["insert"]], /^TypeError: .*SQL as a string/],
    [["insert '\ud83d'"], /^TypeError: the SQL has half/],
    [["insert", "a", "b"], /^TypeError: .*write db.execute\(sql, \[a, b\]\)/],
    [["insert", { expectRows: 1 }], /^TypeError: the parameters must be an array/],
    [["insert", [], 1], /^TypeError: .*\{ expectRows \}/],
    [["insert", [], { expect_rows: 1 }], /^TypeError: .*no option expect_rows.*\{ expectRows \}/],
    [["insert", [], { expectRows: "1" }], /^TypeError: expectRows/],
    ...[-1, 0.5, 2 ** 32 - 1].map((expectRows) => [["insert", [], { expectRows }], /^RangeError/]),
  ]) {
    assert.match((await executing(...args)).reason, expected);
  }
  for (const options of [{ expectRows: 1 }, AbortSignal.abort()]) {
    assert.match(
      String(await querying(undefined, "select", [], options)),
      /^TypeError.*{ signal }/,
    );
  }
});

test("an ack has its statements as they were queued, and another verdict has none", async () => {
  const params = () => [5n, [1], Buffer.of(1), new Date(1), { a: 1 }, json(["a"])];
  const writing = (outcome) => (input) => {
    const given = params();
    input.db.execute("insert", given, { expectRows: 1 });
    given[1][0] = given[2][0] = given[4].a = given[5].value[0] = given[3].setTime(2);
    input.db.execute("delete");
    return outcome;
  };
  const input = record();
  assert.deepEqual((await run(writing(retry("no")), input)).statements, []);
  const outcome = await run(writing(), input);
  assert.deepEqual(outcome.statements, [
    { sql: "insert", params: params(), expectRows: 1 },
    { sql: "delete", params: [] },
  ]);
  assert.deepEqual(outcome, ack());
  assert.throws(() => input.db.execute("insert"), /outside its call/);
});

test("each record of a batch has its own statements", async () => {
  const write = (input) => input.db.execute("insert", [input.json()]);
  const records = ["1", "{", "3"].map((value) => record({ value }));
  const outcomes = await runBatch((all) => each(write, all), records);
  assert.deepEqual(
    outcomes.map(({ statements }) => statements.map(({ params }) => params)),
    [[[1]], [], [[3]]],
  );
});

test("the fake gives fresh rows, a function's rows or an error, and keeps the queries", async () => {
  const db = new FakeDb()
    .on("select a from t", [{ a: 1 }])
    .on("select $1", async ([a]) => [{ a }])
    .on("select bad", new DbError("bad input (SQLSTATE 22P02)"))
    .on("select one", { a: 1 });
  (await querying(db, "select a from t"))[0].a++;
  assert.deepEqual(await querying(db, "\n  select a\n  from t"), [{ a: 1 }]);
  assert.deepEqual(await querying(db, "select $1", [2n]), [{ a: 2n }]);
  assert.deepEqual(db.queries[2], { sql: "select $1", params: [2n] });
  assert.equal((await querying(db, "select bad")).sqlstate, "22P02");
  assert.match((await querying(db, "select one")).message, /not an array/);
});

test("a query with no reply, or outside a run, fails clearly", async () => {
  const { reason } = await run(({ db }) => db.query("select b"), record());
  assert.match(reason, /^DbError: no fake rows for "select b"/);
  await assert.rejects(record().db.query("select b"), /call the handler with run/);
});

test("a signal ends a fake query", async () => {
  const controller = new AbortController();
  const db = new FakeDb().on("select", () => new Promise(() => controller.abort("during")));
  assert.equal(await querying(db, "select", [], { signal: controller.signal }), "during");
  assert.equal(await querying(db, "select", [], { signal: AbortSignal.abort("before") }), "before");
  assert.equal(db.queries.length, 1);
});

test("the SQL must begin as the host demands", async () => {
  for (const sql of ["-- a /*\n((SELECT 1))", "/* a /* b */ -- c */\tinsert", "call f()"]) {
    assert.equal((await executing(sql)).verdict, "ack");
  }
  for (const sql of ["", "commit", "-- select", "/* /* */ select", "selected", "; select"]) {
    assert.match((await executing(sql)).reason, /^statement 1 must begin with/);
  }
  assert.match((await executing("select '\0'")).reason, /has a NUL/);
  const { code, message } = await querying(new FakeDb().on("delete", []), "delete");
  assert.equal(code, "denied");
  assert.match(message, /use db.execute/);
});

test("statements and queries have the host's sizes", async () => {
  const sql = `select${"é".repeat((1 << 19) - 3)}`.replace("é", "  ");
  assert.equal((await executing(sql, Array(65_535).fill(1))).verdict, "ack");
  assert.match((await executing(`${sql} `)).reason, /has 1048577 bytes of SQL/);
  assert.match((await executing("insert", Array(65_536).fill(1))).reason, /65536 parameters/);
  assert.equal((await querying(undefined, `${sql} `)).code, "query-size");
  const many = Array(65_536).fill(1);
  const { code, message } = await querying(undefined, "select", many);
  assert.equal(code, "failed");
  assert.match(message, /65536 parameters/);
  assert.equal((await querying(undefined, "delete", many)).code, "denied");
});

test("each call of a harness has its own limits, and one past them keeps nothing", async () => {
  async function handle(input) {
    const { queries = 0, statements = 0 } = input.json();
    input.state.setJson(statements);
    for (let left = queries; left > 0; left--) await input.db.query("select");
    for (let left = statements; left > 0; left--) input.db.execute("insert");
  }
  const harness = new Harness({ handle }, { db: new FakeDb().on("select", []) });
  const most = { queries: 1000, statements: 1000 };
  const outcomes = await harness.sendBatch(
    [most, most, { queries: 1001 }, { statements: 1001 }].map((json) => ({ key: "k", json })),
  );
  assert.deepEqual(
    outcomes.map(({ statements }) => statements.length),
    [1000, 1000, 0, 0],
  );
  assert.match(outcomes[2].reason, /may make 1000 queries/);
  assert.deepEqual(outcomes[3], reject("the outcome has 1001 statements, and may have 1000"));
  assert.equal(harness.state("k").json(), 1000);
});

test("a harness's timer queries and has statements", async () => {
  const handle = ({ timers }) => timers.set("idle", { afterMs: 1 });
  async function onTimer({ db }) {
    const [{ id }] = await db.query("select");
    db.execute("delete", [id]);
  }
  const harness = new Harness({ handle, onTimer }, { db: new FakeDb().on("select", [{ id: 7 }]) });
  await harness.send({ key: "k" });
  const [{ statements }] = await harness.advance(1);
  assert.deepEqual(statements, [{ sql: "delete", params: [7] }]);
});
