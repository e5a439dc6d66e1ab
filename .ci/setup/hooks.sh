# shellcheck shell=bash
# Checks the OpenCode plugin with the linter and the type checker of the workflow scripts.
(
    set -e
    cd crates/script && npm ci --no-audit --no-fund
    tools=$PWD
    cd ../hosts/opencode
    "$tools/node_modules/.bin/eslint" --config "$tools/eslint.config.js" --max-warnings 0 .
    "$tools/node_modules/.bin/tsc" -p .
)
SUBCONTRACT_NODE=$(command -v node)
export SUBCONTRACT_NODE
