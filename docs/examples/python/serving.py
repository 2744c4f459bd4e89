"""What any adapter in Python needs: the loop, a browser, and a connection that one task holds."""

import asyncio
import json
import sys
import urllib.error
import urllib.request
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any

Json = dict[str, Any]

# Nothing listens here: whoever plays the browser hands the redirect back.
REDIRECT = "http://127.0.0.1:1/callback"
# After a forged answer, a host may wait on for the true one.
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

    def __init__(self, opening: AbstractAsyncContextManager[Any]) -> None:
        self.client: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self.closing = asyncio.Event()
        self.task = asyncio.create_task(self.hold(opening))

    async def hold(self, opening: AbstractAsyncContextManager[Any]) -> None:
        async with opening as client:
            self.client.set_result(client)
            await self.closing.wait()

    async def unless_broken(self, work: asyncio.Future[Any]) -> Any:
        await asyncio.wait([work, self.task], return_when=asyncio.FIRST_COMPLETED)
        if work.done():
            return work.result()
        work.cancel()
        raise (not self.task.cancelled() and self.task.exception()) or ConnectionError("closed")

    async def opened(self) -> Any:
        return await self.unless_broken(asyncio.shield(self.client))

    async def use(self, work: Callable[[Any], Awaitable[Any]]) -> Any:
        return await self.unless_broken(asyncio.ensure_future(work(await self.opened())))

    async def close(self) -> None:
        self.closing.set()
        if not self.client.done():
            self.task.cancel()
        await asyncio.gather(self.task, return_exceptions=True)


async def all_opened(connections: Iterable[Connection]) -> None:
    """Raises every server's error, since any of them may hold a secret."""
    results = await asyncio.gather(*(one.opened() for one in connections), return_exceptions=True)
    if errors := [result for result in results if isinstance(result, Exception)]:
        raise ExceptionGroup("not every server connected", errors)


async def answer(adapter: object, envelope: Json) -> None:
    request = envelope["request"]
    reply: Json = {"outcome": "broken", "text": "no such operation"}
    if operation := getattr(adapter, request["op"], None):
        try:
            reply = {"outcome": "done", **(await operation(request) or {})}
        except Exception as error:  # noqa: BLE001 - whatever the host raises is its answer
            reply = {"outcome": "refused", "text": repr(error)}
    print(json.dumps({"id": envelope["id"], **reply}), flush=True)


async def serve(adapter: object) -> None:
    """`adapter` has a method for each `op`, which takes the request."""
    async with asyncio.TaskGroup() as requests:
        while line := await asyncio.to_thread(sys.stdin.readline):
            requests.create_task(answer(adapter, json.loads(line)))
