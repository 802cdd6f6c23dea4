"""`urllib3`, and with it `requests`."""

import sys
from typing import Any

from .._patching import Replace
from .._url import origin
from ..http import HttpError
from . import exchange
from .host_socket import HostSocket

_POOLS = "urllib3.connectionpool"


def patch(urllib3: Any, replace: Replace) -> None:
    class Connection(urllib3.connection.HTTPConnection):  # type: ignore[misc]
        """Sends in `getresponse`, since only then does urllib3 give the read timeout."""

        is_verified = True

        def __init__(self, pool: Any) -> None:
            super().__init__(pool.host, pool.port)
            self.default_port = 443 if pool.scheme == "https" else 80
            self.port = pool.port or self.default_port
            self._origin = origin(pool.scheme, pool.host, pool.port)

        def connect(self) -> None:
            self.sock = HostSocket(self._origin, None, decompress=True)

        def getresponse(self) -> Any:
            try:
                return super().getresponse()
            except OSError as error:
                cause = error.__cause__
                if isinstance(cause, HttpError) and exchange.never_sent(cause):
                    raise urllib3.exceptions.NewConnectionError(self, str(cause)) from cause
                raise

    def get_connection(pool: Any, timeout: object = None) -> Connection:
        _check_options(pool)
        return Connection(pool)

    # The host keeps the pool of connections.
    replace(urllib3.HTTPConnectionPool, "_get_conn", get_connection)
    replace(urllib3.HTTPConnectionPool, "_put_conn", lambda pool, connection: None)


def _check_options(pool: Any) -> None:
    if pool.proxy or "_socks_options" in pool.conn_kw:
        raise exchange.unsupported("proxy")
    if pool.conn_kw.get("source_address") or type(pool)._new_conn.__module__ != _POOLS:
        raise exchange.unsupported("socket")
    if pool.scheme != "https":
        return
    if pool.cert_file:
        raise exchange.unsupported("cert")
    # requests names certifi's file when the caller asks for nothing.
    certifi = sys.modules.get("certifi")
    if (
        pool.cert_reqs in ("CERT_NONE", "NONE", 0)
        or pool.ca_certs not in (None, certifi and certifi.where())
        or pool.ca_cert_dir
        or pool.assert_fingerprint
        or pool.assert_hostname is not None
    ):
        raise exchange.unsupported("verify")
