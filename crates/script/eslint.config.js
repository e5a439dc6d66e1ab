import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  js.configs.recommended,
  {
    // This parser takes the `return` at a script's top level.
    files: ["**/*.js", "**/*.ts"],
    languageOptions: { parser: typescript.parser },
    // tsc knows the globals from workflow.d.ts.
    rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" },
  },
  { files: ["**/*.d.ts"], rules: { "no-unused-vars": "off", "no-redeclare": "off" } },
];
