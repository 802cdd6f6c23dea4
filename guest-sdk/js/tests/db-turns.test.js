// Queries and statements, from the handler's source to the bytes of a turn.

import assert from "node:assert/strict";
import { test } from "node:test";

import { FakeHost } from "./fake-host.js";

const load = (source) =>
  FakeHost.load(`import { DbError, ack, each, json, reject, retry } from "penstock-sdk";
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    ${source}`);
const statements = (host, task) => host.outcomes.get(task).map((outcome) => outcome.statements);
const result = (columns, ...rows) => ({ body: JSON.stringify({ columns, rows }) });

/** Gives the rows as the handler saw them, or the error. */
async function answered(answer) {
  const host = await load(`export async function handle({ db }) {
    globalThis.seen = await db.query("select").catch((error) => error);
  }`);
  await host.start("");
  await host.answer(host.messages[0], answer);
  return host.globals.seen;
}

test("statements travel in order with every kind of ack, and with nothing else", async () => {
  const host = await load(`
    const ends = {
      nothing() {},
      bare: ack,
      output: () => ack({ topic: "out", value: "v" }),
      later: () => sleep(1),
      retry: () => retry("no"),
      reject: () => reject("no"),
      throws() { throw new Error("no"); },
    };
    export function handle(record) {
      const list = ["é".repeat(100_000)];
      record.db.execute("insert é", [list], { expectRows: 0 });
      list.pop();
      record.db.execute("update", [], { expectRows: 2 ** 32 - 2 });
      record.db.execute("delete");
      return ends[record.text()]();
    }`);
  await host.start("nothing", "bare", "output", "later", "retry", "reject", "throws");
  await host.wait(5);
  const all = [
    { sql: "insert é", params: [["é".repeat(100_000)]], expectRows: 0 },
    { sql: "update", params: [], expectRows: 2 ** 32 - 2 },
    { sql: "delete", params: [] },
  ];
  for (const task of [1, 2, 3, 4]) assert.deepEqual(statements(host, task), [all]);
  for (const task of [5, 6, 7]) assert.deepEqual(statements(host, task), [undefined]);
});

test("a call that only queries ends in a bare ack, and answers find their callers", async () => {
  const host = await load(`export async function handle(record) {
    const [[row]] = await Promise.all([record.db.query("select é", [record.text()]), fetch("http://a.test")]);
    console.log(row.n);
  }`);
  await host.start("a", "b");
  const [first, firstFetch, second, secondFetch] = host.messages;
  assert.deepEqual(second, { task: 2, number: 3, query: { sql: "select é", params: ["b"] } });
  await host.answer(second, result([["n", "text"]], ["two"]));
  await host.answer(first, result([["n", "text"]], ["one"]));
  for (const request of [secondFetch, firstFetch]) await host.answer(request, {});
  assert.deepEqual(host.logs.map(String), ["2,two", "1,one"]);
  assert.deepEqual(host.outcomes.get(1), [{ verdict: "ack" }]);
});

test("each record of a batch has its own statements", async () => {
  const host = await load(`export async function handleBatch(records) {
    const write = (record) => {
      if (record.text() !== "none") record.db.execute(record.text());
      if (record.text() === "bad") record.json();
    };
    if (records.length > 2) return each(write, records);
    await sleep(1);
    while (records.length > 0) write(records.pop());
  }`);
  await host.start(["a", "b"], ["none", "bad", "c"]);
  await host.wait(5);
  const only = (sql) => [{ sql, params: [] }];
  assert.deepEqual(statements(host, 1), [only("a"), only("b")]);
  assert.deepEqual(statements(host, 2), [undefined, undefined, only("c")]);
});

for (const name of ["handle", "handleBatch"]) {
  test(`a timer beside ${name} has statements along with its state`, async () => {
    const host = await load(`export function ${name}() {}
      export function onTimer(timer) {
        timer.state.set("s");
        timer.db.execute("delete", [timer.name]);
      }`);
    await host.start({ key: "k", state: null, timer: { name: "idle", number: 1n } });
    assert.deepEqual(statements(host, 1), [[{ sql: "delete", params: ["idle"] }]]);
    assert.deepEqual(host.outcomes.get(1)[0].changes, { state: "s" });
  });
}

