"""The properties of brokers and controllers."""

from . import issuer, tls
from .state import Cluster, Node

USER = "penstock"
SCRAM_MECHANISMS = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
# Where brokers that need ZooKeeper keep their nodes, apart from those of tests.
CHROOT = "/kafka"

_MB = 1024 * 1024
# Sizes and limits keep Kafka's defaults, so that tests meet what a user's cluster would do.
_TUNING = {
    "offsets.topic.num.partitions": 4,
    "transaction.state.log.num.partitions": 1,
    # Tests wait on every one of these timers.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.session.timeout.ms": 6000,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.assignment.interval.ms": 0,
    "group.coordinator.append.linger.ms": 0,
    "controller.quorum.append.linger.ms": 0,
    "broker.heartbeat.interval.ms": 500,
    "replica.fetch.backoff.ms": 100,
    "log.retention.check.interval.ms": 500,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.backoff.ms": 200,
    "log.segment.delete.delay.ms": 1000,
    # Each partition maps two index files of this size, and tests create thousands.
    "log.index.size.max.bytes": _MB,
    # The default takes a quarter of a small heap.
    "log.cleaner.dedupe.buffer.size": 16 * _MB,
}


def properties(cluster: Cluster, node: Node) -> dict[str, object]:
    shared = {**_TUNING, **_replication(cluster.options.brokers)}
    if cluster.options.authorizer:
        shared |= _authorization(cluster)
    own = _identity(cluster, node)
    if "broker" in node.roles:
        return {**shared, **own, **cluster.options.overrides}
    # The controller enforces some broker properties, such as topic defaults, so it gets the
    # overrides too, but never in place of its own listeners or storage.
    return {**shared, **cluster.options.overrides, **own}


def zookeeper_connect(cluster: Cluster) -> str:
    return ",".join(node.address() for node in cluster.having("zookeeper")) + CHROOT


def _replication(brokers: int) -> dict[str, object]:
    replicas = min(brokers, 3)
    return {
        "default.replication.factor": replicas,
        "offsets.topic.replication.factor": replicas,
        "transaction.state.log.replication.factor": replicas,
        "transaction.state.log.min.isr": max(replicas - 1, 1),
        # A lone broker has nobody to fail over to, so fencing it under load only does harm.
        "broker.session.timeout.ms": 3000 if brokers > 1 else 9000,
    }


def _authorization(cluster: Cluster) -> dict[str, object]:
    return {
        "authorizer.class.name": (
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
            if cluster.options.kraft
            else "kafka.security.authorizer.AclAuthorizer"
        ),
        # Whoever uses a plaintext listener: the servers themselves, and tests that administer.
        "super.users": "User:ANONYMOUS",
    }


def _identity(cluster: Cluster, node: Node) -> dict[str, object]:
    names = {"client": "PLAINTEXT", "secure": "SECURE", "oauth": "OAUTH"}
    bound = {name: node.address(port) for port, name in names.items() if port in node.ports}
    advertised = dict(bound)
    protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "SECURE": "SASL_SSL"}
    if "oauth" in node.ports:
        protocols["OAUTH"] = "SASL_PLAINTEXT"
    for relay in range(cluster.options.relays if "broker" in node.roles else 0):
        bound[f"RELAY{relay}"] = node.address(f"behind_relay_{relay}")
        advertised[f"RELAY{relay}"] = node.address(f"relay_{relay}")
        protocols[f"RELAY{relay}"] = "PLAINTEXT"
    if "controller" in node.roles:
        # Not advertised, which releases before 3.9 refuse: the list of voters names it.
        bound["CONTROLLER"] = node.address("controller")
    return {
        **(_kraft(cluster, node) if cluster.options.kraft else _zookeeper(cluster, node)),
        "log.dirs": cluster.data(node),
        "inter.broker.listener.name": "PLAINTEXT",
        "listeners": _listeners(bound),
        **({"advertised.listeners": _listeners(advertised)} if advertised else {}),
        "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, p in protocols.items()),
        **(_security(cluster) if "secure" in node.ports else {}),
        **(_oauth(cluster) if "oauth" in node.ports else {}),
    }


def _kraft(cluster: Cluster, node: Node) -> dict[str, object]:
    controller = cluster.having("controller")[0]
    return {
        "node.id": node.id,
        "process.roles": ",".join(node.roles),
        "controller.quorum.voters": f"{controller.id}@{controller.address('controller')}",
        "controller.listener.names": "CONTROLLER",
    }


def _zookeeper(cluster: Cluster, node: Node) -> dict[str, object]:
    return {
        "broker.id": node.id,
        "zookeeper.connect": zookeeper_connect(cluster),
        # A broker starts alongside ZooKeeper, so it may have to wait for it.
        "zookeeper.connection.timeout.ms": 60_000,
    }


def _listeners(addresses: dict[str, str]) -> str:
    return ",".join(f"{name}://{address}" for name, address in addresses.items())


def _security(cluster: Cluster) -> dict[str, object]:
    package = "org.apache.kafka.common.security"
    plain = f'{package}.plain.PlainLoginModule required user_{USER}="{cluster.password}";'
    scram = f"{package}.scram.ScramLoginModule required;"
    logins = {"PLAIN": plain} | dict.fromkeys(SCRAM_MECHANISMS, scram)
    return {
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.location": tls.keystore(cluster),
        "ssl.keystore.password": cluster.password,
        "sasl.enabled.mechanisms": ",".join(logins),
        **{f"listener.name.secure.{m.lower()}.sasl.jaas.config": v for m, v in logins.items()},
    }


def _oauth(cluster: Cluster) -> dict[str, object]:
    package = "org.apache.kafka.common.security.oauthbearer"
    validator = f"{package}.OAuthBearerValidatorCallbackHandler"
    listener = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "oauthbearer.sasl.jaas.config": f"{package}.OAuthBearerLoginModule required;",
        "oauthbearer.sasl.server.callback.handler.class": validator,
        # Without a limit, a session outlives its token. With one, it ends at the earlier of them.
        "oauthbearer.connections.max.reauth.ms": 2000 * (cluster.options.token_seconds + 1),
    }
    return {
        **{f"listener.name.oauth.{key}": value for key, value in listener.items()},
        "sasl.oauthbearer.jwks.endpoint.url": issuer.key_set(cluster).as_uri(),
        "sasl.oauthbearer.expected.audience": issuer.AUDIENCE,
        "sasl.oauthbearer.expected.issuer": issuer.name(cluster),
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
