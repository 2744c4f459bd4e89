"""The hostcheck adapter for the OpenAI Agents SDK."""

import asyncio
import logging
from importlib.metadata import version
from typing import Any

import agents
from agents.mcp import MCPServerSse, MCPServerStdio, MCPServerStreamableHttp
from agents.tracing.processors import default_exporter
from login import HAS_BROWSER_AUTH, Login
from openai import AsyncOpenAI
from serving import Connection, Json, all_opened, serve

# It waits for ever for a server that it will not talk to.
GIVE_UP_S = 20
APPLICATIONS_JOBS = ["bearer-token", "browser", "header-variables", "inspect", "reconfigure"]
APPLICATIONS_JOBS += ["log-out", "project", "remove-server", "second-copy"]
HELLO = {
    "protocol": 1,
    "host": {"name": "openai-agents", "version": version("openai-agents")},
    "profiles": ["static", "oauth"],
    "capabilities": [
        *["static-headers", "stdio", "stdio-variables", "legacy-sse", "tls", "event-stream"],
        *["session-delete", "concurrent", "disconnect", "restart", "model", "oauth"],
        *(["oauth-client"] if HAS_BROWSER_AUTH else []),
    ],
    "revisions": ["2025-06-18", "2025-11-25"]
    + (["2026-07-28"] if not version("mcp").startswith("1.") else []),
    "declares": {
        "tool_name": "{tool}",
        "lacks": dict.fromkeys(APPLICATIONS_JOBS, "That is the application's job."),
    },
    "notes": [
        "It has no login of its own, so it is given the Python SDK's as `auth`.",
        "Its traces go to the model's address, so a secret in one counts as sent to the model.",
    ],
}


class Adapter:
    def __init__(self) -> None:
        self.servers: dict[str, Json] = {}
        self.connections: dict[str, Connection] = {}
        self.logins: dict[str, Login] = {}

    def server_for(self, name: str) -> Any:
        server = self.servers[name]
        if argv := server["argv"]:
            stdio = {"command": argv[0], "args": argv[1:], "env": server.get("variables")}
            return MCPServerStdio(stdio, name=name)
        settings = {"url": server["url"], "headers": server["headers"]}
        if name in self.logins:
            settings["auth"] = self.logins[name].auth
        kind = MCPServerSse if server.get("is_legacy_sse") else MCPServerStreamableHttp
        return kind(settings, name=name)

    async def hello(self, _request: Json) -> Json:
        return {"hello": HELLO}

    async def configure(self, request: Json) -> None:
        setup = request["setup"]
        self.servers = {server["name"]: server for server in setup["servers"]}
        model = AsyncOpenAI(base_url=f"{setup['model_url']}/v1", api_key="made-up")
        agents.set_default_openai_client(model)
        agents.set_default_openai_api("chat_completions")
        default_exporter().endpoint = f"{setup['model_url']}/v1/traces/ingest"
        if setup["debug_logging"]:
            # Its own switch logs to stdout, which the protocol needs.
            logger = logging.getLogger("openai.agents")
            logger.setLevel(logging.DEBUG)
            logger.addHandler(logging.StreamHandler())

    async def connect(self, _request: Json) -> None:
        self.connections = {name: Connection(self.server_for(name)) for name in self.servers}
        try:
            await asyncio.wait_for(all_opened(self.connections.values()), GIVE_UP_S)
        finally:
            held = [one for one in self.connections.values() if not one.client.done()]
            await asyncio.gather(*(one.close() for one in held))
        # An agent lists the tools as it begins its turn.
        listing = [one.use(lambda server: server.list_tools()) for one in self.connections.values()]
        results = await asyncio.gather(*listing, return_exceptions=True)
        if errors := [result for result in results if isinstance(result, Exception)]:
            raise ExceptionGroup("not every server listed its tools", errors)

    async def log_in(self, request: Json) -> None:
        name = request["server"]
        server = self.servers[name]
        login = self.logins.setdefault(name, Login(server["url"], server.get("oauth_client")))
        await login.complete(Connection(self.server_for(name)))

    async def call(self, request: Json) -> Json:
        async def by_model(server: Any) -> Any:
            agent = agents.Agent(name="agent", model="mock", mcp_servers=[server])
            return (await agents.Runner.run(agent, "Go on.")).final_output

        async def by_user(server: Any) -> Any:
            return await server.call_tool(request["tool"], request["arguments"])

        name = request["server"]
        # An OAuth error ends the whole connection, and an application would make a new one.
        if name in self.logins and self.connections[name].task.done():
            self.connections[name] = Connection(self.server_for(name))
        caller = by_model if request["by"] == "model" else by_user
        return {"text": str(await self.connections[name].use(caller))}

    async def disconnect(self, _request: Json) -> None:
        connections, self.connections = self.connections, {}
        await asyncio.gather(*(connection.close() for connection in connections.values()))

    shutdown = disconnect

    async def restart(self, request: Json) -> None:
        await self.disconnect(request)
        for login in self.logins.values():
            login.restart()


asyncio.run(serve(Adapter()))
