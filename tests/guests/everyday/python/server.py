"""The service that the HTTP cases call."""

import gzip
import json
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_ECHOED = ("authorization", "content-type", "cookie", "x-test")


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.read_body()
        match self.path:
            case "/redirect":
                self.reply(302, b"", ("Location", "/echo?from=redirect"))
            case "/login":
                self.reply(200, b"", ("Set-Cookie", "a=1; Path=/"), ("Set-Cookie", "b=2; Path=/"))
            case "/gzip" if "gzip" in self.headers.get("accept-encoding", ""):
                self.reply(
                    200, gzip.compress(b"packed" * 99, mtime=0), ("Content-Encoding", "gzip")
                )
            case "/gzip":
                self.reply(200, b"plain")
            case "/latin":
                fields = ("Content-Type", "text/plain; charset=ISO-8859-1"), ("X-Name", "Zoë")
                self.reply(200, "café".encode("latin-1"), *fields)
            case "/missing":
                self.reply(404, b"no such thing")
            case "/busy":
                self.reply(503, b"")
            case "/slow":
                time.sleep(1)
                self.close_connection = True
            case "/drip":
                self.drip()
            case "/hang-up":
                self.close_connection = True
            case _:
                headers = {name: self.headers[name] for name in _ECHOED if name in self.headers}
                echo = [self.command, self.path, headers, body.decode("latin-1")]
                self.reply(200, json.dumps(echo).encode(), ("Content-Type", "application/json"))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET

    def read_body(self) -> bytes:
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, status: int, body: bytes, *fields: tuple[str, str]) -> None:
        self.send_response(status)
        for name, value in (*fields, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def drip(self) -> None:
        """Takes 1.2 s in all, and is never silent for long."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for number in range(12):
            time.sleep(0.1)
            self.wfile.write(b"2\r\n%x\n\r\n" % number)
        self.wfile.write(b"0\r\n\r\n")

    def handle(self) -> None:
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def start(tls: ssl.SSLContext | None = None) -> str:
    """Serves until the process ends, and returns its origin."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Service)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"


def make_tls(folder: Path) -> ssl.SSLContext:
    """Writes the authority that clients must trust to ca.pem."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{request} {options}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context
