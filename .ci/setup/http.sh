# shellcheck shell=bash
# Chromium for the tests of the web page, and schemathesis for those of the API. Checks the page's JavaScript.
if ! command -v chromedriver >/dev/null; then
    apt-get update -qq && apt-get install -y -qq chromium chromium-driver >/dev/null
fi
SUBCONTRACT_CHROMEDRIVER=$(command -v chromedriver)
SUBCONTRACT_SCHEMATHESIS=$PWD/target/schemathesis/bin/schemathesis
export SUBCONTRACT_CHROMEDRIVER SUBCONTRACT_SCHEMATHESIS
python3 -m venv target/schemathesis
target/schemathesis/bin/pip install --quiet 'schemathesis==4.32.5'

# The page has the linter and the type checker of the workflow scripts.
(
    cd crates/script && npm ci --no-audit --no-fund
    scripts=$PWD
    cd ../server/src/web || exit
    "$scripts/node_modules/.bin/eslint" --config "$scripts/eslint.config.js" --max-warnings 0 .
    "$scripts/node_modules/.bin/tsc" -p .
)
