"""The record of a cluster that one command leaves in its directory for the next."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from .report import ClusterError

HOST = "127.0.0.1"
# Also marks a directory as ours to delete.
STATE_FILE = "penstock-cluster.json"
TOKEN_SECONDS = 300

Role = Literal["broker", "controller", "issuer", "pgbouncer", "postgres", "zookeeper"]


@dataclass
class Options:
    kafka_version: str
    brokers: int = 1
    zookeepers: int = 1
    secure: bool = False
    authorizer: bool = False
    oauth: bool = False
    token_seconds: int = TOKEN_SECONDS
    postgres: bool = False
    relays: int = 0
    tuned: bool = False
    overrides: dict[str, str] = field(default_factory=dict)

    @property
    def kraft(self) -> bool:
        """Whether Kafka runs without ZooKeeper. Before 3.5 that mode lacked SCRAM."""
        major, minor = self.kafka_version.split(".")[:2]
        return (int(major), int(minor)) >= (3, 5)

    @property
    def zookeepers_needed(self) -> int:
        return self.zookeepers if self.kraft or not self.brokers else max(self.zookeepers, 1)

    def __str__(self) -> str:
        words = [f"--brokers {self.brokers}", f"--zookeepers {self.zookeepers}"]
        words += ["--secure"] * self.secure + ["--authorizer"] * self.authorizer
        words += [f"--oauth --token-seconds {self.token_seconds}"] * self.oauth
        words += ["--postgres"] * self.postgres
        words += [f"--relays {self.relays}"] + ["--tuned"] * self.tuned
        words += [f"--set {key}={value}" for key, value in self.overrides.items()]
        return f"{' '.join(words)} (Kafka {self.kafka_version})"


@dataclass
class Node:
    """One server process."""

    name: str
    id: int
    roles: list[Role]
    ports: dict[str, int]
    pid: int | None = None
    # Set if its home is outside the cluster's directory.
    home: str | None = None

    def address(self, port: str = "client") -> str:
        return f"{HOST}:{self.ports[port]}"


@dataclass
class Cluster:
    dir: Path
    options: Options
    id: str
    password: str
    nodes: list[Node] = field(default_factory=list)
    # False until `up` has finished, so that an interrupted one is never reused.
    complete: bool = False

    def having(self, role: Role) -> list[Node]:
        return [node for node in self.nodes if role in node.roles]

    def node(self, name: str) -> Node:
        for node in self.nodes:
            if node.name == name:
                return node
        names = ", ".join(node.name for node in self.nodes)
        raise ClusterError(f"no server is named {name}; this cluster has {names}")

    def home(self, node: Node) -> Path:
        return Path(node.home) if node.home else self.dir / node.name

    def config(self, node: Node) -> Path:
        """What a server is started with. PostgreSQL takes the folder that holds its settings."""
        if "postgres" in node.roles:
            return self.data(node)
        return self.home(node) / "server.properties"

    def data(self, node: Node) -> Path:
        return self.home(node) / "data"

    def log(self, node: Node) -> Path:
        return self.dir / f"{node.name}.log"

    def save(self) -> None:
        record = asdict(self)
        del record["dir"]
        draft = self.dir / f"{STATE_FILE}.new"
        draft.write_text(json.dumps(record, indent=2) + "\n")
        draft.replace(self.dir / STATE_FILE)


def load(directory: Path) -> Cluster | None:
    path = directory / STATE_FILE
    try:
        record = json.loads(path.read_text())
        record["options"] = Options(**record["options"])
        record["nodes"] = [Node(**node) for node in record["nodes"]]
        return Cluster(dir=directory, **record)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise ClusterError(
            f"{path} is damaged ({error}); stop its servers and remove {directory} by hand"
        ) from error
