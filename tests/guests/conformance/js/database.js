// Writes a value of each type, and reads them back.

import { DbError, ack, json, reject } from "penstock-sdk";

/** In the order of the table's columns, after `id`. */
const VALUES = {
  whole: 2n ** 63n - 1n,
  exact: "12345678901234567890123456789012345678901234567890.5",
  fraction: 0.1,
  words: 'it\'s "é😀"\\\n$1; --',
  bytes: Uint8Array.of(0, 255),
  flag: true,
  day: "2024-02-29",
  clock: "23:59:59.000001",
  moment: "2024-02-29T12:00:00.123456",
  instant: "2024-02-29T12:00:00.123456Z",
  uid: "123e4567-e89b-12d3-a456-426614174000",
  doc: { id: 1700000000000123457n },
  list: [],
  mood: "calm",
  numbers: [
    [1, null],
    [3, -4],
  ],
  moods: ["calm", 'in a "hurry"'],
  blobs: [Uint8Array.of(0, 255)],
  nothing: null,
};

/** @param {import("penstock-sdk").KafkaRecord} record */
export function write(record) {
  const params = [record.keyText(), ...Object.values({ ...VALUES, list: json([]) })];
  const marks = params.map((_, index) => `$${index + 1}`).join(", ");
  record.db.execute(`insert into kinds values (${marks})`, params, { expectRows: 1 });
  return ack();
}

/** @param {import("penstock-sdk").KafkaRecord} record */
export async function read(record) {
  const [row] = await record.db.query("select * from kinds where id = $1", [record.keyText()]);
  if (!row) return reject("no row");
  for (const [name, expected] of Object.entries(VALUES)) {
    if (!same(row[name], expected)) return reject(`${name} differs`);
  }
  const bad = await record.db.query("select $1::int", ["many"]).catch((error) => error);
  if (!(bad instanceof DbError && bad.sqlstate === "22P02")) {
    return reject(`a bad value gave ${bad}`);
  }
  record.timers.set("sql", { atMs: 0 });
  return ack();
}

/** @param {import("penstock-sdk").Timer} timer */
export async function tick(timer) {
  const key = timer.keyText();
  const [{ count }] = await timer.db.query("select count(*) from kinds where id = $1", [key]);
  timer.db.execute("insert into ticks values ($1, $2)", [key, count]);
  return ack();
}

/**
 * In type as well as in value.
 * @param {any} got
 * @param {any} expected
 * @returns {boolean}
 */
function same(got, expected) {
  if (typeof expected !== "object" || expected === null) return got === expected;
  const names = Object.keys(expected);
  return (
    got?.constructor === expected.constructor &&
    Object.keys(got).length === names.length &&
    names.every((name) => same(got[name], expected[name]))
  );
}