test("a statement goes to its record's call, and throws once that has ended", async () => {
  const host = await load(`let first;
    export function handle(record) {
      if (first) return first.db.execute("insert");
      first = record;
      return sleep(5);
    }`);
  await host.start("", "");
  await host.wait(10);
  await host.start("");
  assert.deepEqual(statements(host, 1), [[{ sql: "insert", params: [] }]]);
  assert.deepEqual(host.outcomes.get(2), [{ verdict: "ack" }]);
  assert.match(host.verdict(3), /^retry Error: db.execute was used outside its call/);
});

test("parameters keep every digit", async () => {
  const cases = [
    ["null", null],
    ["[true, false]", ["true", "false"]],
    ["[2 ** 53 - 1, -7, 0.1, 1e-7]", ["9007199254740991", "-7", "0.1", "1e-7"]],
    ["[NaN, Infinity, -Infinity, 1e21]", ["NaN", "Infinity", "-Infinity", "1e+21"]],
    ["10n ** 30n", `1${"0".repeat(30)}`],
    ["`'; \\u{1f600}`", "'; \u{1f600}"],
    ["Uint8Array.of(9, 0, 15, 255).subarray(1)", { hex: "000fff" }],
    ["Uint8Array.of(160).buffer", { hex: "a0" }],
    ["new Date(1)", "1970-01-01T00:00:00.001Z"],
    ["[[1, null], [{ a: 1 }]]", [["1", null], ['{"a":1}']]],
    ["{ hex: 2n ** 64n, half: '\\ud83d' }", '{"hex":18446744073709551616,"half":"\\ud83d"}'],
    ["Object.create(null)", "{}"],
    ["[json([1]), json('a'), json(null), { a: json([1]) }]", ["[1]", '"a"', "null", '{"a":[1]}']],
  ];
  const host = await load(`export const handle = ({ db }) =>
    db.execute("insert", [${cases.map(([source]) => source)}]);`);
  await host.start("");
  assert.deepEqual(
    statements(host, 1)[0][0].params,
    cases.map(([, sent]) => sent),
  );
});

test("each kind of column has its type, alone and in arrays", async () => {
  const cases = [
    ["int", "-9007199254740991", -9007199254740991],
    ["int", "9007199254740993", 9007199254740993n],
    ["int", null, null],
    ["int", [["1", null], []], [[1, null], []]],
    ["float", ["1.5e+300", "NaN", "-Infinity"], [1.5e300, NaN, -Infinity]],
    ["numeric", "1.10", "1.10"],
    ["bool", ["t", "f"], [true, false]],
    ["bytes", ["00ff", ""], [Uint8Array.of(0, 255), Uint8Array.of()]],
    ["timestamptz", "2026-01-02T03:04:05.678901Z", "2026-01-02T03:04:05.678901Z"],
    ["json", '{"a": [18446744073709551616]}', { a: [2n ** 64n] }],
    ["json", ["[1]", "null", '"é"'], [[1], null, "é"]],
    ["a kind to come", ["1"], ["1"]],
  ];
  const columns = cases.map(([kind], index) => [`c${index}`, kind]);
  const rows = await answered(
    result(
      columns,
      cases.map(([, text]) => text),
      cases.map(() => null),
    ),
  );
  assert.deepEqual(structuredClone(rows).map(Object.values), [
    cases.map(([, , value]) => value),
    cases.map(() => null),
  ]);
});

test("a column named __proto__ is data", async () => {
  const columns = Object.entries({ ["__proto__"]: "json", toString: "int" });
  const [row] = await answered(result(columns, ['{"admin": true}', "1"]));
  assert.equal(JSON.stringify(row), '{"__proto__":{"admin":true},"toString":1}');
  assert.equal(row.admin, undefined);
});

