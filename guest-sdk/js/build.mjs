// Builds the handler in the current folder: node .penstock/sdk/build.mjs [--draft] OUT.wasm

const [major, minor] = process.versions.node.split(".").map(Number);
// Checked before the import, which an older Node could not run.
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`error: Node 20.19 or later is needed, and this is ${process.versions.node}`);
  console.error("  fix: nvm install --lts, or brew install node");
  process.exit(1);
}
import("./builder/main.js").then(({ main }) => main(process.argv.slice(2)));
