#!/usr/bin/env python3
"""Measures the release binary, beside other runtimes, and prints the figures of docs/performance.md.

It runs in a network namespace of its own with a cleared environment, so nothing can leave the machine.
"""

import argparse
import ctypes
import os
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import beside_peers
import growth
import large_project
import many_agents
from scratch import Figures, Setup

PR_SET_CHILD_SUBREAPER = 36
CASES: dict[str, Callable[[Setup], Figures]] = {
    "1000-agents": beside_peers.thousand_agents,
    "10-steps": partial(beside_peers.one_agent, steps=10),
    "200-steps": partial(beside_peers.one_agent, steps=200),
    "first-request": beside_peers.first_request,
    "large-project": large_project.large_project,
    "prompt-cache": many_agents.prompt_cache,
    "10000-agents": many_agents.ten_thousand_agents,
    "large-store": many_agents.large_store,
    "resume": many_agents.resume,
    "idle-worker": many_agents.idle_worker,
    "broadcast": many_agents.broadcast,
    "long-transcript": partial(growth.at_two_sizes, growth.long_transcript, 200),
    "wide-run": partial(growth.at_two_sizes, growth.wide_run, 500),
    "wide-tree": partial(growth.at_two_sizes, growth.wide_tree, 50),
    "deep-tree": partial(growth.at_two_sizes, growth.deep_tree, 5),
    "role-files": partial(growth.at_two_sizes, growth.role_files, 100),
    "big-diff": partial(growth.at_two_sizes, growth.big_diff, 200),
    "long-history": partial(growth.at_two_sizes, growth.long_history, 2000),
}


def isolate() -> None:
    if "IS_ISOLATED" not in os.environ:
        cleared = ["env", "-i", "IS_ISOLATED=1", f"PATH={os.environ['PATH']}:/usr/sbin"]
        os.execvp("unshare", ["unshare", "--net", *cleared, sys.executable, "-Bu", *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent / "../target/release/subcontract")
    parser.add_argument("--peers", type=Path, help="the folder that peers/install.sh filled")
    parser.add_argument("--runs", type=int, default=3, help="how often each case is run (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    if not arguments.binary.exists():
        parser.error(f"there is no {arguments.binary}: run `cargo build --release`")
    isolate()
    setup = Setup(arguments.binary.resolve(), arguments.peers and arguments.peers.resolve())
    for name in arguments.cases or CASES:
        print(f"\n{name:<60}{'median':>10}{'least':>10}{'most':>10}")
        runs = [CASES[name](setup) for _ in range(arguments.runs)]
        for key in runs[0]:
            values = [run[key] for run in runs]
            print(f"  {key:<58}", *(f"{number(pick(values)):>9}" for pick in (median, min, max)))


if __name__ == "__main__":
    main()
