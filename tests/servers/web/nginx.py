"""nginx with TLS and HTTP/2, which tells each client its protocol and its certificate's name."""

from pathlib import Path
from string import Template

from ..state import HOST
from .certificates import AUTHORITY, CLIENT, SERVER, issue
from .foreground import Server, program


class _Config(Template):
    delimiter = "@"  # nginx's own variables take the dollar


def prepare(home: Path, mutual_port: int, open_port: int) -> Server:
    root = issue(home, "root", AUTHORITY, None)
    intermediate = issue(home, "intermediate", AUTHORITY, root)
    issue(home, "localhost", SERVER, root)
    first = issue(home, "first", CLIENT, root)
    second = issue(home, "second", CLIENT, intermediate)
    # The server knows only the root, so this client gets in only if it sends its whole chain.
    with second.certificate.open("a") as chain:
        chain.write(intermediate.certificate.read_text())

    mutual, open_to_all = f"{HOST}:{mutual_port}", f"{HOST}:{open_port}"
    config = _Config(Path(__file__).with_name("nginx.conf").read_text())
    (home / "nginx.conf").write_text(config.substitute(mutual=mutual, open=open_to_all))
    return Server(
        home,
        argv=[str(program("nginx")), "-p", str(home), "-c", "nginx.conf", "-e", "stderr"],
        ports=[mutual_port, open_port],
        environment={
            "TLS_URL": f"https://{mutual}",
            "TLS_OPEN_URL": f"https://{open_to_all}",
            "TLS_CA": root.certificate,
            "TLS_LOG": home / "requests.log",
            "CLIENT_1_CERT": first.certificate,
            "CLIENT_1_KEY": first.key,
            "CLIENT_2_CERT": second.certificate,
            "CLIENT_2_KEY": second.key,
        },
    )
