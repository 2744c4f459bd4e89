"""The hostcheck adapter for host.py. It translates requests, and judges nothing."""

import asyncio
import os
import sys

import host
import sdk
from login import HAS_BROWSER_AUTH, Login
from serving import Connection, Json, all_opened, serve

# hostcheck passes a name when it tests the SDK alone, and not the helper of host.py.
SDK_NAME = sys.argv[1] if sys.argv[1:] else None
CAPABILITIES = ["concurrent", "disconnect", "event-stream", "oauth", "restart", "session-delete"]
CAPABILITIES += ["static-headers", "tls"]
CAPABILITIES += ["client-credentials"] + (["oauth-client"] if HAS_BROWSER_AUTH else [])
APPLICATIONS_JOBS = ["header-variables", "inspect", "log-out", "model", "project", "reconfigure"]
APPLICATIONS_JOBS += ["remove-server", "second-copy"]
NAMES_ISSUER = not SDK_NAME or "expected-issuer" in sys.argv
MACHINE_NOTE = (
    "Client credentials go to `ClientCredentialsOAuthProvider` with no `issuer`, which newer "
    "releases deprecate. The variant `expected-issuer` gives it one."
)
HELLO = {
    "protocol": 1,
    "host": {"name": SDK_NAME or "python-example", "version": sdk.VERSION},
    "profiles": ["static" if SDK_NAME else "core", "oauth"],
    "capabilities": CAPABILITIES + ([] if SDK_NAME else ["bearer-token", "working-directory"]),
    "revisions": sdk.REVISIONS,
    "declares": {"lacks": dict.fromkeys(APPLICATIONS_JOBS, "That is the application's job.")},
    "notes": ["The version is that of the MCP Python SDK. The application keeps the tokens."]
    + ([] if NAMES_ISSUER else [MACHINE_NOTE]),
}


class Adapter:
    def __init__(self) -> None:
        self.servers: dict[str, host.Server] = {}
        self.clients: dict[str, Json | None] = {}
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
            self.clients[server["name"]] = server.get("oauth_client")
            self.servers[server["name"]] = host.Server(
                server["url"], headers, server["helper_command"], setup["working_directory"]
            )

    async def connect(self, _request: Json) -> None:
        for name, server in self.servers.items():
            self.connections[name] = Connection(host.connect(server))
        await all_opened(self.connections.values())

    async def log_in(self, request: Json) -> None:
        server = self.servers[request["server"]]
        client = self.clients[request["server"]]
        server.login = server.login or Login(server.url, client, NAMES_ISSUER)
        await server.login.complete(Connection(host.connect(server)))

    async def call(self, request: Json) -> Json:
        name = request["server"]
        if name not in self.connections:
            raise host.HostError("not connected")
        # An OAuth error ends the whole connection, and an application would make a new one.
        if self.servers[name].login and self.connections[name].task.done():
            self.connections[name] = Connection(host.connect(self.servers[name]))
        tool, arguments = request["tool"], request["arguments"]
        result = await self.connections[name].use(lambda client: client.call_tool(tool, arguments))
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


if __name__ == "__main__":
    asyncio.run(serve(Adapter()))
