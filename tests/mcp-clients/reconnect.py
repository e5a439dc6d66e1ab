"""Starts a task, disconnects, and collects it from a second server. Arguments: BINARY legacy|auto"""

import asyncio
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def call(client: Client, name: str, arguments: dict[str, Any]) -> Any:
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    return result.structured_content


async def main(command: str, mode: str) -> None:
    server = StdioServerParameters(command=command, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as first:
        assert len((await first.list_tools()).tools) == 13
        started = await call(first, "task", {"prompt": "Look", "background": True})

    async with Client(server, mode=mode) as second:
        [found] = (await call(second, "list", {}))["agents"]
        assert (found["id"], found["report"]) == (started["id"], None)
        print("found again", flush=True)
        [done] = (await call(second, "wait", {"ids": [started["id"]]}))["agents"]
        print(f"{second.protocol_version}: {done['report']}")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))
