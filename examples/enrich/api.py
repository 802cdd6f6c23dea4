"""A stand-in for the customer API: python3 api.py PORT. Port 0 picks a free one."""

import argparse
import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLIES: dict[str, tuple[int, dict[str, str]]] = {
    "/customers/c1": (200, {"id": "c1", "name": "Corner Shop", "tier": "gold"}),
    "/customers/c2": (200, {"id": "c2", "name": "Tea House", "tier": "basic"}),
    "/customers/busy": (429, {"error": "too many requests"}),
    "/customers/broken": (503, {"error": "try again"}),
}


class Customers(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        status, reply = REPLIES.get(self.path, (404, {"error": "no such customer"}))
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Customers) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        with suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
