"""An OAuth login on the official Python SDK, with the class that each release recommends."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl, urlsplit

# Opens an address, and returns the one at which the browser ends.
Browser = Callable[[str], Awaitable[str]]

NAME = "python-example"
# Nothing listens here: whoever plays the browser hands the redirect back.
REDIRECT = "http://127.0.0.1:1/callback"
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
    def __init__(self, url: str) -> None:
        self.url = url
        self.browser: Browser | None = None
        self.visit: asyncio.Future[str] | None = None
        is_new = HAS_BROWSER_AUTH
        self.store = import_module("mcp.client.oauth").InMemoryOAuthStore() if is_new else Storage()
        self.restart()

    def restart(self) -> None:
        """Forgets all but what is stored."""
        if HAS_BROWSER_AUTH:
            oauth = import_module("mcp.client.oauth")
            self.auth = oauth.BrowserAuth(NAME, store=self.store, open_url=self.open)
            return
        metadata = import_module("mcp.shared.auth").OAuthClientMetadata(
            client_name=NAME,
            redirect_uris=[REDIRECT],
            grant_types=["authorization_code", "refresh_token"],
            token_endpoint_auth_method="client_secret_post",
        )
        provider = import_module("mcp.client.auth").OAuthClientProvider
        self.auth = provider(self.url, metadata, self.store, self.open, self.callback)

    async def open(self, page: str) -> None:
        if not self.browser:
            raise LoginError("it asks the user to log in")
        self.visit = asyncio.ensure_future(self.browser(page))

    async def callback(self) -> Any:
        assert self.visit
        answer = dict(parse_qsl(urlsplit(await self.visit).query))
        result = getattr(import_module("mcp.shared.auth"), "AuthorizationCodeResult", None)
        return result(**answer) if result else (answer["code"], answer.get("state"))
