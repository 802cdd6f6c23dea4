"""What each command does. The caller holds the lock on the cluster's directory."""

import base64
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import (
    issuer,
    jars,
    java,
    kafka,
    kafka_config,
    launch,
    layout,
    pgbouncer,
    ports,
    postgres,
    postgres_tls,
    power_cut,
    process,
    state,
    tls,
)
from .report import ClusterError, progress
from .state import Cluster, Node, Options


def up(directory: Path, options: Options) -> Cluster:
    old = state.load(directory)
    if old is not None and _is_up(old):
        if old.options != options:
            raise ClusterError(
                f"the cluster in {directory} runs with {old.options}, not {options}; "
                f"run `tests/cluster down --dir {directory}` first, or choose another --dir"
            )
        launch.start(old, old.nodes)  # a failed test may have left some stopped
        return old
    if old is not None:
        _remove(old)
    elif directory.exists() and any(directory.iterdir()):
        raise ClusterError(f"{directory} is neither empty nor a cluster; choose another --dir")
    return _create(directory, options)


def down(directory: Path) -> None:
    if (cluster := state.load(directory)) is not None:
        _remove(cluster)
    elif directory.exists():
        progress(f"{directory} holds no cluster, so it is left alone")


def existing(directory: Path) -> Cluster:
    """The cluster in `directory`, even if all its servers are stopped."""
    cluster = state.load(directory)
    if cluster is None or not cluster.complete:
        raise ClusterError(f"there is no cluster in {directory}; run `tests/cluster up`")
    return cluster


def running(directory: Path) -> Cluster:
    cluster = existing(directory)
    if not _is_up(cluster):
        raise ClusterError(f"the cluster in {directory} is not running; run `tests/cluster up`")
    return cluster


def start(cluster: Cluster, node: Node) -> None:
    if node.roles == ["broker"]:
        _require_metadata(cluster)
    launch.start(cluster, [node])


def cut_log(cluster: Cluster, node: Node, topic: str, partition: int, offset: int) -> None:
    if "broker" not in node.roles:
        raise ClusterError(f"{node.name} is not a broker")
    if process.running(cluster, node):
        raise ClusterError(f"{node.name} is running; run `tests/cluster stop {node.name}` first")
    end = power_cut.cut_log(cluster.data(node), topic, partition, offset)
    progress(f"{topic}-{partition} on {node.name} now ends before offset {end}")


def add_broker(cluster: Cluster) -> None:
    if not cluster.options.brokers:
        raise ClusterError("this cluster has no Kafka to add a broker to")
    _require_metadata(cluster)
    node = layout.add_broker(cluster)
    try:
        launch.prepare(cluster, node)
        launch.start(cluster, [node])
    except BaseException:
        cluster.nodes.remove(node)
        cluster.save()
        shutil.rmtree(cluster.home(node), ignore_errors=True)
        raise


def archive_classes(kafka_version: str) -> None:
    """Run a broker once, so that its JVM writes the archive as it exits."""
    archive = java.class_archive(jars.kafka(kafka_version))
    if archive.exists():
        return
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        written = Path(scratch) / archive.name
        options = Options(kafka_version, zookeepers=0)
        cluster = _create(
            Path(scratch) / "cluster", options, [f"-XX:ArchiveClassesAtExit={written}"]
        )
        process.stop(cluster, cluster.nodes[0], kill=False)
        _remove(cluster)
        written.rename(archive)


def environment(cluster: Cluster) -> dict[str, str]:
    lines = _kafka_environment(cluster) if cluster.options.brokers else {}
    if zookeepers := cluster.having("zookeeper"):
        lines["ZOOKEEPER"] = ",".join(zookeeper.address() for zookeeper in zookeepers)
    if cluster.options.postgres:
        lines |= _postgres_environment(cluster)
    lines["CLUSTER_DIR"] = str(cluster.dir)
    return lines


