"""Each feature at a usual size and at ten times that, to show what grows faster than the job."""

import json
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from browser import View, drawing
from model import Call, Json, Request, calls
from scratch import NO_LIMITS, Figures, Scratch, Setup, Word, reads

LOOKS = 3
PAGED = ("log", "diff")


def timed(action: Callable[[], object], before: Callable[[], object] = lambda: None) -> float:
    def once() -> float:
        before()
        start = time.monotonic()
        action()
        return time.monotonic() - start

    return median(once() for _ in range(LOOKS))


@contextmanager
def server(at: Scratch, *words: Word) -> Iterator[tuple[Callable[[Json], None], Callable[[], Json]]]:
    command, pipe = [str(word) for word in (at.binary, *words)], subprocess.PIPE
    with subprocess.Popen(command, env=at.env, cwd=at.project, stdin=pipe, stdout=pipe, text=True) as process:
        stdin, stdout = process.stdin, process.stdout
        assert stdin and stdout
        try:
            yield lambda line: print(json.dumps(line), file=stdin, flush=True), lambda: json.loads(stdout.readline())
        finally:
            process.kill()


def looks(
    at: Scratch, cli: dict[str, list[Word]], http: dict[str, str], mcp: dict[str, Json], views: dict[str, View]
) -> Figures:
    """The seconds that each command, path, tool and view of the web page takes."""
    figures = {name: median(at.cli(*words).wall for _ in range(LOOKS)) for name, words in cli.items()}
    with server(at, "serve", "--json", "--listen", "127.0.0.1:0", *NO_LIMITS) as (_, receive):
        site = receive()
        for name, path in http.items():
            headers = {"Authorization": f"Bearer {site['token']}"}
            request = urllib.request.Request(site["url"].rstrip("/") + path, headers=headers)
            figures[f"HTTP {name}"] = timed(lambda: urllib.request.urlopen(request).read())  # noqa: B023
        if views:
            figures |= drawing(at, site, views)
    with server(at, "mcp", *NO_LIMITS) as (send, receive):

        def ask(method: str, parameters: Json) -> None:
            send({"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": parameters})
            answer = receive()
            assert not answer["result"].get("isError"), answer

        client = {"name": "bench", "version": "1"}
        ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for name, arguments in mcp.items():
            first = partial(ask, "tools/call", {"name": name, "arguments": arguments})
            if name not in PAGED:
                figures[f"MCP {name}"] = timed(first)
                continue
            # The server keeps a text only until its last page.
            last = partial(ask, "tools/call", {"name": name, "arguments": arguments | {"offset": 10**9}})
            figures[f"MCP {name}, first page"] = timed(first, before=last)
            second = partial(ask, "tools/call", {"name": name, "arguments": arguments | {"offset": 20_000}})
            figures[f"MCP {name}, next page"] = timed(second)
    return figures


def long_transcript(at: Scratch, steps: int) -> Figures:
    """Each result is one line. Every request holds all of them, so the bytes sent grow as the square."""
    at.write("data.txt", "line 63 is the only one\n")
    with at.model(reads(steps)):
        cost = at.cli("run", "--json", "--role", "reader", *NO_LIMITS, "Task 0")
        agent = cost.json()["id"]
        cli: dict[str, list[Word]] = {name: [name, agent] for name in ("show", "log")}
        cli |= {name: [name, agent, "Go on."] for name in ("continue", "fork")}
        http = {name: f"/v1/agents/{agent}/{name}" for name in ("log", "timeline")}
        views = {"transcript": View(agent, f"all('#transcript .call.done').length === {steps}")}
        return {"run, CPU": cost.cpu} | looks(at, cli, http, {"log": {"id": agent}}, views)


def tree_looks(at: Scratch, root: str, agents: int) -> Figures:
    cli: dict[str, list[Word]] = {name: [name, root] for name in ("show", "log", "cancel")}
    cli |= {"list --all": ["list", "--all"], "usage": ["usage"]}
    http = {name: f"/v1/agents/{root}/{name}" for name in ("tree", "timeline")}
    mcp: dict[str, Json] = {"list": {"parent": root}, "wait": {"ids": [root]}}
    is_whole = f"all('#totals dd')[0]?.textContent === '{agents:,}' && all('#transcript p').length > {agents}"
    to_the_end = "tree.scrollTop = tree.scrollHeight"
    is_at_the_end = f"all('.row').some((row) => row.offsetTop === {agents} * row.offsetHeight)"
    views = {"tree and log": View(root, is_whole), "scroll": View(root, is_at_the_end, to_the_end)}
    return looks(at, cli, http, mcp, views) | {"gc": at.cli("gc").wall}


def wide_run(at: Scratch, agents: int) -> Figures:
    with at.model(reads(1)):
        cost = at.fan_out(agents)
        return {"workflow run, CPU": cost.cpu} | tree_looks(at, cost.json()["id"], agents)


