import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/dist/", "**/types/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  {
    languageOptions: { globals: globals["shared-node-browser"] },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  // Everything else also runs in the sandbox, which has few of Node's globals.
  {
    files: [
      "**/build.mjs",
      "**/builder/**",
      "**/*.test.*",
      "guest-sdk/js/tests/**",
      "tests/browser/**",
      "tests/guests/everyday/**",
    ],
    languageOptions: { globals: globals.nodeBuiltin },
  },
  { files: ["host/admin/dashboard/**"], languageOptions: { globals: globals.browser } },
];
