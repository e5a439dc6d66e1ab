"""A scripted model on loopback, in a process of its own. It speaks Chat Completions and Anthropic's Messages.

It reads a request by searching its bytes, so that it takes little of the machine from what is measured.
"""

import asyncio
import json
import multiprocessing
import re
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

from prompt_cache import BYTES_A_TOKEN, PromptCache, Usage

ANSWER = "All done."

Json = dict[str, Any]
Call = tuple[str, Json]


@dataclass
class Request:
    body: bytes
    step: int
    """The number of tool results in it."""

    @property
    def task(self) -> int:
        """The N of the last `Task N` in it."""
        return int(re.findall(rb"Task (\d+)", self.body)[-1])


Script = Callable[[Request], Awaitable[Call | None]]
"""Gives the next call, or None for the final answer. An exception fails the measurement."""


@dataclass
class Exchange:
    asked: float
    answered: float
    size: int
    is_final: bool
    usage: Usage


def chat_reply(call: Call | None, number: int, tokens: int, streams: bool) -> tuple[str, str]:
    message: Json = {"role": "assistant", "content": None if call else ANSWER}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"index": 0, "id": f"call_{number:08}", "type": "function", "function": function}]
    head = {"id": f"chatcmpl-{number}", "created": 1, "model": "mock", "object": "chat.completion"}
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    if not streams:
        return "application/json", json.dumps({**head, "choices": [{**end, "message": message}], "usage": usage})
    head["object"] = "chat.completion.chunk"
    first = {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    last = {**head, "choices": [{**end, "delta": {}}], "usage": usage}
    return "text/event-stream", f"data: {json.dumps(first)}\n\ndata: {json.dumps(last)}\n\ndata: [DONE]\n\n"


def messages_reply(call: Call | None, number: int, usage: Usage) -> tuple[str, str]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": ANSWER}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number:08}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    tokens = {
        "input_tokens": usage.total - usage.read - usage.written,
        "cache_read_input_tokens": usage.read,
        "cache_creation_input_tokens": usage.written,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    events: list[Json] = [
        {"type": "message_start", "message": {**message, "usage": tokens}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return "text/event-stream", "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class Server:
    def __init__(self, script: Script, latency: float) -> None:
        self.script, self.latency = script, latency
        self.cache = PromptCache()
        self.count = 0
        self.exchanges: list[Exchange] = []
        self.faults: list[str] = []

    async def answer(self, path: bytes, body: bytes, asked: float) -> tuple[str, str]:
        is_chat = path.startswith(b"/v1/chat/completions")
        step = body.count(b'"role":"tool"' if is_chat else b'"type":"tool_result"')
        usage, prefixes = (Usage(len(body) // BYTES_A_TOKEN), []) if is_chat else self.cache.read(json.loads(body))
        call = await self.script(Request(body, step))
        if self.latency:
            await asyncio.sleep(self.latency)
        self.cache.write(prefixes)
        self.count += 1
        self.exchanges.append(Exchange(asked, time.monotonic(), len(body), call is None, usage))
        if is_chat:
            return chat_reply(call, self.count, usage.total, b'"stream":true' in body)
        return messages_reply(call, self.count, usage)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                asked, path = time.monotonic(), head.split(b" ", 2)[1]
                length = re.search(rb"(?i)content-length: *(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                status, kind, text = 404, "application/json", "{}"
                try:
                    if path.split(b"?")[0] in (b"/v1/chat/completions", b"/v1/messages"):
                        status, (kind, text) = 200, await self.answer(path, body, asked)
                except Exception as fault:  # noqa: BLE001
                    self.faults.append(f"{fault!r} on a request that ends in {body[-600:]!r}")
                start = f"HTTP/1.1 {status} \r\ncontent-type: {kind}\r\ncontent-length: {len(text)}\r\n\r\n"
                writer.write((start + text).encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def serve(self, listener: socket.socket, pipe: Connection) -> None:
        def report() -> None:
            pipe.recv()
            pipe.send((self.exchanges, self.faults))
            self.exchanges = []

        asyncio.get_running_loop().add_reader(pipe.fileno(), report)
        server = await asyncio.start_server(self.converse, sock=listener, backlog=4096, limit=1 << 22)
        await server.serve_forever()


class Model:
    def __init__(self, script: Script, latency: float = 0) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
            self.process = multiprocessing.get_context("fork").Process(
                target=lambda: asyncio.run(Server(script, latency).serve(listener, far_end))
            )
            self.process.start()
        self.take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.join()

    def take(self, requests: int | None = None) -> list[Exchange]:
        """The exchanges since the last call, of which there must be `requests`."""
        self.pipe.send(None)
        seen: tuple[list[Exchange], list[str]] = self.pipe.recv()
        exchanges, faults = seen
        assert not faults, faults[0]
        assert requests in (None, len(exchanges)), f"{len(exchanges)} requests, not {requests}"
        return exchanges


def calls(*planned: Call, expect: bytes = b"") -> Script:
    """Makes these calls, one a step, and then answers. Each result must hold `expect`."""

    async def script(request: Request) -> Call | None:
        assert not expect or request.body.count(expect) == request.step, f"a result lacks {expect!r}"
        return planned[request.step] if request.step < len(planned) else None

    return script
