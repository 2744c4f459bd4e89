"""The smallest adapter. Its host is the Python SDK's client, sending configured headers."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack
from typing import Any

from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client

HELLO = {
    "protocol": 1,
    "host": {"name": "smallest-python", "version": "1"},
    "profiles": ["static"],
    "capabilities": ["static-headers"],
    "revisions": ["2025-06-18", "2025-11-25", "2026-07-28"],
}


async def main() -> None:
    servers: list[dict[str, Any]] = []
    clients: dict[str, Client] = {}
    async with AsyncExitStack() as held:
        while line := await asyncio.to_thread(sys.stdin.readline):
            envelope = json.loads(line)
            request, reply = envelope["request"], {"id": envelope["id"], "outcome": "done"}
            try:
                match request["op"]:
                    case "hello":
                        reply["hello"] = HELLO
                    case "configure":
                        servers = request["setup"]["servers"]
                    case "connect":
                        for server in servers:
                            http = create_mcp_http_client(server["headers"])
                            transport = streamable_http_client(server["url"], http_client=http)
                            client = await held.enter_async_context(Client(transport))
                            clients[server["name"]] = client
                    case "call":
                        await clients[request["server"]].call_tool(request["tool"], {})
                    case "shutdown":
                        await held.aclose()
            except Exception as error:  # noqa: BLE001 - whatever the host raises is its answer
                reply |= {"outcome": "refused", "text": repr(error)}
            print(json.dumps(reply), flush=True)


asyncio.run(main())
