"""A writer's life in a repository of 20,000 files of 4 KiB."""

import shutil
from itertools import pairwise
from statistics import median

from model import Call, calls
from scratch import Figures, Scratch, Setup

FILES = 20_000
ROUNDS = 5
COMMANDS = 8
READS = 4
READ: Call = ("read", {"path": "data.txt"})
TRUE: Call = ("bash", {"command": "echo $((6 * 7))th"})


def writer(at: Scratch, number: int, latency: float) -> Figures:
    """Writes a file, runs commands, reads, and is integrated. A step is the time from a reply to the next request."""
    write: Call = ("write", {"path": f"new-{number}.txt", "content": "new\n"})
    at.write("src/0/0/0.txt", f"the user's edit {number}\n")
    with at.model(calls(write, *[TRUE] * COMMANDS, *[READ] * READS), latency) as model:
        cost = at.cli("run", "--json", "Task 0")
        exchanges = model.take(COMMANDS + READS + 2)
    agent = cost.json()["id"]
    assert at.cli("log", agent).output.count("42th") == COMMANDS, "a command did not run"
    steps = [later.asked - earlier.answered for earlier, later in pairwise(exchanges)]
    seconds = {
        "start to first request": exchanges[0].asked - cost.start,
        "first write": steps[0],
        "start to first write done": exchanges[1].asked - cost.start,
        "first command": steps[1],
        "later command": median(steps[2:-READS]),
        "read": median(steps[-READS:]),
        "last reply to exit": cost.start + cost.wall - exchanges[-1].answered,
        "integrate": at.cli("integrate", agent).wall,
    }
    assert (at.project / f"new-{number}.txt").exists()
    return {key: value * 1000 for key, value in seconds.items()}


def search(at: Scratch) -> Figures:
    pattern = r"file \d+999$"
    with at.model(calls(*[("grep", {"pattern": pattern})] * ROUNDS, expect=b"file 0019999")) as model:
        at.cli("run", "--role", "explore", "Task 0")
        steps = [later.asked - earlier.answered for earlier, later in pairwise(model.take(ROUNDS + 1))]
    figures = {"grep: ms": median(steps) * 1000}
    if not shutil.which("rg"):
        print("skipped: ripgrep is not installed")
        return figures
    return figures | {"ripgrep: ms": median(at.run(["rg", "-n", pattern, "."]).wall for _ in range(ROUNDS)) * 1000}


def large_project(setup: Setup) -> Figures:
    with Scratch(setup) as at:
        at.sources(range(FILES))
        at.commit()
        figures = search(at)
        figures |= {f"first use: {key}: ms": value for key, value in writer(at, 0, 0).items()}
        at.run(["sync", "-f", "."])
        for name, latency, first in (("instant model", 0, 1), ("model of 200 ms", 0.2, 1 + ROUNDS)):
            rounds = [writer(at, first + number, latency) for number in range(ROUNDS)]
            figures |= {f"{name}: {key}: ms": median(each[key] for each in rounds) for key in rounds[0]}
        bare = [at.run(["bash", "-c", TRUE[1]["command"]]) for _ in range(50)]
        added = [at.run(["git", "worktree", "add", "-q", at.folder / f"tree-{number}"]) for number in range(3)]
    figures["bare command: ms"] = median(cost.wall for cost in bare) * 1000
    figures["git worktree add: ms"] = median(cost.wall for cost in added) * 1000
    ready = figures["instant model: start to first write done: ms"]
    figures["start to first write done / git worktree add"] = ready / figures["git worktree add: ms"]
    ready = figures["instant model: first write: ms"]
    return figures | {"first write / git worktree add": ready / figures["git worktree add: ms"]}
