# shellcheck shell=bash
# Installs the official MCP clients and the conformance suite, and checks the scripts that drive them.
mcp_tools=$PWD/tests/mcp-clients/.tools
# The suite needs Node 22.
[[ -d $mcp_tools ]] || micromamba create -q -y -p "$mcp_tools" -c conda-forge nodejs=22 python=3.12 pip
(
    set -e
    cd tests/mcp-clients
    PATH=$mcp_tools/bin:$PATH
    npm ci --no-audit --no-fund --ignore-scripts
    npm run check
    python -m pip install -q -r requirements.txt
    ruff check --no-cache reconnect.py
    mypy --strict --cache-dir /dev/null reconnect.py
)
export SUBCONTRACT_MCP_NODE=$mcp_tools/bin/node SUBCONTRACT_MCP_PYTHON=$mcp_tools/bin/python
