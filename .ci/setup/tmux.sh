# shellcheck shell=bash
# Installs tmux, for the terminal executor and for approvals on a real terminal, and ps.
command -v tmux >/dev/null || { apt-get update -qq && apt-get install -y -qq tmux; }
command -v ps >/dev/null || { apt-get update -qq && apt-get install -y -qq procps; }
export SUBCONTRACT_TMUX=1
