"""A connection on the official Python SDK, as each of its release lines wants it made."""

import contextlib
import importlib.metadata
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

from mcp.shared._httpx_utils import create_mcp_http_client

VERSION = importlib.metadata.version("mcp")
IS_FIRST_LINE = VERSION.startswith("1.")
_mcp, _http = import_module("mcp"), import_module("mcp.client.streamable_http")
_versions = import_module("mcp.shared.version" if IS_FIRST_LINE else "mcp_types.version")
REVISIONS: list[str] = list(_versions.SUPPORTED_PROTOCOL_VERSIONS)


@contextlib.asynccontextmanager
async def connect(url: str, headers: dict[str, str], auth: Any) -> AsyncIterator[Any]:
    """Gives something that has `call_tool`."""
    async with contextlib.AsyncExitStack() as held:
        if hasattr(_http, "streamable_http_client"):
            http = await held.enter_async_context(create_mcp_http_client(headers, auth=auth))
            transport = _http.streamable_http_client(url, http_client=http)
        else:
            transport = _http.streamablehttp_client(url, headers, auth=auth)
        if IS_FIRST_LINE:
            reader, writer, _ = await held.enter_async_context(transport)
            session = await held.enter_async_context(_mcp.ClientSession(reader, writer))
            await session.initialize()
            yield session
        else:
            yield await held.enter_async_context(_mcp.Client(transport))
