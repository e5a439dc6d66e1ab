# shellcheck shell=bash
# Lints and type-checks the workflow prelude and the built-in workflows.
(cd crates/script && npm ci --no-audit --no-fund && npm run check)
