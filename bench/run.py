#!/usr/bin/env python3
"""Measures the release binary, beside other runtimes, and prints the figures of docs/performance.md.

It runs in a network namespace of its own with a cleared environment, so nothing can leave the machine.
"""

import argparse
import ctypes
import os
import platform
import re
import resource
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import beside_peers
import fleet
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
    "library": partial(growth.at_two_sizes, growth.library, 100),
    "acp-executor": partial(growth.at_two_sizes, growth.acp_executor, 20),
    "postgres": fleet.shared_store,
    "fleet": fleet.fleet,
}
ONLY_BY_NAME = {"postgres", "fleet"}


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


def print_machine() -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} cores, {processor[1] if processor else platform.machine()}, Linux {platform.release()}")
    print(f"load: {os.getloadavg()[0]:.2f}")
    for program in filter(shutil.which, ("git", "rg", "chromedriver")):
        print(subprocess.check_output([program, "--version"], text=True).split("\n")[0])


def print_case(name: str, setup: Setup, times: int) -> None:
    print(f"\n{name:<60}{'median':>10}{'least':>10}{'most':>10}")
    start = time.monotonic()
    runs = [CASES[name](setup) for _ in range(times)]
    for key in runs[0]:
        values = [run[key] for run in runs]
        print(f"  {key:<58}", *(f"{number(pick(values)):>9}" for pick in (median, min, max)))
    print(f"  ({time.monotonic() - start:.0f} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; by default all but the last two")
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
    print_machine()
    failed = []
    for name in arguments.cases or [name for name in CASES if name not in ONLY_BY_NAME]:
        try:
            print_case(name, setup, arguments.runs)
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
