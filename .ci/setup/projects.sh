# shellcheck shell=bash
# Fetches what the Python and pnpm projects in the workspace tests need. Those tests then run offline, as `nobody`.
if ! /usr/bin/python3 -c 'import ensurepip' 2>/dev/null; then
    apt-get update -qq
    apt-get install -qq --yes python3-venv
fi
SUBCONTRACT_PROJECT_TOOLS=$(mktemp -d)
export SUBCONTRACT_PROJECT_TOOLS
npm install --prefix "$SUBCONTRACT_PROJECT_TOOLS" --no-audit --no-fund pnpm@10
/usr/bin/python3 -m venv "$SUBCONTRACT_PROJECT_TOOLS/python"
"$SUBCONTRACT_PROJECT_TOOLS/python/bin/pip" download --quiet --dest "$SUBCONTRACT_PROJECT_TOOLS/wheels" \
    'pytest>=8,<9' 'setuptools>=75'
chmod -R a+rX "$SUBCONTRACT_PROJECT_TOOLS"
