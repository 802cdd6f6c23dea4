"""The calls that wait."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
from protocol import Start
from yarl import URL

Call = Callable[[], Awaitable[None]]


@asynccontextmanager
async def waiting_call(start: Start) -> AsyncIterator[Call]:
    match start["work"]:
        case "wait":
            yield partial(asyncio.sleep, 0.01)
        case "http":
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=start["concurrency"]),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=30),
            ) as session:
                yield partial(get, session, URL(start["url"]))
        case unknown:
            raise ValueError(f"unknown work {unknown}: use parse, wait or http")


async def get(session: aiohttp.ClientSession, url: URL) -> None:
    async with session.get(url, allow_redirects=False) as response:
        await response.read()
        if not 200 <= response.status < 300:
            raise RuntimeError(f"{url} answered {response.status}")
