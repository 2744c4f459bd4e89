"""The hostcheck adapter for host.py. It translates requests, and judges nothing."""

import asyncio
import importlib.metadata
import json
import os
import sys
from typing import Any

import host
from mcp import Client

Json = dict[str, Any]

HELLO = {
    "protocol": 1,
    "host": {"name": "python-example", "version": importlib.metadata.version("mcp")},
    "profiles": ["core"],
    "capabilities": [
        "bearer-token",
        "concurrent",
        "disconnect",
        "event-stream",
        "session-delete",
        "static-headers",
        "tls",
        "working-directory",
    ],
    "revisions": ["2025-06-18", "2025-11-25", "2026-07-28"],
    "notes": ["The version is that of the MCP Python SDK."],
}


class Adapter:
    def __init__(self) -> None:
        self.servers: dict[str, host.Server] = {}
        self.clients: dict[str, Client] = {}
        self.connections: list[asyncio.Task[None]] = []
        self.closing = asyncio.Event()

    async def hello(self, _request: Json) -> Json:
        return {"hello": HELLO}

    async def configure(self, request: Json) -> None:
        setup = request["setup"]
        os.chdir(setup["home"])
        for server in setup["servers"]:
            headers = server["headers"]
            if variable := server["bearer_token_variable"]:
                headers["Authorization"] = f"Bearer {os.environ[variable]}"
            self.servers[server["name"]] = host.Server(
                server["url"], headers, server["helper_command"], setup["working_directory"]
            )

    async def connect(self, _request: Json) -> None:
        self.closing.clear()
        ready = {name: asyncio.Event() for name in self.servers}
        self.connections = [asyncio.create_task(self.hold(*item)) for item in ready.items()]
        for event in ready.values():
            await event.wait()
        for connection in self.connections:
            if connection.done() and not connection.cancelled():
                connection.result()

    async def hold(self, name: str, ready: asyncio.Event) -> None:
        """The SDK wants a connection opened and closed by one task."""
        try:
            async with host.connect(self.servers[name]) as self.clients[name]:
                ready.set()
                await self.closing.wait()
        finally:
            self.clients.pop(name, None)
            ready.set()

    async def call(self, request: Json) -> Json:
        if (client := self.clients.get(request["server"])) is None:
            raise host.HostError("not connected")
        result = await client.call_tool(request["tool"], request["arguments"])
        return {"text": result.model_dump_json()}

    async def disconnect(self, _request: Json) -> None:
        self.closing.set()
        for name, connection in zip(self.servers, self.connections, strict=False):
            if name not in self.clients:
                connection.cancel()
        await asyncio.gather(*self.connections, return_exceptions=True)

    shutdown = disconnect

    async def answer(self, envelope: Json) -> None:
        request = envelope["request"]
        reply: Json = {"outcome": "broken", "text": "no such operation"}
        if operation := getattr(self, request["op"], None):
            try:
                reply = {"outcome": "done", **(await operation(request) or {})}
            except Exception as error:  # noqa: BLE001 - whatever the host raises is its answer
                reply = {"outcome": "refused", "text": repr(error)}
        print(json.dumps({"id": envelope["id"], **reply}), flush=True)


async def main() -> None:
    adapter = Adapter()
    async with asyncio.TaskGroup() as requests:
        while line := await asyncio.to_thread(sys.stdin.readline):
            requests.create_task(adapter.answer(json.loads(line)))


if __name__ == "__main__":
    asyncio.run(main())
