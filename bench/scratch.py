"""A scratch project and home, and what a command costs in them."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from model import ANSWER, Model, Script, calls

Word = str | int | Path
Figures = dict[str, float]

DATA = "".join(
    f"line {line:02} the quick brown fox jumps over the lazy dog".ljust(63, ".") + "\n" for line in range(64)
)
NO_LIMITS: list[Word] = ["--max-steps", 100_000, "--max-tokens", 10**11]
FAN_OUT = f"""export const meta = {{ name: 'fan-out', description: 'Many agents at once' }}
const task = (_, i) => () => agent(`Task ${{i}}`, {{ agentType: args.role }})
const reports = await parallel(Array.from({{ length: args.n }}, task))
if (reports.some((report) => report !== '{ANSWER}')) throw new Error('an agent did not finish')
"""


@dataclass
class Setup:
    binary: Path
    peers: Path | None


@dataclass
class Cost:
    start: float
    wall: float
    cpu: float
    """With the children that it waited for."""
    peak_mib: float
    """Of the largest single process. Never below this program's own size, about 25 MiB."""
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def reads(steps: int, tool: str = "read") -> Script:
    return calls(*[(tool, {"path": "data.txt"})] * steps, expect=b"line 63 ")


def children() -> set[int]:
    return {int(pid) for pid in Path("/proc/thread-self/children").read_text().split()}


class Scratch:
    def __init__(self, setup: Setup) -> None:
        self.binary = setup.binary
        self.others = children()
        self.temporary = tempfile.TemporaryDirectory(prefix="subcontract-bench-")
        self.folder = Path(self.temporary.name)
        self.project, self.state, home = (self.folder / name for name in ("cwd", "state", "home"))
        for folder in (self.project, self.state, home):
            folder.mkdir()
        self.env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "DO_NOT_TRACK": "1"}
        self.env |= {"HOME": str(home), "SUBCONTRACT_HOME": str(self.state)}
        (home / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        self.write("data.txt", DATA)
        self.role("reader", "read")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # This process adopts what its commands leave behind, such as workers.
        while left := children() - self.others:
            for pid in left:
                os.kill(pid, signal.SIGKILL)
                with suppress(ChildProcessError):
                    os.waitpid(pid, 0)
        self.temporary.cleanup()

    def write(self, name: str, text: str) -> None:
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def role(self, name: str, tools: str, prompt: str = "You read files.") -> None:
        header = f"name: {name}\ndescription: Works with {tools}.\ntools: {tools}"
        self.write(f".subcontract/agents/{name}.md", f"---\n{header}\n---\n{prompt}\n")

    def sources(self, numbers: Iterable[int]) -> None:
        """Files of 4 KiB, no two alike, 50 to a folder."""
        for number in numbers:
            self.write(f"src/{number // 1000}/{number // 50}/{number}.txt", f"file {number:07}\n{DATA[13:]}")

    def commit(self) -> None:
        self.run(["sh", "-c", "git init -q && git add -A && git commit -qm files && git gc -q && sync -f ."])

    @contextmanager
    def model(self, script: Script, latency: float = 0, api: str = "chat") -> Iterator[Model]:
        with Model(script, latency) as model:
            (self.state / "config.toml").write_text(
                f'model = "local/mock"\nproviders.local = {{ api = "{api}", base_url = "{model.url}" }}\n'
                'models."local/mock" = { context = 10000000, max_output = 4096 }\n'
            )
            yield model

    def run(self, command: Sequence[Word], status: int = 0, stdin: str = "") -> Cost:
        words = [str(word) for word in command]
        with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as output:
            given.write(stdin)
            given.seek(0)
            with (self.folder / "errors").open("w") as errors:
                start = time.monotonic()
                process = subprocess.Popen(
                    words, env=self.env, cwd=self.project, stdin=given, stdout=output, stderr=errors
                )
            _, ended, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(ended)
            output.seek(0)
            text = output.read()
        said = text[-1000:] + (self.folder / "errors").read_text()[-1000:]
        assert process.returncode == status, f"{words} ended with {process.returncode}: {said}"
        return Cost(start, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text)

    def cli(self, *words: Word, status: int = 0, stdin: str = "") -> Cost:
        return self.run([self.binary, *words], status, stdin)

    def fan_out(self, agents: int, *more: Word, role: str = "reader", tail: str = "", status: int = 0) -> Cost:
        self.write("fan-out.js", FAN_OUT + tail)
        size: list[Word] = ["--args", json.dumps({"n": agents, "role": role}), "--concurrency", agents]
        terms = [*size, "--max-agents", agents, *NO_LIMITS, *more]
        return self.cli("workflow", "run", "fan-out.js", "--json", *terms, status=status)

    def disk_mb(self) -> float:
        return sum(file.lstat().st_size for file in self.state.rglob("*") if file.is_file()) / 1e6
