"""The issuer's process: the client credentials grant of OAuth 2 (RFC 6749, section 4.4)."""

import base64
import json
import math
import secrets
import sys
import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, unquote_plus

from . import issuer, jwt, state


class _Server(ThreadingTCPServer):
    """Not an HTTPServer, which asks the resolver for its own name."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, cluster: state.Cluster) -> None:
        super().__init__((state.HOST, cluster.node("issuer").ports["client"]), _Handler)
        self.cluster = cluster


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        form = dict(parse_qsl(body.decode(errors="replace")))
        login = _login(self.server.cluster, self.headers.get("Authorization"), form)
        if self.path != issuer.TOKEN_PATH:
            self._answer(404, {"error": "not_found"})
        elif self.headers.get_content_type() != "application/x-www-form-urlencoded":
            self._answer(400, {"error": "invalid_request"})
        elif login is None:
            self._answer(401, {"error": "invalid_client"})
        elif form.get("grant_type") != "client_credentials":
            self._answer(400, {"error": "unsupported_grant_type"})
        else:
            self._answer(200, _issue(self.server.cluster, login, form.get("scope")))

    def _answer(self, status: int, content: Mapping[str, object]) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="issuer"')
        self.end_headers()
        self.wfile.write(body)


def _login(cluster: state.Cluster, header: str | None, form: Mapping[str, str]) -> str | None:
    """How the client proved who it is, or None if it did not."""
    expected = (issuer.CLIENT_ID, issuer.secret(cluster))
    if header is None:
        return "form" if (form.get("client_id"), form.get("client_secret")) == expected else None
    scheme, _, encoded = header.partition(" ")
    try:
        client, _, secret = base64.b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    if scheme.lower() != "basic":
        return None
    if (unquote_plus(client), unquote_plus(secret)) == expected:
        return "basic"
    # The RFC wants both parts form-encoded, but many clients send them as they are.
    return "basic-unencoded" if (client, secret) == expected else None


def _issue(cluster: state.Cluster, login: str, scope: str | None) -> dict[str, object]:
    now, seconds = time.time(), cluster.options.token_seconds
    claims = {
        "iss": issuer.name(cluster),
        "aud": issuer.AUDIENCE,
        "sub": issuer.CLIENT_ID,
        "jti": secrets.token_hex(8),
        "iat": math.floor(now),
        # Rounded up, so that even a short token lasts as long as the answer says.
        "exp": math.ceil(now) + seconds,
        **({"scope": scope} if scope else {}),
    }
    token = jwt.sign(issuer.key(cluster), claims)
    with issuer.token_log(cluster).open("a") as log:
        log.write(json.dumps({"login": login, **claims}) + "\n")
    return {"access_token": token, "token_type": "Bearer", "expires_in": seconds}


def main(config: Path) -> None:
    cluster = state.load(Path(config.read_text()))
    if cluster is None:
        sys.exit(f"{config} names no cluster")
    _Server(cluster).serve_forever()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
