import js from "@eslint/js";

export default [{ ignores: [".tools"] }, js.configs.recommended];