def _postgres_environment(cluster: Cluster) -> dict[str, str]:
    node = cluster.node("postgres")
    certificate = postgres_tls.client_certificate(cluster)
    return {
        "POSTGRES": node.address(),
        "POSTGRES_SOCKET": str(cluster.home(node)),
        "POSTGRES_CA": str(postgres_tls.authority(cluster)),
        "POSTGRES_CERT": str(certificate),
        "POSTGRES_KEY": str(postgres_tls.key(certificate)),
        "POSTGRES_LOG": str(cluster.log(node)),
        "PGBOUNCER": cluster.node("pgbouncer").address(),
    }


def _kafka_environment(cluster: Cluster) -> dict[str, str]:
    brokers = cluster.having("broker")
    lines = {"KAFKA": ",".join(broker.address() for broker in brokers)}
    lines["KAFKA_VERSION"] = cluster.options.kafka_version
    lines["KAFKA_LOG"] = ",".join(str(cluster.log(broker)) for broker in brokers)
    if cluster.options.secure:
        lines["KAFKA_SECURE"] = ",".join(broker.address("secure") for broker in brokers)
        lines["KAFKA_CA"] = str(tls.authority(cluster))
        lines["KAFKA_USER"] = kafka_config.USER
        lines["KAFKA_PASSWORD"] = cluster.password
    if cluster.options.oauth:
        lines["KAFKA_OAUTH"] = ",".join(broker.address("oauth") for broker in brokers)
        lines["ISSUER_URL"] = issuer.name(cluster) + issuer.TOKEN_PATH
        lines["ISSUER_CLIENT_ID"] = issuer.CLIENT_ID
        lines["ISSUER_SECRET"] = issuer.secret(cluster)
        lines["ISSUER_LOG"] = str(issuer.token_log(cluster))
    for n in range(cluster.options.relays):
        pairs = (f"{b.address(f'relay_{n}')}>{b.address(f'behind_relay_{n}')}" for b in brokers)
        lines[f"KAFKA_RELAY_{n}"] = ",".join(pairs)
    return lines


def _create(directory: Path, options: Options, jvm_flags: Sequence[str] = ()) -> Cluster:
    # First whatever may be missing, so that failing here leaves no directory behind.
    if options.brokers or options.zookeepers_needed:
        java.executable()
    if options.brokers:
        jars.kafka(options.kafka_version)
    if options.zookeepers_needed:
        jars.zookeeper()
    if options.postgres:
        postgres.programs()
        pgbouncer.program()

    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    cluster_id = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
    cluster = Cluster(directory, options, cluster_id, password=secrets.token_hex(16))
    cluster.save()
    layout.populate(cluster)
    if options.secure:
        tls.generate(cluster)
    for node in cluster.nodes:
        launch.prepare(cluster, node)
    launch.start(cluster, cluster.nodes, jvm_flags)
    if options.secure and not options.kraft:
        kafka.add_scram_user(cluster)
    cluster.complete = True
    cluster.save()
    return cluster


def _remove(cluster: Cluster) -> None:
    for node in cluster.nodes:
        process.stop(cluster, node, kill=True)  # the data is about to go anyway
        if node.home is not None:
            shutil.rmtree(node.home, ignore_errors=True)
    ports.release(cluster.dir)
    shutil.rmtree(cluster.dir)


def _is_up(cluster: Cluster) -> bool:
    return cluster.complete and any(process.running(cluster, node) for node in cluster.nodes)


def _require_metadata(cluster: Cluster) -> None:
    if not cluster.options.kraft:
        zookeepers = cluster.having("zookeeper")
        if sum(process.running(cluster, node) for node in zookeepers) * 2 <= len(zookeepers):
            raise ClusterError("a broker of this release needs ZooKeeper; start it first")
        return
    controller = cluster.having("controller")[0]
    if not process.running(cluster, controller):
        raise ClusterError(f"a broker needs the controller; start {controller.name} first")
