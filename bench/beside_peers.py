"""The work that other runtimes do too: agents that read a 4 KiB file at each step, and then answer."""

from pathlib import Path
from statistics import median

from model import Model, calls
from scratch import NO_LIMITS, Cost, Figures, Scratch, Setup, reads

STARTS = 9
PROGRAMS = {
    "rig": ["rig/target/release/rigdrv"],
    "pi": ["node/bin/node", "pi.mjs"],
    "claude": ["node_modules/@anthropic-ai/claude-code-linux-x64/claude"],
}


def peer(setup: Setup, name: str) -> list[Path]:
    """Its command, or nothing if it is not installed."""
    command = [setup.peers / part for part in PROGRAMS[name]] if setup.peers else []
    if command and command[0].exists():
        return command
    print(f"skipped: {name} is not installed")
    return []


def readers(setup: Setup, name: str, agents: int, steps: int) -> Figures:
    if not (command := [setup.binary] if name == "ours" else peer(setup, name)):
        return {}
    with Scratch(setup) as at, at.model(reads(steps, "read_file" if name == "rig" else "read")) as model:
        if name != "ours":
            cost = at.run([*command, model.url, agents, steps, at.folder])
        else:
            cost = at.fan_out(agents) if agents > 1 else at.cli("run", "--role", "reader", *NO_LIMITS, "Task 0")
        assert sum(exchange.is_final for exchange in model.take(agents * (steps + 1))) == agents
        figures = {"CPU s": cost.cpu, "wall s": cost.wall, "peak MiB": cost.peak_mib, "disk MB": at.disk_mb()}
    return {f"{name}: {key}": value for key, value in figures.items() if agents > 1 or key.endswith(" s")}


def ratio(figures: Figures, key: str, other: str) -> Figures:
    theirs = figures.get(f"{other}: {key}")
    return {f"ours / {other}: {key}": figures[f"ours: {key}"] / theirs} if theirs else {}


def thousand_agents(setup: Setup) -> Figures:
    figures = {key: value for name in ("ours", "rig", "pi") for key, value in readers(setup, name, 1000, 10).items()}
    figures |= ratio(figures, "CPU s", "rig") | ratio(figures, "peak MiB", "rig")
    return figures | ratio(figures, "disk MB", "pi")


def one_agent(setup: Setup, steps: int) -> Figures:
    figures = readers(setup, "ours", 1, steps) | readers(setup, "rig", 1, steps)
    return figures | ratio(figures, "CPU s", "rig")


def first_request(setup: Setup) -> Figures:
    """Each with all its default tools, in a repository of 100 files."""

    def starts(name: str, model: Model, costs: list[Cost]) -> Figures:
        exchanges = model.take(len(costs))
        times = [(exchange.asked - cost.start) * 1000 for exchange, cost in zip(exchanges, costs, strict=True)]
        figures = {"ms, first use": times[0], "ms": median(times[1:]), "bytes": exchanges[0].size}
        return {f"{name}: {key}": value for key, value in figures.items()}

    with Scratch(setup) as at:
        (at.project / ".subcontract/agents/reader.md").unlink()
        at.sources(range(100))
        at.commit()
        with at.model(calls(), api="anthropic") as model:
            figures = starts("ours", model, [at.cli("run", "Task 0") for _ in range(STARTS)])
            figures |= starts("explore", model, [at.cli("run", "--role=explore", "Task 0") for _ in range(STARTS)])
            if claude := peer(setup, "claude"):
                quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"]
                quiet += ["DISABLE_AUTOUPDATER", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"]
                at.env |= dict.fromkeys(quiet, "1")
                at.env |= {"ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "dummy"}
                costs = [at.run([*claude, "--permission-mode", "dontAsk", "-p", "Task 0"]) for _ in range(STARTS)]
                figures |= starts("claude", model, costs)
    return figures | ratio(figures, "ms", "claude")
