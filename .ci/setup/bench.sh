# shellcheck shell=bash
# Lints and type-checks the benchmark. It is not run: its figures need a quiet machine.
python3 -m venv target/bench
target/bench/bin/pip install --quiet 'ruff==0.17.8' 'mypy==2.5.0'
(
    tools=$PWD/target/bench/bin scripts=$PWD/crates/script
    (cd "$scripts" && npm ci --no-audit --no-fund)
    cd bench || exit
    "$tools/ruff" format --check .
    "$tools/ruff" check .
    "$tools/mypy" .
    "$scripts/node_modules/.bin/eslint" --config "$scripts/eslint.config.js" --max-warnings 0 peers/pi.mjs
    rustfmt --check --edition 2024 peers/rig/src/main.rs
    # In a folder that has pi, so that the driver is checked against its declarations.
    pi=$(mktemp -d)
    cp peers/pi.mjs "$pi"
    npm install --silent --prefix "$pi" --ignore-scripts @earendil-works/pi-coding-agent@1.11.0 @types/node@26.6.12
    cd "$pi" || exit
    "$scripts/node_modules/.bin/tsc" --checkJs --strict --noEmit --skipLibCheck --module nodenext pi.mjs
)
