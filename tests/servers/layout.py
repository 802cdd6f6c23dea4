"""Which servers make up a cluster, and which ports each one needs."""

from . import ports, unprivileged
from .state import Cluster, Node, Role

# Out of the way of the brokers, so that kafka-N always has id N.
_CONTROLLER_ID = 1000


def populate(cluster: Cluster) -> None:
    if cluster.options.oauth:
        _add(cluster, "issuer", 1, ["issuer"], ["client"])
    zookeepers = cluster.options.zookeepers_needed
    needs = ["client", "quorum", "election"] if zookeepers > 1 else ["client"]
    for number in range(1, zookeepers + 1):
        _add(cluster, f"zookeeper-{number}", number, ["zookeeper"], needs)
    if cluster.options.kraft and cluster.options.brokers > 1:
        # Its own process, so that any broker may be stopped.
        _add(cluster, "controller", _CONTROLLER_ID, ["controller"], ["controller"])
    for _ in range(cluster.options.brokers):
        add_broker(cluster)
    if cluster.options.postgres:
        _add_unprivileged(cluster, "postgres")
        _add_unprivileged(cluster, "pgbouncer")


def add_broker(cluster: Cluster) -> Node:
    number = len(cluster.having("broker")) + 1
    roles: list[Role] = ["broker"]
    needs = ["client"]
    if cluster.options.kraft and not cluster.having("controller"):
        roles.append("controller")
        needs.append("controller")
    if cluster.options.secure:
        needs.append("secure")
    if cluster.options.oauth:
        needs.append("oauth")
    for relay in range(cluster.options.relays):
        needs += [f"relay_{relay}", f"behind_relay_{relay}"]
    return _add(cluster, f"kafka-{number}", number, roles, needs)


def _add_unprivileged(cluster: Cluster, role: Role) -> None:
    node = _add(cluster, role, 1, [role], ["client"])
    # In memory, a benchmark's commits would cost nothing.
    node.home = unprivileged.make_home(role, on_disk=cluster.options.tuned)
    cluster.save()


def _add(cluster: Cluster, name: str, number: int, roles: list[Role], needs: list[str]) -> Node:
    node = Node(name, number, roles, ports.claim(cluster.dir, needs))
    cluster.nodes.append(node)
    return node
