"""The hostcheck adapter for host.py. It translates requests, and judges nothing."""

import asyncio
import contextlib
import json
import os
import sys
import urllib.error
import urllib.request
from typing import Any

import host
import sdk
from login import REDIRECT, Login

Json = dict[str, Any]

# hostcheck passes a name when it tests the SDK alone, and not the helper of host.py.
SDK_NAME = sys.argv[1] if sys.argv[1:] else None
CAPABILITIES = ["concurrent", "disconnect", "event-stream", "oauth", "restart", "session-delete"]
CAPABILITIES += ["static-headers", "tls"]
APPLICATIONS_JOBS = ["header-variables", "inspect", "model", "reconfigure"]
HELLO = {
    "protocol": 1,
    "host": {"name": SDK_NAME or "python-example", "version": sdk.VERSION},
    "profiles": ["static" if SDK_NAME else "core", "oauth"],
    "capabilities": CAPABILITIES + ([] if SDK_NAME else ["bearer-token", "working-directory"]),
    "revisions": sdk.REVISIONS,
    "declares": {"lacks": dict.fromkeys(APPLICATIONS_JOBS, "That is the application's job.")},
    "notes": ["The version is that of the MCP Python SDK. The application keeps the tokens."],
}
# After a forged answer, the SDK may wait on for the true one.
LOGIN_END_S = 8


class StopAtRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> urllib.request.Request | None:
        return None if arguments[-1].startswith(REDIRECT) else super().redirect_request(*arguments)


def browse(page: str) -> str:
    try:
        with urllib.request.build_opener(StopAtRedirect).open(page) as last:
            return str(last.url)
    except urllib.error.HTTPError as answer:
        return answer.headers.get("location", "")


class Connection:
    """The SDK wants a connection opened and closed by one task."""

    def __init__(self, server: host.Server) -> None:
        self.client: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.closing = asyncio.Event()
        self.task = asyncio.create_task(self.hold(server))

    async def hold(self, server: host.Server) -> None:
        async with host.connect(server) as client:
            self.client.set_result(client)
            await self.closing.wait()

    async def unless_broken(self, work: asyncio.Future[Any]) -> Any:
        await asyncio.wait([work, self.task], return_when=asyncio.FIRST_COMPLETED)
        if work.done():
            return work.result()
        work.cancel()
        raise (not self.task.cancelled() and self.task.exception()) or host.HostError("closed")

    async def call(self, tool: str, arguments: Json | None) -> Any:
        client = await self.unless_broken(asyncio.shield(self.client))
        return await self.unless_broken(asyncio.ensure_future(client.call_tool(tool, arguments)))

    async def close(self) -> None:
        self.closing.set()
        if not self.client.done():
            self.task.cancel()
        await asyncio.gather(self.task, return_exceptions=True)


class Adapter:
    def __init__(self) -> None:
        self.servers: dict[str, host.Server] = {}
        self.connections: dict[str, Connection] = {}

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
        self.connections = {name: Connection(server) for name, server in self.servers.items()}
        opening = [
            one.unless_broken(asyncio.shield(one.client)) for one in self.connections.values()
        ]
        results = await asyncio.gather(*opening, return_exceptions=True)
        # Every server's error, since any of them may hold a secret.
        if errors := [result for result in results if isinstance(result, Exception)]:
            raise ExceptionGroup("not every server connected", errors)

    async def log_in(self, request: Json) -> None:
        server = self.servers[request["server"]]
        server.login = server.login or Login(server.url)
        connection = Connection(server)
        try:
            async with asyncio.timeout(None) as limit:

                async def visit(page: str) -> str:
                    try:
                        return await asyncio.to_thread(browse, page)
                    finally:
                        with contextlib.suppress(RuntimeError):
                            limit.reschedule(asyncio.get_running_loop().time() + LOGIN_END_S)

                server.login.browser = visit
                await connection.unless_broken(asyncio.shield(connection.client))
        finally:
            server.login.browser = None
            await connection.close()

    async def call(self, request: Json) -> Json:
        name = request["server"]
        if name not in self.connections:
            raise host.HostError("not connected")
        # An OAuth error ends the whole connection, and an application would make a new one.
        if self.servers[name].login and self.connections[name].task.done():
            self.connections[name] = Connection(self.servers[name])
        result = await self.connections[name].call(request["tool"], request["arguments"])
        return {"text": result.model_dump_json()}

    async def disconnect(self, _request: Json) -> None:
        connections, self.connections = self.connections, {}
        await asyncio.gather(*(connection.close() for connection in connections.values()))

    shutdown = disconnect

    async def restart(self, request: Json) -> None:
        await self.disconnect(request)
        for server in self.servers.values():
            if server.login:
                server.login.restart()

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
