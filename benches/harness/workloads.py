"""What is measured, and the targets. The shapes of the loads are those of `ringmq bench --list`."""

import json
import math
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from . import tools
from .brokers import Broker, RunError
from .trial import Figure, LossError, Report, Trial, bench, check

MIB = 1024 * 1024
MILLION = 1_000_000
#: For filling or removing a backlog, at which a broker may be silent for long.
PATIENCE_SECONDS = 300
#: A match that has not come by then is taken never to come.
MATCH_SECONDS_MAX = 15
SCHEDULING_SECONDS_MAX = 60
DISK_RETURN_SECONDS = 40

RATE = Figure("msg/s", higher_is_better=True)
CPU = Figure("CPU, µs a message")
MEMORY = Figure("memory, MiB")
LATENCY = {name: Figure(f"{name}, µs") for name in ("p50", "p99", "p99.9", "p99.99")}
PROBE = {name: Figure(f"other queues' {name}, ms") for name in ("p99", "max")}
START = Figure("start, ms")
MEMORY_IDLE = Figure("memory when idle, MiB")
MEMORY_LOADED = Figure("memory with the backlog, MiB")
RESTART = Figure("restart to first message, ms")
DRAIN = Figure("drain, msg/s", higher_is_better=True)
MATCH = Figure("time to the match, s")
WILDCARD_COST = Figure("CPU beside 10,000 ÷ beside 10")
BYTES_EACH = Figure("memory each, B")
EARLY = Figure("messages early")
LATENESS = Figure("p99 lateness, ms")
DISK_LEFT = Figure("disk afterwards, MiB")
CPU_IDLE = Figure("idle CPU, % of a core")


@dataclass(frozen=True)
class Workload:
    measure: Callable[[Trial, Broker], None]
    #: How many times better than ActiveMQ's better setting ringmq is to be.
    ratios: Mapping[Figure, float] = field(default_factory=dict)
    #: What ringmq's own figure is not to exceed.
    limits: Mapping[Figure, float] = field(default_factory=dict)
    #: Whether each repeat needs a broker of its own. Otherwise `measure` does all repeats on one.
    restarts: bool = False
    has_scheduler: bool = False

    def run(self, trial: Trial) -> None:
        for _ in range(trial.settings.repeats if self.restarts else 1):
            with trial.fresh_broker(has_scheduler=self.has_scheduler) as broker:
                self.measure(trial, broker)


def start_warm(trial: Trial, broker: Broker, workload: str, **options: object) -> None:
    """Every broker gets the same warm-up, at full speed so that a JVM compiles all that it will."""
    broker.start()
    if trial.settings.warm_up:
        bench(broker, workload, warm_up=0, duration=trial.settings.warm_up, rate=0, **options)


def timed(trial: Trial, broker: Broker, workload: str, **options: object) -> Report:
    settings = trial.settings
    report = bench(broker, workload, warm_up=min(1, settings.warm_up), duration=settings.duration, **options)
    if not report["messages"]:
        raise RunError("no message got through")
    return report


def record_costs(trial: Trial, report: Report) -> None:
    trial.record(CPU, report["broker"]["cpu_us_per_message"])
    trial.record(MEMORY, report["broker"]["resident_bytes"] / MIB)


def throughput(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, trial.workload)
    for _ in range(trial.settings.repeats):
        report = timed(trial, broker, trial.workload)
        trial.record(RATE, report["messages_per_second"])
        record_costs(trial, report)


