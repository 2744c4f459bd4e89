"""A small MCP host with a headers helper and OAuth, on the official Python SDK."""

import asyncio
import contextlib
import json
import os
import re
import signal
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import sdk
from login import Login

TIME_LIMIT_S = 10
OUTPUT_LIMIT_BYTES = 65_536
INHERITED = {"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"}
RESERVED = re.compile(
    "accept|authorization|connection|content-(encoding|length|type)|host|keep-alive|last-event-id"
    "|mcp-.*|origin|proxy-connection|referer|te|trailer|transfer-encoding|upgrade"
)
NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
VALUE = re.compile(r"[\t -~]*")


class HostError(Exception):
    """Its message never holds a helper's command or output."""


@dataclass
class Server:
    url: str
    headers: dict[str, str]
    helper: str | None
    folder: str
    login: Login | None = None

    def __post_init__(self) -> None:
        if self.helper is not None and not self.helper.strip():
            raise HostError("the helper's command is blank")


async def run_helper(command: str, folder: str) -> bytes:
    helper = await asyncio.create_subprocess_shell(
        command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={name: value for name, value in os.environ.items() if name in INHERITED},
        cwd=folder,
        process_group=0,
    )
    assert helper.stdout
    output = b""
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            while piece := await helper.stdout.read(OUTPUT_LIMIT_BYTES):
                output += piece
                if len(output) > OUTPUT_LIMIT_BYTES:
                    raise HostError("the helper printed too much")
            if await helper.wait() != 0:
                raise HostError("the helper failed")
    except TimeoutError:
        raise HostError("the helper took too long") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(helper.pid, signal.SIGKILL)
    return output


def parse_headers(output: bytes) -> dict[str, str]:
    try:
        # An object becomes a tuple of pairs, since a dict would hide a repeated name.
        pairs = json.loads(output.decode("utf-8-sig"), object_pairs_hook=tuple)
    except ValueError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise HostError("the helper did not print one JSON object")
    headers = {name.lower(): value for name, value in pairs}
    if len(headers) < len(pairs):
        raise HostError("the helper named a header twice")
    for name, value in headers.items():
        if not (NAME.fullmatch(name) and isinstance(value, str) and VALUE.fullmatch(value)):
            raise HostError("the helper printed an invalid header")
        if RESERVED.fullmatch(name):
            raise HostError("the helper named a header that the host owns")
    return headers


@contextlib.asynccontextmanager
async def connect(server: Server) -> AsyncIterator[Any]:
    headers = {name.lower(): value for name, value in server.headers.items()}
    if server.helper:
        headers.update(parse_headers(await run_helper(server.helper, server.folder)))
    async with sdk.connect(server.url, headers, server.login and server.login.auth) as client:
        yield client
