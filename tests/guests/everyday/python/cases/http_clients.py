import asyncio
import http.client
import os
import urllib.error
import urllib.request
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx
import requests
import urllib3
from corpus import loud, raised, raised_by, same
from penstock_sdk import Record, testing
from penstock_sdk.http import HttpError, Response

SESSION_FROM_TOP_LEVEL = requests.Session()
CLIENT_FROM_TOP_LEVEL = httpx.Client()
ASYNC_CLIENT_FROM_TOP_LEVEL = httpx.AsyncClient()


def url(path: str, server: str = "HTTP") -> str:
    return os.environ[f"{server}_URL"] + path


def chunks() -> Iterator[bytes]:
    yield from (b"0\r\n\r\n", b"more")


@same
def requests_library() -> Iterator[object]:
    yield requests.get(url("/echo/é b", "HTTPS"), params={"q": "a&b"}, auth=("me", "pw")).json()
    yield requests.post(url("/echo"), json={"a": "é"}, headers={"X-Test": "Zoë"}).json()
    yield requests.put(url("/echo"), data=chunks()).json(), requests.head(url("/echo")).content
    yield len(requests.patch(url("/echo"), data=b"x" * 300_000).json()[3])
    moved = requests.get(url("/redirect"))
    yield [step.status_code for step in moved.history], moved.json(), moved.reason
    latin = requests.get(url("/latin"))
    yield latin.text, latin.headers["x-name"], requests.get(url("/gzip")).text
    yield requests.get(url("/gzip"), headers={"Accept-Encoding": "identity"}).text
    SESSION_FROM_TOP_LEVEL.get(url("/login"))
    yield SESSION_FROM_TOP_LEVEL.get(url("/echo")).json()
    yield list(requests.get(url("/drip"), stream=True, timeout=0.9).iter_lines())


@same
def requests_failures() -> Iterator[object]:
    yield raised(requests.get(url("/missing")).raise_for_status)
    yield raised(lambda: requests.get(url("/slow"), timeout=(5, 0.1)))
    yield raised(lambda: requests.get(url("/", "CLOSED")))
    yield raised(lambda: requests.post(url("/hang-up")))
    session = requests.Session()
    retries = urllib3.Retry(connect=2, status=2, read=0, status_forcelist=[503])
    session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
    yield raised(lambda: session.get(url("/busy")))
    try:
        session.post(url("/", "CLOSED"))
    except requests.ConnectionError as error:
        yield type(error.args[0].reason).__name__


@same
def httpx_library() -> Iterator[object]:
    yield httpx.get(url("/echo/é b", "HTTPS"), params={"q": "a&b"}, auth=("me", "pw")).json()
    yield httpx.post(url("/echo"), data={"a": "é"}).json(), httpx.get(url("/gzip")).text
    yield httpx.put(url("/echo"), content=chunks()).json()
    moved = httpx.get(url("/redirect"), follow_redirects=True)
    yield len(moved.history), moved.json(), moved.reason_phrase, moved.http_version
    CLIENT_FROM_TOP_LEVEL.get(url("/login"))
    yield CLIENT_FROM_TOP_LEVEL.get(url("/echo")).json()
    with httpx.stream("GET", url("/latin")) as latin:
        yield "".join(latin.iter_text()), latin.headers["x-name"]


@same
def httpx_failures() -> Iterator[object]:
    yield raised(httpx.get(url("/missing")).raise_for_status)
    yield raised(lambda: httpx.get(url("/slow"), timeout=httpx.Timeout(5, read=0.1)))
    yield raised(lambda: httpx.get(url("/", "CLOSED"))), raised(lambda: httpx.get("no-scheme"))
    yield raised(lambda: httpx.post(url("/hang-up")))


@same
async def httpx_async_client() -> AsyncIterator[object]:
    async def parts() -> AsyncIterator[bytes]:
        for chunk in chunks():
            yield chunk

    async with httpx.AsyncClient(follow_redirects=True) as client:
        responses = await asyncio.gather(
            client.get(url("/echo/é b", "HTTPS"), params={"q": "a&b"}, auth=("me", "pw")),
            client.post(url("/echo"), json={"a": "é"}, headers={"X-Test": "1"}),
            client.post(url("/echo")),
            client.put(url("/echo"), content=parts()),
            client.get(url("/redirect")),
            client.get(url("/gzip")),
            client.head(url("/echo")),
        )
        yield [(response.status_code, response.text) for response in responses]
        async with client.stream("GET", url("/latin")) as latin:
            yield [text async for text in latin.aiter_text()], latin.headers["x-name"]
        yield (await client.get(url("/drip"), timeout=0.9)).text
    await ASYNC_CLIENT_FROM_TOP_LEVEL.get(url("/login"))
    yield (await ASYNC_CLIENT_FROM_TOP_LEVEL.get(url("/echo"))).json()


