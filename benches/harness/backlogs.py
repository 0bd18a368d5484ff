"""Measures brokers that hold many messages, timers, queues or connections."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .brokers import Broker, RunError
from .figures import (
    BYTES_EACH,
    CPU_IDLE,
    DISK_LEFT,
    DRAIN,
    EARLY,
    EXPIRY,
    LATENESS,
    MATCH,
    MEMORY_IDLE,
    MEMORY_LOADED,
    MIB,
    PROBE,
    RATE,
    RESTART,
    START,
    STORED,
)
from .trial import PATIENCE_SECONDS, LossError, Report, Trial, bench, warm_up

MILLION = 1_000_000
#: A match that has not come by then is taken never to come.
MATCH_SECONDS_MAX = 15
SCHEDULING_SECONDS_MAX = 60
DISK_RETURN_SECONDS = 40
#: Short, or most of the time, and of the probe, would be spent waiting for the broker to look.
EXPIRY_PERIOD_MS = 1000
EXPIRY_SECONDS_MAX = 60
DEEP_FILL_SECONDS_MAX = 120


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


def deep_backlog(trial: Trial, broker: Broker) -> None:
    broker.start()
    idle_bytes = settled_resident_bytes(broker)
    stored = fill(broker, trial.scaled(10 * MILLION), size=16, duration=DEEP_FILL_SECONDS_MAX)["messages"]
    trial.record(STORED, stored)
    trial.record(BYTES_EACH, (settled_resident_bytes(broker) - idle_bytes) / stored)
    broker.kill()
    started = broker.start()
    # The generator leaves once it has a message, and the rest stay where they are.
    report = bench(broker, "backlog-drain", messages=1, patience=PATIENCE_SECONDS, keep=True)
    trial.record(RESTART, report["first_delivery_unix_ms"] - started * 1000)


def probe(trial: Trial, broker: Broker, seconds: float = 0) -> None:
    report = bench(broker, "latency", warm_up=0, duration=max(seconds, trial.settings.duration))
    for name, figure in PROBE.items():
        trial.record(figure, report["latency_us"][name] / 1000)


def deep_selector(trial: Trial, broker: Broker) -> None:
    warm_up(trial, broker)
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
    """Expires the messages twice: first to time it, and then with no reader in the way of the probe."""
    broker.expiry_period_ms = EXPIRY_PERIOD_MS
    warm_up(trial, broker)
    messages = trial.scaled(MILLION)
    # All are stored with one time of expiry, so a sample must first show how long storing them will take.
    fill_seconds: float = 10 * fill(broker, trial.scaled(MILLION // 10))["seconds"]

    def fill_to_expire() -> float:
        expires = time.time() + 2 * fill_seconds + 3
        fill(broker, messages, expire_at=round(expires * 1000))
        wait_seconds = expires - trial.settings.duration / 10 - time.time()
        if wait_seconds < 0:
            raise RunError("the messages began to expire before all were stored")
        time.sleep(wait_seconds)
        return expires

    def read_back() -> Report:
        options = {
            "source": broker.expiry_queue,
            "messages": messages,
            "keep": True,
            "patience": PATIENCE_SECONDS,
        }
        return bench(broker, "backlog-drain", EXPIRY_SECONDS_MAX, **options)

    expires = fill_to_expire()
    try:
        report = read_back()
    except LossError:
        trial.record(EXPIRY, math.inf)
        return
    seconds = report["started_unix_ms"] / 1000 + report["seconds"] - expires
    trial.record(EXPIRY, seconds)
    fill_to_expire()
    probe(trial, broker, seconds + EXPIRY_PERIOD_MS / 1000 + trial.settings.duration / 10)
    read_back()


def scheduling(trial: Trial, broker: Broker) -> None:
    broker.start()
    idle_bytes = settled_resident_bytes(broker)
    report = bench(broker, "scheduling", messages=trial.scaled(MILLION), duration=SCHEDULING_SECONDS_MAX, keep=True)
    trial.record(RATE, report["messages_per_second"])
    trial.record(BYTES_EACH, (settled_resident_bytes(broker) - idle_bytes) / report["messages"])


def scheduled(trial: Trial, broker: Broker) -> None:
    warm_up(trial, broker)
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
        options = {
            trial.workload: trial.scaled(count),
            "duration": trial.settings.duration,
            "keep": True,
        }
        usage = bench(broker, trial.workload, patience=PATIENCE_SECONDS, **options)["broker"]
        trial.record(BYTES_EACH, (usage["resident_bytes"] - idle_bytes) / trial.scaled(count))
        trial.record(CPU_IDLE, usage["cores"] * 100)

    return measure
