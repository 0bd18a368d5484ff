"""What is measured, and the targets. The shapes of the loads are those of `ringmq bench --list`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .backlogs import backlog, deep_backlog, deep_selector, expiry, idle, scheduled, scheduling
from .brokers import Broker
from .console import deep_queue, many_queues, scraping
from .figures import (
    BYTES_EACH,
    CPU,
    CPU_IDLE,
    DISK_GROWTH,
    DRAIN,
    EARLY,
    EXPIRY,
    LATENCY,
    LATENESS,
    MATCH,
    MEMORY_GROWTH,
    MEMORY_IDLE,
    MEMORY_LOADED,
    PAGE,
    PROBE,
    RATE,
    RECLAIM_IDLE,
    RECLAIM_LOADED,
    RESTART,
    RIGHTS_COST,
    SCRAPE_CPU,
    SCRAPE_LOSS,
    START,
    WILDCARD_COST,
    Figure,
)
from .protocols import over
from .security import connection_per_send, rights, tls
from .speed import SHARD_COUNTS, jms, latency, scaling, throughput, wildcards
from .swap import IMPORT, import_backlog
from .trial import PATIENCE_SECONDS, Trial
from .upkeep import compaction, soak


@dataclass(frozen=True)
class Fresh:
    """The workload starts a broker of its own for each repeat, which takes about this many seconds at scale 1."""

    peer_seconds: float = 0
    ringmq_seconds: float = 0
    is_warmed: bool = True
    #: Otherwise it runs once, whatever `--repeats` says.
    is_repeated: bool = True
    has_scheduler: bool = False


@dataclass(frozen=True)
class Workload:
    measure: Callable[[Trial, Broker], None]
    #: How many times better than ActiveMQ's better setting ringmq is to be.
    ratios: Mapping[Figure, float] = field(default_factory=dict)
    #: What ringmq's own figure is not to exceed.
    limits: Mapping[Figure, float] = field(default_factory=dict)
    #: The figure in which ringmq is to be behind no peer.
    never_behind: Figure | None = None
    #: Without it, `measure` does all repeats on the warm broker that its group shares.
    fresh: Fresh | None = None
    #: How many series of timed runs it makes, for the estimate.
    timed_runs: int = 1
    is_ringmq_only: bool = False
    #: Artemis is run with OpenWire alone, and without logins.
    suits_artemis: bool = True


def wide(**options: object) -> Workload:
    return Workload(throughput(patience=PATIENCE_SECONDS, **options), never_behind=RATE)


def by_shards(shape: str, **options: object) -> Workload:
    once = Fresh(is_warmed=False, is_repeated=False)
    return Workload(scaling(shape, **options), fresh=once, timed_runs=len(SHARD_COUNTS), is_ringmq_only=True)


def in_protocol(name: str, shape: str) -> Workload:
    # ActiveMQ's WebSocket listener is in activemq-http, which the peer's jars do not include.
    has_peer = name != "websocket"
    ratios = {RATE: 3} if has_peer else {}
    once = Fresh(is_repeated=False)
    return Workload(over(name, shape), ratios, fresh=once, is_ringmq_only=not has_peer, suits_artemis=False)


GROUPS: dict[str, dict[str, Workload]] = {
    "core": {
        "transient": Workload(throughput(), {RATE: 6}),
        "transient-small": Workload(throughput(), {RATE: 8}),
        "fanout": Workload(throughput(), {RATE: 10}),
        "durable-pipelined": Workload(throughput(), {RATE: 50}),
        "durable-stored": Workload(throughput(), {RATE: 10}),
        "durable-48": Workload(throughput(), {RATE: 2}),
        "many-queues": Workload(throughput(), {RATE: 2.5}),
        "durable-1": Workload(throughput(), {RATE: 1.2}),
        "large": Workload(throughput(), {RATE: 2}),
        "latency": Workload(latency, {LATENCY["p99"]: 2}),
    },
    "jms": {
        "jms-transient": Workload(jms, {CPU: 3, RATE: 1.5}),
        "jms-durable": Workload(jms, {CPU: 2, RATE: 1.5}),
        "jms-tx": Workload(jms, {CPU: 3, RATE: 1.5}),
        "jms-latency": Workload(jms),
    },
    "routing": {
        "request-reply": Workload(throughput(), {RATE: 2}),
        "request-reply-temp": Workload(throughput(), {RATE: 2}),
        "virtual-topic": Workload(throughput(), {RATE: 2}),
        "durable-subscribers": Workload(throughput(), {RATE: 2}),
        "groups": Workload(throughput(), {RATE: 2}),
        "wildcards": Workload(wildcards, limits={WILDCARD_COST: 1.2}, timed_runs=2),
        "deep-selector": Workload(deep_selector, limits={MATCH: 5, PROBE["p99"]: 5}, fresh=Fresh(50, 15)),
    },
    "wide": {
        "body-16": wide(),
        "body-32k": wide(),
        "body-2m": wide(),
        # With a count, a run is timed to its last delivery. One message can take longer than the whole duration.
        "body-50m": wide(messages=1000),
        "transactions": wide(),
        "transactions-across": wide(),
        "xa": wide(),
        "xa-across": wide(),
        "ack-each": wide(),
        "ack-individual": wide(),
        "ack-transacted": wide(),
        "ack-pull": wide(),
        "failover": wide(),
        "selectors": wide(),
        "durable-topics": wide(),
        "one-connection": wide(),
        "connections-5000": wide(),
        # Last, because it leaves its queues, which the peers are slow to remove.
        "queues-10000": wide(keep=True),
    },
    "scaling": {
        "scaling-transient": by_shards("transient", destinations=32, producers=32, consumers=32),
        "scaling-durable": by_shards("durable-pipelined", destinations=32, producers=32, consumers=32),
        "scaling-one-connection": by_shards("one-connection"),
    },
    "time": {
        "scheduling": Workload(
            scheduling, {RATE: 10}, {BYTES_EACH: 64}, fresh=Fresh(65, 8, is_warmed=False, has_scheduler=True)
        ),
        "scheduled": Workload(scheduled, limits={EARLY: 0, LATENESS: 10}, fresh=Fresh(180, 115, has_scheduler=True)),
        "expiry": Workload(expiry, limits={PROBE["p99"]: 5}, never_behind=EXPIRY, fresh=Fresh(130, 30)),
    },
    "protocols": {
        f"{name}-{shape}": in_protocol(name, shape)
        for name in ("stomp", "mqtt", "amqp", "websocket")
        for shape in ("transient", "durable-pipelined")
    },
    "security": {
        "tls": Workload(tls, {RATE: 3}, fresh=Fresh(is_repeated=False)),
        "rights": Workload(
            rights, limits={RIGHTS_COST: 1.03}, fresh=Fresh(is_repeated=False), timed_runs=2, is_ringmq_only=True
        ),
        "connection-per-send": Workload(
            connection_per_send, never_behind=RATE, fresh=Fresh(is_repeated=False), timed_runs=2, suits_artemis=False
        ),
    },
    "footprint": {
        "backlog": Workload(
            backlog,
            {START: 10, MEMORY_IDLE: 5, MEMORY_LOADED: 10, RESTART: 4, DRAIN: 10},
            fresh=Fresh(60, 10, is_warmed=False),
        ),
        "idle-connections": Workload(idle(10_000), limits={BYTES_EACH: 16 * 1024}, fresh=Fresh(30, 6, is_warmed=False)),
        "idle-queues": Workload(
            idle(100_000), limits={BYTES_EACH: 2 * 1024, CPU_IDLE: 1}, fresh=Fresh(120, 6, is_warmed=False)
        ),
    },
    "store": {
        "deep-backlog": Workload(
            deep_backlog, limits={BYTES_EACH: 32, RESTART: 2000}, fresh=Fresh(135, 25, is_warmed=False)
        ),
        "import": Workload(
            import_backlog, limits={IMPORT: 15}, fresh=Fresh(0, 75, is_warmed=False), is_ringmq_only=True
        ),
        "compaction": Workload(
            compaction, limits={RECLAIM_LOADED: 30, RECLAIM_IDLE: 30, PROBE["p99"]: 5}, fresh=Fresh(130, 30)
        ),
    },
    "console": {
        name: Workload(measure, limits=limits, fresh=Fresh(0, seconds, is_warmed=False), is_ringmq_only=True)
        for name, measure, limits, seconds in (
            ("scraping", scraping, {SCRAPE_LOSS: 2.0, SCRAPE_CPU: 2.0}, 25),
            ("console-queues", many_queues, {PAGE: 200.0}, 3),
            ("console-messages", deep_queue, {PAGE: 200.0, PROBE["p99"]: 5.0}, 25),
        )
    },
    "soak": {
        "soak": Workload(
            soak, limits={MEMORY_GROWTH: 1.2, DISK_GROWTH: 1.2}, fresh=Fresh(is_repeated=False, has_scheduler=True)
        ),
    },
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
DEFAULT_GROUPS = [name for name in GROUPS if name != "soak"]
