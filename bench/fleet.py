"""Steps a second on PostgreSQL, and on a fleet of three workers. Both servers run here, with their defaults."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from model import Call, Request
from scratch import Figures, Scratch, Setup, Word, reads

URL = "postgres://bench@127.0.0.1/postgres"
STORE = f'[store]\nurl = "{URL}"\n'
FLEET = f'{STORE}remote = "fleet"\n[fleet]\ntemporal = "127.0.0.1:7233"\nqueue = "bench"\n'
WORKERS = 3


def start(at: Scratch, command: Sequence[Word], ready: str, user: str | None = None, **variables: str) -> int:
    log = at.folder / f"{time.monotonic_ns()}.log"
    with log.open("w") as output:
        words, env = [str(word) for word in command], at.env | variables
        process = subprocess.Popen(words, env=env, cwd="/", stdout=output, stderr=output, user=user)
    while ready not in log.read_text():
        assert process.poll() is None, f"{command[0]} ended: {log.read_text()}"
        time.sleep(0.05)
    return process.pid


@contextmanager
def postgres(at: Scratch) -> Iterator[None]:
    programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), at.folder / "postgres"
    at.folder.chmod(0o711)
    data.mkdir()
    shutil.chown(data, "nobody")
    options = ["-D", str(data), "--auth=trust", "--username=bench", "--encoding=UTF8", "--no-sync"]
    subprocess.run([programs / "initdb", *options], env=at.env, cwd="/", user="nobody", check=True, capture_output=True)
    server = start(at, [programs / "postgres", "-D", data, "-k", ""], "ready to accept connections", "nobody")
    try:
        yield
    finally:
        os.kill(server, signal.SIGINT)
        os.waitpid(server, 0)


def configure(at: Scratch, sections: str) -> None:
    with (at.state / "config.toml").open("a") as config:
        config.write(sections)


def shared_store(setup: Setup) -> Figures:
    with Scratch(setup) as at, at.model(reads(10)) as model, postgres(at):
        configure(at, STORE)
        cost = at.fan_out(200)
        model.take(2200)
        return {
            "200 agents of 11 steps: steps a second": 2200 / cost.wall,
            "list ms": 1000 * median(at.cli("list").wall for _ in range(9)),
        }


def fleet(setup: Setup) -> Figures:
    """It needs a binary with the feature `fleet`, and `temporal` on the PATH."""
    read = reads(10)

    async def script(request: Request) -> Call | None:
        if b"You write files" not in request.body:
            return await read(request)
        return ("write", {"path": f"{request.task}/{request.step}.txt", "content": "x"}) if request.step < 10 else None

    with Scratch(setup) as at, at.model(script) as model, postgres(at):
        configure(at, FLEET)
        at.role("writer", "write", "You write files.")
        at.sources(range(100))
        at.commit()
        at.run(["sh", "-c", "git init -q --bare ../remote.git && git remote add fleet ../remote.git"])
        temporal: list[Word] = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        start(at, temporal, "Server:", TEMPORAL_VERSION_CHECK_DISABLED="true")
        for number in range(WORKERS):
            home = at.folder / f"worker-{number}"
            home.mkdir()
            shutil.copy(at.state / "config.toml", home)
            start(at, [at.binary, "worker"], "Working on", HOME=str(home), SUBCONTRACT_HOME=str(home))
        delays = [at.cli("run", "--role", "reader", "Task 0").start - model.take(11)[0].asked for _ in range(5)]
        figures = {"run to first request ms": -1000 * median(delays)}
        for role, agents in (("reader", 200), ("writer", 30)):
            cost = at.fan_out(agents, role=role)
            model.take(agents * 11)
            figures[f"{agents} {role}s of 11 steps: steps a second"] = agents * 11 / cost.wall
        return figures
