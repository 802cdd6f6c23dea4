"""Preparing, launching and probing a Kafka broker or controller."""

import socket

from . import issuer, jars, java, kafka_config, kafka_wire, process
from .state import HOST, Cluster, Node

MAIN_CLASS = "kafka.Kafka"
_OFFSETS = "__consumer_offsets"


def prepare(cluster: Cluster, node: Node) -> None:
    java.write_properties(cluster.config(node), kafka_config.properties(cluster, node))
    if not cluster.options.kraft:
        return
    if "controller" not in node.roles:
        # This is all the formatting a plain broker needs, and it saves starting a JVM.
        identity = {"version": 1, "cluster.id": cluster.id, "node.id": node.id}
        java.write_properties(cluster.data(node) / "meta.properties", identity)
        return
    arguments = ["format", f"--cluster-id={cluster.id}", f"--config={cluster.config(node)}"]
    if cluster.options.secure:
        login = f"[name={kafka_config.USER},password={cluster.password}]"
        arguments += [f"--add-scram={name}={login}" for name in kafka_config.SCRAM_MECHANISMS]
    argv = tool(cluster.options.kafka_version, "kafka.tools.StorageTool", arguments)
    java.run(f"formatting {node.name}", argv)


def add_scram_user(cluster: Cluster) -> None:
    """For brokers that keep their users in ZooKeeper. With KRaft, `prepare` does this."""
    logins = (f"{name}=[password={cluster.password}]" for name in kafka_config.SCRAM_MECHANISMS)
    arguments = ["--zookeeper", kafka_config.zookeeper_connect(cluster), "--alter"]
    arguments += ["--entity-type", "users", "--entity-name", kafka_config.USER]
    arguments += ["--add-config", ",".join(logins)]
    argv = tool(cluster.options.kafka_version, "kafka.admin.ConfigCommand", arguments)
    java.run("adding the SCRAM user", argv)


def tool(version: str, main_class: str, arguments: list[str]) -> list[str]:
    return [*java.command(jars.kafka(version), 512, "warn"), main_class, *arguments]


def jvm(cluster: Cluster, node: Node) -> list[str]:
    broker_heap = 1024 if cluster.options.brokers == 1 else 512
    heap = broker_heap if "broker" in node.roles else 256
    options = cluster.options
    argv = java.command(jars.kafka(options.kafka_version), heap, "info", tuned=options.tuned)
    if "oauth" in node.ports:
        key_set = issuer.key_set(cluster).as_uri()
        argv.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set}")
    return argv


def pending(cluster: Cluster, node: Node) -> str | None:
    """What the node still lacks, or None once it serves. Raises OSError while unreachable."""
    if "broker" not in node.roles:
        socket.create_connection((HOST, node.ports["controller"]), timeout=2).close()
        return None
    brokers = cluster.having("broker")
    live = {b.id: b.ports["client"] for b in brokers if process.running(cluster, b)}
    for port in live.values():
        view = kafka_wire.metadata(port, _OFFSETS)
        if node.id not in view.brokers:
            return "not every broker knows of it"
    if node.id not in live:
        return "it is not running"
    if not view.partitions:
        kafka_wire.find_coordinator(live[node.id], "probe")
        return f"{_OFFSETS} does not exist"
    for partition in view.partitions:
        # A partition may have to wait for a broker that a test has stopped.
        if partition.leader not in live and not live.keys() >= set(partition.replicas):
            continue
        name = f"{_OFFSETS}-{partition.index}"
        if partition.leader not in live:
            return f"{name} has no leader"
        # Only once it has caught up is it safe to stop the next broker.
        if node.id in partition.replicas and node.id not in partition.in_sync:
            return f"its replica of {name} is behind"
        # Groups are placed by Java's string hash, which for one character is its code.
        group = chr(len(view.partitions) + partition.index)
        if not kafka_wire.coordinates(live[partition.leader], group):
            return f"the group coordinator has not loaded {name}"
    return None
