// Prints the samples of the named modules, with what each case gives under this Node.

import { record } from "penstock-sdk/testing";

import { handle, modules } from "./handler.js";

for (const module of process.argv.slice(2)) {
  const { same = {}, refused = {}, promised = {} } = modules[module];
  const print = (name, sample) =>
    console.log(JSON.stringify({ key: `${module}: ${name}`, ...sample }));
  // What a case throws here ends the script, so a case cannot pass by failing on both sides.
  const underNode = (name) => handle(record({ key: `${module}: ${name}` }));

  for (const name of Object.keys(same)) {
    const outputs = (await underNode(name)).outputs.map((output) => ({ value: output.text() }));
    print(name, { expect: { verdict: "ack", outputs } });
  }
  for (const [name, { reason }] of Object.entries(refused)) {
    await underNode(name);
    print(name, { expect: { verdict: "retry", reason } });
  }
  for (const [name, { value, expect = { verdict: "ack" } }] of Object.entries(promised)) {
    print(name, { value, expect });
  }
}