test("a result that cannot be given names its column", async () => {
  const twice = await answered(
    result([
      ["id", "int"],
      ["id", "text"],
    ]),
  );
  assert.match(String(twice), /^DbError: .*two columns named "id"/);
  const large = await answered(result([["doc", "json"]], ["[1e999]"]));
  assert.match(String(large), /^DbError: .*column "doc": 1e999 is too large/);
});

test("a number in a JSON column is exact, or an error that names the fix", async () => {
  const reading = (text) => answered(result([["doc", "json"]], [`{"a": [${text}]}`]));
  for (const [text, expected] of [
    ["0.1", 0.1],
    ["0.30000000000000004", 0.1 + 0.2],
    ["-1.500000000000000000000", -1.5],
    ["0.000000000000000000000", 0],
    ["0.00000000000000000012", 1.2e-19],
    ["12.5E+29", 1.25e30],
    ["5e-324", 5e-324],
    ["-9007199254740993", -9007199254740993n],
    [`1${"0".repeat(400)}`, 10n ** 400n],
    ['"\\" 0.12345678901234567890123"', '" 0.12345678901234567890123'],
  ]) {
    assert.equal((await reading(text))[0].doc.a[0], expected);
  }
  for (const text of [
    "0.12345678901234567890123",
    "-123456789012345678.91",
    "9.000000000000001",
    "9007199254740993.0",
    "9007199254740993e0",
    "1e-999",
    "3e-324",
    `0.${"0".repeat(400)}1`,
  ]) {
    const expected = /^DbError: .*column "doc": .{1,43} would be rounded to .*`::text`$/;
    assert.match(String(await reading(text)), expected);
  }
});

test("the host's errors have a code, and the server's its SQLSTATE", async () => {
  for (const [error, text, code, sqlstate] of [
    [1, "no postgres", "denied"],
    [2, "slow (SQLSTATE 57014)", "timeout", "57014"],
    [3, "large", "query-size"],
    [4, "large", "result-size"],
    [5, 'bad "(SQLSTATE 00000)" (SQLSTATE 22P02)', "failed", "22P02"],
    [5, "(SQLSTATE 22P02) is not the end", "failed"],
    [8, "down", "unavailable"],
  ]) {
    const thrown = await answered({ error, text });
    assert.deepEqual(
      [thrown.name, thrown.message, thrown.code, thrown.sqlstate],
      ["DbError", text, code, sqlstate],
    );
  }
});

test("a dropped query cancels its call, whose later queries are not sent", async () => {
  const host = await load(`export async function handle({ db }) {
    for (const sql of ["select 1", "select 2"]) {
      await db.query(sql).catch((error) => console.log(error instanceof DbError && error.code));
    }
    db.execute("insert");
  }`);
  await host.start("");
  await host.answer(host.messages[0], { error: 7 });
  await host.wait(50);
  assert.deepEqual(host.logs.map(String), ["1,dropped", "1,dropped"]);
  assert.deepEqual([host.messages.length, host.outcomes.size], [1, 0]);
});

test("a signal aborts a query", async () => {
  const host = await load(`export async function handle({ db }) {
    const signal = AbortSignal.timeout(5);
    return db.query("select", [], { signal }).catch(({ name }) => retry(name));
  }`);
  await host.start("");
  await host.wait(6);
  assert.deepEqual(host.messages[1], { abort: 1 });
  assert.match(host.verdict(1), /TimeoutError/);
});

test("a failed query splits a batch only if one record may be to blame", async () => {
  const host = await load(`export async function handleBatch([{ db }]) {
    await db.query("select");
  }`);
  await host.start(["", ""], ["", ""]);
  await host.answer(host.messages[0], { error: 8, text: "down" });
  assert.deepEqual([host.exitedIn, host.outcomes.get(1).length], [undefined, 2]);
  await host.answer(host.messages[1], { error: 5, text: "bad (SQLSTATE 22P02)" });
  assert.equal(host.exitedIn, 2);
});
