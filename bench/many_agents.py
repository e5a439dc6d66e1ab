"""Many agents: at once, in the store, in a provider's cache, waiting and talking."""

import asyncio
import json
import resource
import sqlite3
import time
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from statistics import median

from model import Call, Request, calls
from scratch import FAN_OUT, Figures, Scratch, Setup, Word, reads

IDLE_SECONDS = 5


def prompt_cache(setup: Setup) -> Figures:
    with Scratch(setup) as at, at.model(reads(10), latency=0.05, api="anthropic") as model:
        at.role("reader", "read", "Read with care.\n" * 1250)
        at.fan_out(32)
        usages = [exchange.usage for exchange in model.take(32 * 11)]
    return {
        "% of input read from the cache": 100 * sum(u.read for u in usages) / sum(u.total for u in usages),
        "writes of the shared prefix": sum(usage.read == 0 for usage in usages),
    }


def ten_thousand_agents(setup: Setup) -> Figures:
    """It starts with the usual soft limit of 1,024 open files."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Scratch(setup) as at, at.model(reads(10), latency=1) as model:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limit[1]))
        try:
            cost = at.fan_out(10_000)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limit)
        exchanges = model.take(110_000)
        changes = sorted([(one.asked, 1) for one in exchanges] + [(one.answered, -1) for one in exchanges])
        return {
            "CPU s": cost.cpu,
            "wall s": cost.wall,
            "peak MiB": cost.peak_mib,
            "disk MB": at.disk_mb(),
            "most requests in flight": max(accumulate(change for _, change in changes)),
        }


def copy_the_agent(store: Path, copies: int) -> None:
    """Repeats the rows of the store's only agent under other ids, as if it had run that often before."""
    copy = f"(WITH RECURSIVE copy (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT {copies}) SELECT n FROM copy)"
    changed = dict.fromkeys(("id", "root", "agent"), "printf('%08x', n * 2654435761 % 4294967296)")
    changed |= {"created_at": "created_at - n", "updated_at": "updated_at - n"}
    with closing(sqlite3.connect(store)) as database, database:
        for table in ("agents", "accounts", "charges", "entries"):
            columns = [changed.get(name, name) for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
            database.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {copy}, {table}")


def hook_events(at: Scratch) -> dict[str, str]:
    """A host's word that a tool is about to be called, by a child that this binds and by a stranger."""

    def event(agent: str, name: str, **fields: object) -> str:
        common = {"session_id": "main", "agent_id": agent, "agent_type": "default", "cwd": str(at.project)}
        return json.dumps({**common, "turn_id": "1", "hook_event_name": name, **fields})

    def calling(agent: str, command: str) -> str:
        return event(agent, "PreToolUse", tool_name="Bash", tool_input={"command": command})

    context = at.cli("context", "init", "--json", "--title", "Bench", "--role", "implement", "--task-dir", "task")
    prompt = "\n".join(context.json()["prompt_lines"])
    at.cli("hook", "codex", stdin=event("child", "UserPromptSubmit", prompt=prompt))
    assert '"deny"' in at.cli("hook", "codex", stdin=calling("child", "git commit")).output, "it is not bound"
    assert not at.cli("hook", "codex", stdin=calling("child", "touch new")).output
    return {"hook, bound child": calling("child", "touch new"), "hook, no context": calling("other", "touch new")}


def large_store(setup: Setup) -> Figures:
    """Beside a store of 50 agents, so that `list` prints as much in both."""
    figures: Figures = {}
    for agents in (50, 100_000):
        with Scratch(setup) as at, at.model(calls()):
            agent = at.cli("run", "--json", "Task 0").json()["id"]
            copy_the_agent(at.state / "store.db", agents - 1)
            at.run(["sync", "-f", "."])
            commands: dict[str, tuple[list[Word], str]] = {"list": (["list"], ""), "show": (["show", agent], "")}
            commands |= {name: (["hook", "codex"], event) for name, event in hook_events(at).items()}
            commands["spawn"] = (["spawn", "Task 1"], "")
            for name, (words, stdin) in commands.items():
                costs = [at.cli(*words, stdin=stdin) for _ in range(41)]
                figures[f"{name}, {agents:,} agents: ms"] = median(cost.wall for cost in costs) * 1000
    return figures


def resume(setup: Setup) -> Figures:
    """The script throws after its 1,000 calls, and is resumed without that line."""
    with Scratch(setup) as at, at.model(reads(10)) as model:
        first = at.fan_out(1000, tail="throw new Error('a slip')", status=1)
        model.take(11_000)
        at.write("fan-out.js", FAN_OUT)
        again = at.cli("resume", first.json()["id"], "--script", "fan-out.js")
        model.take(0)
    return {"first run: s": first.wall, "resumed: s": again.wall, "resumed / first": again.wall / first.wall}


def idle_worker(setup: Setup) -> Figures:
    """100 agents wait for a person's answer."""
    with Scratch(setup) as at, at.model(calls(("ask", {"question": "Which one?"}))):
        at.role("asker", "ask")
        at.fan_out(100, "--detach", role="asker")
        deadline = time.monotonic() + 60
        while len(at.cli("inbox", "--json").json()) < 100:
            assert time.monotonic() < deadline, "the agents did not ask"
            time.sleep(0.2)
        (lock,) = (at.state / "workers").iterdir()
        # The id that Linux gives the CPU clock of a process.
        clock = ~int(lock.read_text()) << 3 | 2
        time.sleep(1)
        before = time.clock_gettime(clock)
        time.sleep(IDLE_SECONDS)
        return {"% of a core": 100 * (time.clock_gettime(clock) - before) / IDLE_SECONDS}


def broadcast(setup: Setup) -> Figures:
    """Each sibling sends 200 bytes to all the others, five times. Barriers keep any from ending early."""
    figures: Figures = {}
    rounds = 5
    for siblings in (25, 50, 100):
        barrier, arrived = asyncio.Barrier(siblings), siblings * (siblings - 1) * rounds

        async def script(request: Request, barrier: asyncio.Barrier = barrier) -> Call | None:
            if request.step < rounds:
                await barrier.wait()
                return "send", {"to": "siblings", "text": "news " * 40}
            if request.step == rounds:
                await barrier.wait()
                return "read", {"path": "data.txt"}
            assert request.body.count(b"<message from") == (barrier.parties - 1) * rounds, "mail is missing"
            return None

        with Scratch(setup) as at, at.model(script) as model:
            at.role("talker", "read, send")
            cost = at.fan_out(siblings, role="talker")
            model.take(siblings * (rounds + 2))
            figures[f"{arrived:,} messages: CPU µs each"] = cost.cpu * 1e6 / arrived
            figures[f"{arrived:,} messages: wall µs each"] = cost.wall * 1e6 / arrived
            figures[f"{arrived:,} messages: disk bytes each"] = at.disk_mb() * 1e6 / arrived
    return figures
