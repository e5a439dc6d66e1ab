# shellcheck shell=bash
# Installs tmux, in which tests answer approvals on a real terminal.
command -v tmux >/dev/null || { apt-get update -qq && apt-get install -y -qq tmux; }
export SUBCONTRACT_TMUX=1