def wide_tree(at: Scratch, children: int) -> Figures:
    """A parent starts a named child in the background at each step."""

    async def script(request: Request) -> Call | None:
        if b"You delegate." not in request.body or request.step >= children:
            return None
        return "task", {"prompt": "Read.", "role": "reader", "name": f"child-{request.step}", "background": True}

    at.role("parent", "read, task", "You delegate.")
    with at.model(script):
        cost = at.cli("run", "--json", "--role", "parent", "--max-agents", children, *NO_LIMITS, "Task 0")
    assert len(at.cli("list", "--all", "--json").json()) == children + 1
    return {"run, CPU": cost.cpu}


def deep_tree(at: Scratch, depth: int) -> Figures:
    async def script(request: Request) -> Call | None:
        is_last = request.step or request.task == depth
        return None if is_last else ("task", {"prompt": f"Task {request.task + 1}"})

    with at.model(script) as model:
        cost = at.cli("run", "--json", "--max-depth", depth, "--max-agents", depth, *NO_LIMITS, "Task 0")
        model.take(2 * depth + 1)
        return {"run, CPU": cost.cpu, "show": at.cli("show", cost.json()["id"]).wall}


def role_files(at: Scratch, roles: int) -> Figures:
    for number in range(roles):
        at.role(f"role-{number}", "read, grep", "Read with care.\n" * 250)
    with at.model(calls()):
        return looks(at, {"roles": ["roles"], "run": ["run", "Task 0"]}, {"roles": "/v1/roles"}, {}, {})


def big_diff(at: Scratch, files: int) -> Figures:
    at.sources(range(files))
    at.commit()
    with at.model(calls(("bash", {"command": "find src -type f -exec sed -i 's/^line 3/row 3/' {} +"}))):
        cost = at.cli("run", "--json", "Task 0")
        agent = cost.json()["id"]
        assert len(cost.json()["changes"]) == files
        view = View(agent, f"all('#files > *').length === {files}", "all('#changes-tab')[0].click()")
        http = {"diff": f"/v1/agents/{agent}/diff"}
        figures = looks(at, {"diff": ["diff", agent]}, http, {"diff": {"id": agent}}, {"diff": view})
        return {"run": cost.wall} | figures | {"integrate": at.cli("integrate", agent).wall}


def long_history(at: Scratch, commits: int) -> Figures:
    """The first command in a project searches its history for committed secrets."""
    at.sources(range(100))
    at.commit()
    stream = "".join(
        f"commit refs/heads/long\ncommitter bench <bench@example.com> {number + 1} +0000\ndata 0\n"
        f"M 644 inline src/{number % 20}/{number % 500}.txt\ndata 8\n{number:07}\n"
        for number in range(commits)
    )
    at.run(
        ["sh", "-c", "git fast-import --quiet && git merge -q --allow-unrelated-histories -m all long"], stdin=stream
    )
    with at.model(calls(("bash", {"command": "echo $((6 * 7))th"}), expect=b"42th")) as model:
        figures = {name: at.cli("run", "Task 0").wall for name in ("first run", "second run")}
        model.take(4)
    return figures


def library(at: Scratch, agents: int) -> Figures:
    """A program of its own spawns root agents of 11 requests, one after another, and joins them."""
    program = at.binary.parent / "examples/library"
    if not program.exists():
        print("skipped: run `cargo build --release --example library`")
        return {}
    with at.model(reads(10)) as model:
        cost = at.run([program, agents])
        model.take(agents * 11)
    figures: Figures = cost.json()
    return {"whole program": cost.wall, "whole program, CPU": cost.cpu} | figures


def acp_executor(at: Scratch, tool_calls: int) -> Figures:
    """One turn, in a repository of 100 files, of a program that takes no time itself."""
    at.sources(range(100))
    at.commit()
    program = shutil.copy(Path(__file__).parent / "acp_agent.sh", at.folder)
    sections = {"idle": 0, "busy": tool_calls}.items()
    (at.state / "config.toml").write_text(
        "".join(f'executors.{name}.command = ["{program}", "{count}"]\n' for name, count in sections)
    )
    figures = {}
    for name, count in sections:
        costs = [at.cli("run", "--json", "--executor", name, "Task 0") for _ in range(LOOKS)]
        assert at.cli("show", "--json", costs[0].json()["id"]).json()["tool_calls"] == count
        figures["run" if count else "run with no call"] = median(cost.wall for cost in costs)
    return figures


def at_two_sizes(work: Callable[[Scratch, int], Figures], size: int, setup: Setup) -> Figures:
    with Scratch(setup) as at:
        small = work(at, size)
    with Scratch(setup) as at:
        large = work(at, 10 * size)
    sizes = ((size, small), (10 * size, large))
    return {f"{key}, {size:,}: ms": figures[key] * 1000 for key in small for size, figures in sizes}
