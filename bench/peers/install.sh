#!/usr/bin/env bash
# Installs peers from their registries into a scratch folder. Usage: install.sh FOLDER [rig] [pi] [claude]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1" && shift
cp -r "$here/rig" "$here/pi.mjs" .
for peer; do
    case $peer in
    rig) cargo build --quiet --release --manifest-path rig/Cargo.toml ;;
    claude) npm install --silent --prefix . --ignore-scripts @anthropic-ai/claude-code@2.1.358 ;;
    pi)
        [[ -d node ]] || micromamba create -q -y -p ./node -c conda-forge 'nodejs>=22.19'
        PATH=$PWD/node/bin:$PATH npm install --silent --prefix . --ignore-scripts @earendil-works/pi-coding-agent@1.11.0
        ;;
    *) echo "unknown peer: $peer" >&2 && exit 2 ;;
    esac
done
