"""The hostcheck adapter for FastMCP's client, with its own OAuth and its own browser."""

import asyncio
import contextlib
import logging
import urllib.error
import urllib.request
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastmcp import Client
from fastmcp.client.auth import OAuth
from fastmcp.client.transports import SSETransport, StdioTransport, StreamableHttpTransport
from key_value.aio.stores.memory import MemoryStore
from serving import LOGIN_END_S, Connection, Json, all_opened, serve

POLL_S = 0.05
# How long a host that wants a login unasked is given to go on without one.
HELD_S = 1
# It waits for ever for a server that it will not talk to,
# or for a login that began in the background.
GIVE_UP_S = 20
APPLICATIONS_JOBS = ["bearer-token", "header-variables", "inspect", "model"]
APPLICATIONS_JOBS += ["log-out", "project", "remove-server", "second-copy"]
HELLO = {
    "protocol": 1,
    "host": {"name": "fastmcp", "version": version("fastmcp")},
    "profiles": ["static", "oauth"],
    "capabilities": [
        *["static-headers", "stdio", "stdio-variables", "legacy-sse", "tls", "event-stream"],
        *["session-delete", "concurrent", "disconnect", "restart", "reconfigure"],
        *["oauth", "oauth-client", "browser"],
    ],
    "revisions": ["2025-06-18", "2025-11-25"]
    + (["2026-07-28"] if not version("mcp").startswith("1.") else []),
    "declares": {"lacks": dict.fromkeys(APPLICATIONS_JOBS, "That is the application's job.")},
    "notes": ["Its `OAuth` has one store for all servers, in memory, which outlasts a restart."],
}


class NoRedirect(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_arguments: Any) -> None:
        return None


def location_of(page: str) -> str:
    try:
        urllib.request.build_opener(NoRedirect).open(page).close()
    except urllib.error.HTTPError as answer:
        return answer.headers.get("location", "")
    return ""


async def call_back(address: str) -> None:
    """It listens only after it has opened the browser."""
    while True:
        with contextlib.suppress(urllib.error.URLError):
            await asyncio.to_thread(location_of, address)
            return
        await asyncio.sleep(POLL_S)


class Adapter:
    def __init__(self) -> None:
        self.servers: dict[str, Json] = {}
        self.connections: dict[str, Connection] = {}
        self.logged_in: set[str] = set()
        self.store = MemoryStore()
        self.opened_pages = Path()

    def client_for(self, name: str) -> Any:
        server, auth = self.servers[name], None
        if argv := server["argv"]:
            variables = server.get("variables")
            return Client(StdioTransport(argv[0], argv[1:], variables, keep_alive=False))
        if name in self.logged_in:
            known = server.get("oauth_client", {})
            client = {"client_id": known.get("id"), "client_secret": known.get("secret")}
            if known:
                client["issuer"] = known["issuer"]
            auth = OAuth(server["url"], token_storage=self.store, **client)
        kind = SSETransport if server.get("is_legacy_sse") else StreamableHttpTransport
        return Client(kind(server["url"], headers=server["headers"], auth=auth))

    def pages(self) -> list[str]:
        return self.opened_pages.read_text().split("\n")[:-1] if self.opened_pages.is_file() else []

    async def until_page(self, work: asyncio.Future[Any]) -> str | None:
        """Gives the page that the host hands the browser, unless `work` ends first."""
        before = len(self.pages())
        while not work.done() and len(self.pages()) == before:
            await asyncio.wait([work], timeout=POLL_S)
        return None if work.done() else self.pages()[before]

    async def without_login(self, work: asyncio.Future[Any], in_use: list[Connection]) -> Any:
        """A connection that waits for a login would hold every later call, so it is closed."""
        with contextlib.suppress(TimeoutError):
            if await asyncio.wait_for(self.until_page(work), GIVE_UP_S):
                await asyncio.wait([work], timeout=HELD_S)
        if not work.done():
            work.cancel()
            held = [one for one in in_use if not one.client.done()] or in_use
            await asyncio.gather(*(one.close() for one in held))
            raise TimeoutError("it waits for a login, or for the server")
        return work.result()

    async def hello(self, _request: Json) -> Json:
        return {"hello": HELLO}

    async def configure(self, request: Json) -> None:
        await self.disconnect(request)
        setup = request["setup"]
        self.servers = {server["name"]: server for server in setup["servers"]}
        # An application that gives a client its own `Authorization` passes no `OAuth` with it.
        self.logged_in -= {
            name for name, server in self.servers.items() if "Authorization" in server["headers"]
        }
        self.opened_pages = Path(setup["opened_pages"])
        if setup["debug_logging"]:
            logging.getLogger("fastmcp").setLevel(logging.DEBUG)

    reconfigure = configure

    async def connect(self, _request: Json) -> None:
        self.connections = {name: Connection(self.client_for(name)) for name in self.servers}
        opening = list(self.connections.values())
        await self.without_login(asyncio.ensure_future(all_opened(opening)), opening)

    async def log_in(self, request: Json) -> None:
        self.logged_in.add(request["server"])
        connection = Connection(self.client_for(request["server"]))
        opened = asyncio.ensure_future(connection.opened())
        try:
            if page := await self.until_page(opened):
                async with asyncio.timeout(LOGIN_END_S):
                    await call_back(await asyncio.to_thread(location_of, page))
                    await opened
            await opened
        finally:
            await connection.close()

    async def call(self, request: Json) -> Json:
        tool, arguments = request["tool"], request["arguments"]
        connection = self.connections[request["server"]]
        calling = asyncio.ensure_future(connection.use(lambda one: one.call_tool(tool, arguments)))
        return {"text": str(await self.without_login(calling, [connection]))}

    async def disconnect(self, _request: Json) -> None:
        connections, self.connections = self.connections, {}
        await asyncio.gather(*(connection.close() for connection in connections.values()))

    shutdown = restart = disconnect


asyncio.run(serve(Adapter()))
