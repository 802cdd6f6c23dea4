// Runs the case that the record's key names. Each item of its result is one output.

import { Outcome, ack } from "penstock-sdk";

export async function runCase(modules, record) {
  const [module, name] = record.keyText().split(/: (.*)/);
  const { same, refused, promised } = modules[module];
  const run = same?.[name] ?? (refused?.[name] ?? promised[name]).run;
  const result = await run(record);
  if (result instanceof Outcome) return result;
  return ack(...[result].flat().map((item) => ({ topic: "out", value: show(item) })));
}

/** JSON, with text for the values that JSON would lose. */
function show(item) {
  return JSON.stringify(item, (_, value) => {
    if (typeof value === "bigint") return `${value}n`;
    if (Object.is(value, -0)) return "-0";
    return value === undefined || (typeof value === "number" && !isFinite(value))
      ? String(value)
      : value;
  });
}
