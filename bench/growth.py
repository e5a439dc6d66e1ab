"""Each feature at a usual size and at ten times that, to show what grows faster than the job."""

import json
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median

from model import Call, Json, Request, calls
from scratch import NO_LIMITS, Figures, Scratch, Setup, Word, reads

LOOKS = 3


def timed(action: Callable[[], object]) -> float:
    def once() -> float:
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


def looks(at: Scratch, cli: dict[str, list[Word]], http: dict[str, str], mcp: dict[str, Json]) -> Figures:
    """The seconds that each command, path and tool takes."""
    figures = {name: median(at.cli(*words).wall for _ in range(LOOKS)) for name, words in cli.items()}
    with server(at, "serve", "--json", "--listen", "127.0.0.1:0", *NO_LIMITS) as (_, receive):
        site = receive()
        for name, path in http.items():
            headers = {"Authorization": f"Bearer {site['token']}"}
            request = urllib.request.Request(site["url"].rstrip("/") + path, headers=headers)
            figures[f"HTTP {name}"] = timed(lambda: urllib.request.urlopen(request).read())  # noqa: B023
    with server(at, "mcp", *NO_LIMITS) as (send, receive):

        def ask(method: str, parameters: Json) -> None:
            send({"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": parameters})
            answer = receive()
            assert not answer["result"].get("isError"), answer

        client = {"name": "bench", "version": "1"}
        ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for name, arguments in mcp.items():
            figures[f"MCP {name}"] = timed(lambda: ask("tools/call", {"name": name, "arguments": arguments}))  # noqa: B023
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
        return {"run, CPU": cost.cpu} | looks(at, cli, http, {"log": {"id": agent}})


def tree_looks(at: Scratch, root: str) -> Figures:
    cli: dict[str, list[Word]] = {name: [name, root] for name in ("show", "log", "cancel")}
    cli |= {"list --all": ["list", "--all"], "usage": ["usage"]}
    http = {name: f"/v1/agents/{root}/{name}" for name in ("tree", "timeline")}
    return looks(at, cli, http, {"list": {"parent": root}, "wait": {"ids": [root]}}) | {"gc": at.cli("gc").wall}


def wide_run(at: Scratch, agents: int) -> Figures:
    with at.model(reads(1)):
        cost = at.fan_out(agents)
        return {"workflow run, CPU": cost.cpu} | tree_looks(at, cost.json()["id"])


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
        return looks(at, {"roles": ["roles"], "run": ["run", "Task 0"]}, {"roles": "/v1/roles"}, {})


def big_diff(at: Scratch, files: int) -> Figures:
    at.sources(range(files))
    at.commit()
    with at.model(calls(("bash", {"command": "find src -type f -exec sed -i 's/^line 3/row 3/' {} +"}))):
        cost = at.cli("run", "--json", "Task 0")
        agent = cost.json()["id"]
        assert len(cost.json()["changes"]) == files
        figures = looks(at, {"diff": ["diff", agent]}, {"diff": f"/v1/agents/{agent}/diff"}, {"diff": {"id": agent}})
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


def at_two_sizes(work: Callable[[Scratch, int], Figures], size: int, setup: Setup) -> Figures:
    with Scratch(setup) as at:
        small = work(at, size)
    with Scratch(setup) as at:
        large = work(at, 10 * size)
    sizes = ((size, small), (10 * size, large))
    return {f"{key}, {size:,}: ms": figures[key] * 1000 for key in small for size, figures in sizes}