@same
async def httpx_async_failures() -> AsyncIterator[object]:
    async with httpx.AsyncClient() as client:
        yield await raised_by(client.get(url("/slow"), timeout=httpx.Timeout(5, read=0.1)))
        yield await raised_by(asyncio.wait_for(client.get(url("/slow")), 0.1))
        yield await raised_by(client.get(url("/", "CLOSED")))
        yield await raised_by(client.post(url("/hang-up")))


@same
def urllib_library() -> Iterator[object]:
    with urllib.request.urlopen(url("/echo", "HTTPS"), b"a=1") as response:
        yield response.status, response.read(), response.headers["content-type"]
    yield urllib.request.urlopen(url("/redirect")).read()
    yield urllib.request.urlopen(url("/gzip")).read()
    packed = urllib.request.Request(url("/gzip"), headers={"Accept-Encoding": "gzip"})
    yield urllib.request.urlopen(packed).read()
    opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
    opener.open(url("/login")).close()
    yield opener.open(url("/echo")).read()


@same
def urllib_failures() -> Iterator[object]:
    yield raised(lambda: urllib.request.urlopen(url("/slow"), timeout=0.3))
    for failing in (url("/missing"), url("/", "CLOSED")):
        try:
            urllib.request.urlopen(failing)
        except urllib.error.HTTPError as error:
            yield error.code, error.reason, error.read()
        except urllib.error.URLError as error:
            yield type(error.reason).__name__


@same
def http_client_library() -> Iterator[object]:
    connection = http.client.HTTPSConnection(url("", "HTTPS").removeprefix("https://"))
    for body in (b"whole", chunks()):
        connection.request("POST", "/echo", body)
        response = connection.getresponse()
        yield response.read(), dict(response.getheaders())["Content-Type"]
    connection.close()


@same
def clients_in_a_unit_test() -> Iterator[object]:
    """The asserts matter natively, where the clients could reach the real service."""
    fake = testing.FakeHttp().on("GET", url("/missing"), Response(json="fake"))
    fake.on("GET", url("/echo"), HttpError("connection-terminated"))
    for get in (requests.get, SESSION_FROM_TOP_LEVEL.get, httpx.get, CLIENT_FROM_TOP_LEVEL.get):

        def handle(records: list[Record], get: Any = get) -> None:
            assert get(records[0].text()).json() == "fake"

        for path, verdict in (("/missing", "ack"), ("/echo", "retry")):
            outcomes = testing.run_batch(handle, [testing.record(url(path))] * 2, http=fake)
            assert [outcome.verdict for outcome in outcomes] == [verdict, verdict]
        yield get(url("/missing")).text


@loud("allow_http")
def requests_denied() -> object:
    return requests.get(url("/" + "long" * 200, "DENIED"))


@loud("allow_http")
def httpx_denied() -> object:
    return httpx.get(url("/", "DENIED"))


@loud("allow_http")
def urllib_denied() -> object:
    return urllib.request.urlopen(url("/", "DENIED"))


@loud("allow_http")
async def httpx_async_denied() -> object:
    return await ASYNC_CLIENT_FROM_TOP_LEVEL.get(url("/", "DENIED"))


@loud("use httpx.AsyncClient")
async def requests_in_an_async_handler() -> object:
    return requests.get(url("/"))


@loud("use httpx.AsyncClient")
async def httpx_client_in_an_async_handler() -> object:
    return httpx.get(url("/"))


@loud("http.ca_file")
def requests_without_verification() -> object:
    return requests.get(url("/", "HTTPS"), verify=False)


@loud("no client certificates")
def httpx_with_a_certificate() -> object:
    return httpx.Client(cert="client.pem")


@loud("no proxy")
def requests_through_a_proxy() -> object:
    return requests.get(url("/"), proxies={"http": url("")})
