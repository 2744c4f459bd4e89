"""An OAuth login on the official Python SDK, with the class that each release recommends."""

import asyncio
import contextlib
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from serving import LOGIN_END_S, REDIRECT, Connection, Json, browse

NAME = "python-example"
HAS_BROWSER_AUTH = find_spec("mcp.client.oauth") is not None


class LoginError(Exception):
    pass


class Storage:
    """The SDK's `TokenStorage`. It stands for the application's store."""

    def __init__(self) -> None:
        self.tokens: Any = None
        self.client: Any = None

    async def get_tokens(self) -> Any:
        return self.tokens

    async def set_tokens(self, tokens: Any) -> None:
        self.tokens = tokens

    async def get_client_info(self) -> Any:
        return self.client

    async def set_client_info(self, client: Any) -> None:
        self.client = client


class Login:
    def __init__(self, url: str, client: Json | None = None, names_issuer: bool = True) -> None:
        """`client` was registered beforehand. If it `is_machine`, no user logs in."""
        self.url = url
        self.client = client or {}
        self.names_issuer = names_issuer
        # Set while the user is logging in.
        self.limit: asyncio.Timeout | None = None
        self.visit: asyncio.Future[str] | None = None
        is_new = HAS_BROWSER_AUTH
        self.store = import_module("mcp.client.oauth").InMemoryOAuthStore() if is_new else Storage()
        self.restart()

    def restart(self) -> None:
        """Forgets all but what is stored."""
        # The newer `ClientCredentialsAuth` wants the scopes from its caller, who knows none here.
        if self.client.get("is_machine"):
            machines = import_module("mcp.client.auth.extensions.client_credentials")
            known = self.known_client(self.names_issuer)
            self.auth = machines.ClientCredentialsOAuthProvider(self.url, Storage(), **known)
            return
        if HAS_BROWSER_AUTH:
            oauth = import_module("mcp.client.oauth")
            client = oauth.RegisteredClient(**self.known_client()) if self.client else None
            settings = {self.url: oauth.ServerSettings(client=client)} if client else None
            self.auth = oauth.BrowserAuth(
                NAME, store=self.store, server_settings=settings, open_url=self.open
            )
            return
        metadata = import_module("mcp.shared.auth").OAuthClientMetadata(
            client_name=NAME,
            redirect_uris=[REDIRECT],
            grant_types=["authorization_code", "refresh_token"],
            token_endpoint_auth_method="client_secret_post",
        )
        provider = import_module("mcp.client.auth").OAuthClientProvider
        self.auth = provider(self.url, metadata, self.store, self.open, self.callback)

    def known_client(self, names_issuer: bool = True) -> Json:
        known = {"client_id": self.client["id"], "client_secret": self.client["secret"]}
        return known | ({"issuer": self.client["issuer"]} if names_issuer else {})

    async def open(self, page: str) -> None:
        if not self.limit:
            raise LoginError("it asks the user to log in")
        self.visit = asyncio.ensure_future(self.play_browser(page, self.limit))

    async def play_browser(self, page: str, limit: asyncio.Timeout) -> str:
        try:
            return await asyncio.to_thread(browse, page)
        finally:
            with contextlib.suppress(RuntimeError):
                limit.reschedule(asyncio.get_running_loop().time() + LOGIN_END_S)

    async def complete(self, connection: Connection) -> None:
        """The SDK logs in as it connects."""
        try:
            async with asyncio.timeout(None) as self.limit:
                await connection.opened()
        finally:
            self.limit = None
            await connection.close()

    async def callback(self) -> Any:
        assert self.visit
        answer = dict(parse_qsl(urlsplit(await self.visit).query))
        result = getattr(import_module("mcp.shared.auth"), "AuthorizationCodeResult", None)
        return result(**answer) if result else (answer["code"], answer.get("state"))
