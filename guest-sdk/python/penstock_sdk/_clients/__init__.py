"""Sends the requests of Python's usual HTTP clients the way that `penstock_sdk.http` does.

Each client is changed at its lowest layer, so its redirects, cookies, retries and exceptions are
still its own.
"""

from .._patching import Patch
from . import for_http_client, for_httpx, for_urllib3

PATCHES: dict[str, Patch] = {
    "http.client": for_http_client.patch,
    "httpx": for_httpx.patch,
    "urllib3": for_urllib3.patch,
}
