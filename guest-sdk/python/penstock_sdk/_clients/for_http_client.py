"""`http.client`, and with it `urllib.request`."""

from types import SimpleNamespace
from typing import Any

from .._patching import Replace
from .._url import origin
from . import exchange
from .host_socket import HostSocket, os_error


class _EagerSocket(HostSocket):
    """Sends a request as soon as it is whole, as its caller may never ask for the response."""

    def sendall(self, data: bytes) -> None:
        super().sendall(data)
        error = self.flush()
        # As with a real socket, any later failure shows when the response is read.
        if error and exchange.never_sent(error):
            self._reply = None
            raise os_error(error) from error


def patch(client: Any, replace: Replace) -> None:
    if not hasattr(client, "HTTPSConnection"):
        _add_https(client)
    replace(client.HTTPConnection, "connect", _connect)
    replace(client.HTTPSConnection, "connect", _connect)


def _connect(self: Any) -> None:
    if self._tunnel_host:
        raise exchange.unsupported("proxy")
    if self.source_address:
        raise exchange.unsupported("socket")
    scheme = "https" if self.default_port == 443 else "http"
    self.sock = _EagerSocket(origin(scheme, self.host, self.port), self.timeout, decompress=False)


def _add_https(client: Any) -> None:
    """A Python with no `ssl` leaves these out, and `urllib.request` then knows no https."""

    class HTTPSConnection(client.HTTPConnection):  # type: ignore[misc]
        default_port = 443

        def __init__(self, *arguments: Any, context: object = None, **options: Any) -> None:
            if context is not None and context != SimpleNamespace():
                raise exchange.unsupported("verify")
            super().__init__(*arguments, **options)

    client.HTTPSConnection = HTTPSConnection
    client._create_https_context = lambda version: SimpleNamespace()
