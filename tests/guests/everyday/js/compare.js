// Checks that handler.wasm gives what the same code gives under Node: node compare.js PENSTOCK

import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync, writeFileSync } from "node:fs";

import { draftAlone } from "./alone.js";
import * as libraries from "./cases/libraries/index.js";
import { modules } from "./handler.js";
import { serve } from "./server.js";

const [penstock] = process.argv.slice(2);
if (!penstock) throw new Error("usage: node compare.js PATH_TO_PENSTOCK");

const server = await serve();
const SERVER = `http://127.0.0.1:${server.address().port}`;
writeFileSync("compare.toml", `${readFileSync("penstock.toml")}allow_http = ["${SERVER}"]\n`);

async function compare(file, names, env, handler = "handler.wasm") {
  const stdio = ["ignore", openSync(file, "w"), "inherit"];
  await run(process.execPath, ["samples.js", ...names], { env: { TZ: "UTC", ...env }, stdio });
  const settings = Object.entries(env).flatMap(([name, value]) => ["--env", `${name}=${value}`]);
  const args = ["test", handler, "--config", "compare.toml", "--records", file, ...settings];
  await run(penstock, args, { stdio: "inherit" });
}

async function run(program, args, options) {
  const [status] = await once(spawn(program, args, options), "exit");
  if (status !== 0) process.exitCode = 1;
}

const usual = Object.keys(modules).filter((name) => name !== "zoneInEnv");
await compare("usual.jsonl", usual, { SERVER, GREETING: "héllo" });
await compare("zone-in-env.jsonl", ["zoneInEnv"], { TZ: "Asia/Tokyo", LANG: "de_DE.UTF-8" });
for (const name of Object.keys(libraries)) {
  await compare(`${name}-alone.jsonl`, [name], {}, await draftAlone(name));
}
server.close();
server.closeAllConnections();
