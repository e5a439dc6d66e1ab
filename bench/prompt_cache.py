"""Anthropic's prompt cache, simulated: it is written only at marks, and only once a response begins."""

import json
from dataclasses import dataclass
from typing import Any

BYTES_A_TOKEN = 4
FEWEST_TOKENS = 1024
LOOK_BACK_BLOCKS = 20


@dataclass
class Usage:
    total: int
    read: int = 0
    written: int = 0


def blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


class PromptCache:
    def __init__(self) -> None:
        self.prefixes: set[int] = set()

    def read(self, request: dict[str, Any]) -> tuple[Usage, list[int]]:
        """What the request is billed, and the prefixes that it will leave in the cache."""
        said = [block for message in request["messages"] for block in blocks(message["content"])]
        ends: list[tuple[int, int]] = []
        marks, key, tokens = [], 0, 0
        for block in [*request.get("tools", []), *blocks(request.get("system", [])), *said]:
            is_marked = block.pop("cache_control", None)
            text = json.dumps(block, sort_keys=True)
            key, tokens = hash((key, text)), tokens + len(text) // BYTES_A_TOKEN
            ends.append((key, tokens))
            if is_marked and tokens >= FEWEST_TOKENS:
                marks.append(len(ends))
        reachable = [end for mark in marks for end in ends[:mark][-LOOK_BACK_BLOCKS:]]
        read = max((length for prefix, length in reachable if prefix in self.prefixes), default=0)
        written = ends[marks[-1] - 1][1] - read if marks else 0
        return Usage(tokens, read, written), [ends[mark - 1][0] for mark in marks]

    def write(self, prefixes: list[int]) -> None:
        self.prefixes.update(prefixes)