def latency(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, "latency")
    runs = []
    for repeat in range(trial.settings.repeats):
        hgrm = broker.folder / f"{repeat}.hgrm"
        report = timed(trial, broker, "latency", hgrm=hgrm)
        for name, figure in LATENCY.items():
            trial.record(figure, report["latency_us"][name])
        record_costs(trial, report)
        runs.append((report["latency_us"]["p99"], hgrm.read_text()))
    _, median = sorted(runs)[len(runs) // 2]
    (trial.settings.output / f"{broker.name}.hgrm").write_text(median)


def jms(trial: Trial, broker: Broker) -> None:
    broker.start()
    settings = trial.settings
    arguments = [trial.workload, broker.url, broker.pid, settings.warm_up, settings.duration, settings.repeats]
    command = [*tools.java("activemq"), "JmsLoad", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    check(finished)
    for report in map(json.loads, finished.stdout.splitlines()):
        trial.record(RATE, report["messages_per_second"])
        trial.record(CPU, report["cpu_us_per_message"])
    trial.record(MEMORY, broker.resident_bytes() / MIB)


def fill(broker: Broker, messages: int, **options: object) -> Report:
    return bench(broker, "backlog-fill", messages=messages, patience=PATIENCE_SECONDS, **options)


def settled_resident_bytes(broker: Broker) -> int:
    time.sleep(1)
    return broker.resident_bytes()


def backlog(trial: Trial, broker: Broker) -> None:
    started = broker.start()
    trial.record(START, (time.time() - started) * 1000)
    trial.record(MEMORY_IDLE, settled_resident_bytes(broker) / MIB)
    fill(broker, trial.scaled(MILLION))
    trial.record(MEMORY_LOADED, settled_resident_bytes(broker) / MIB)
    broker.kill()
    started = broker.start()
    report = bench(broker, "backlog-drain", messages=trial.scaled(MILLION), patience=PATIENCE_SECONDS)
    trial.record(RESTART, report["first_delivery_unix_ms"] - started * 1000)
    trial.record(DRAIN, report["messages_per_second"])


def probe(trial: Trial, broker: Broker) -> None:
    report = bench(broker, "latency", warm_up=0, duration=trial.settings.duration)
    for name, figure in PROBE.items():
        trial.record(figure, report["latency_us"][name] / 1000)


def deep_selector(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, "latency")
    fill(broker, trial.scaled(MILLION), property="kind=common")
    fill(broker, 1, property="kind=rare", keep=True)
    with ThreadPoolExecutor() as pool:
        probing = pool.submit(probe, trial, broker)
        time.sleep(trial.settings.duration / 10)
        try:
            selector = "kind = 'rare'"
            report = bench(
                broker, "backlog-drain", messages=1, selector=selector, patience=MATCH_SECONDS_MAX, keep=True
            )
            trial.record(MATCH, report["seconds"])
        except LossError:
            trial.record(MATCH, math.inf)
        probing.result()


def expiry(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, "latency")
    # All are stored with one time of expiry, so a sample must first show how long storing them will take.
    sample = fill(broker, trial.scaled(MILLION // 10))
    expires = time.time() + 20 * sample["seconds"] + 5
    fill(broker, trial.scaled(MILLION), expire_at=round(expires * 1000))
    wait_seconds = expires - trial.settings.duration / 10 - time.time()
    if wait_seconds < 0:
        raise RunError("the messages began to expire before all were stored")
    time.sleep(wait_seconds)
    probe(trial, broker)


def wildcards(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, "wildcards", idle_wildcards=10)
    for _ in range(trial.settings.repeats):
        few = timed(trial, broker, "wildcards", idle_wildcards=10)
        many = timed(trial, broker, "wildcards", idle_wildcards=trial.scaled(10_000), patience=PATIENCE_SECONDS)
        trial.record(RATE, many["messages_per_second"])
        trial.record(WILDCARD_COST, many["broker"]["cpu_us_per_message"] / few["broker"]["cpu_us_per_message"])


def scheduling(trial: Trial, broker: Broker) -> None:
    broker.start()
    idle_bytes = settled_resident_bytes(broker)
    report = bench(broker, "scheduling", messages=trial.scaled(MILLION), duration=SCHEDULING_SECONDS_MAX, keep=True)
    trial.record(RATE, report["messages_per_second"])
    trial.record(BYTES_EACH, (settled_resident_bytes(broker) - idle_bytes) / report["messages"])


def scheduled(trial: Trial, broker: Broker) -> None:
    start_warm(trial, broker, "durable-pipelined")
    scale = trial.settings.scale
    times = {"delay": 10 * scale, "delay_spread": 60 * scale, "duration": SCHEDULING_SECONDS_MAX}
    report = bench(broker, "scheduled", messages=trial.scaled(MILLION), patience=PATIENCE_SECONDS, **times)
    trial.record(EARLY, report["early"])
    trial.record(LATENESS, report["latency_us"]["p99"] / 1000)
    time.sleep(DISK_RETURN_SECONDS * min(1, scale))
    trial.record(DISK_LEFT, broker.disk_bytes() / MIB)


def idle(count: int) -> Callable[[Trial, Broker], None]:
    def measure(trial: Trial, broker: Broker) -> None:
        broker.start()
        idle_bytes = settled_resident_bytes(broker)
        options = {trial.workload: trial.scaled(count), "duration": trial.settings.duration, "keep": True}
        usage = bench(broker, trial.workload, patience=PATIENCE_SECONDS, **options)["broker"]
        trial.record(BYTES_EACH, (usage["resident_bytes"] - idle_bytes) / trial.scaled(count))
        trial.record(CPU_IDLE, usage["cores"] * 100)

    return measure


GROUPS: dict[str, dict[str, Workload]] = {
    "core": {
        "transient": Workload(throughput, {RATE: 6}),
        "transient-small": Workload(throughput, {RATE: 8}),
        "fanout": Workload(throughput, {RATE: 10}),
        "durable-pipelined": Workload(throughput, {RATE: 50}),
        "durable-stored": Workload(throughput, {RATE: 10}),
        "durable-48": Workload(throughput, {RATE: 2}),
        "many-queues": Workload(throughput, {RATE: 2.5}),
        "durable-1": Workload(throughput, {RATE: 1.2}),
        "large": Workload(throughput, {RATE: 2}),
        "latency": Workload(latency, {LATENCY["p99"]: 2}),
    },
    "jms": {
        "jms-transient": Workload(jms, {CPU: 3, RATE: 1.5}),
        "jms-durable": Workload(jms, {CPU: 2, RATE: 1.5}),
        "jms-tx": Workload(jms, {CPU: 3, RATE: 1.5}),
    },
    "routing": {
        "request-reply": Workload(throughput, {RATE: 2}),
        "request-reply-temp": Workload(throughput, {RATE: 2}),
        "virtual-topic": Workload(throughput, {RATE: 2}),
        "durable-subscribers": Workload(throughput, {RATE: 2}),
        "groups": Workload(throughput, {RATE: 2}),
        "wildcards": Workload(wildcards, limits={WILDCARD_COST: 1.2}),
        "deep-selector": Workload(deep_selector, limits={MATCH: 5, PROBE["p99"]: 5}, restarts=True),
    },
    "time": {
        "scheduling": Workload(scheduling, {RATE: 10}, {BYTES_EACH: 64}, restarts=True, has_scheduler=True),
        "scheduled": Workload(scheduled, limits={EARLY: 0, LATENESS: 10}, restarts=True, has_scheduler=True),
        "expiry": Workload(expiry, limits={PROBE["p99"]: 5}, restarts=True),
    },
    "footprint": {
        "backlog": Workload(
            backlog, {START: 10, MEMORY_IDLE: 5, MEMORY_LOADED: 10, RESTART: 4, DRAIN: 10}, restarts=True
        ),
        "idle-connections": Workload(idle(10_000), limits={BYTES_EACH: 16 * 1024}, restarts=True),
        "idle-queues": Workload(idle(100_000), limits={BYTES_EACH: 2 * 1024, CPU_IDLE: 1}, restarts=True),
    },
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
