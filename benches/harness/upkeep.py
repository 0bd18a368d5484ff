"""Measures whether disk and memory stay in proportion to what a broker still holds."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor, wait
from statistics import median

from .backlogs import MILLION, probe
from .brokers import Broker
from .figures import DISK_AFTER_BURST, DISK_GROWTH, MEMORY_GROWTH, MIB, RECLAIM_IDLE, RECLAIM_LOADED, Figure
from .trial import PATIENCE_SECONDS, Trial, bench, warm_up

STRAND_EVERY = 2000
#: A body of 1 KiB, with its headers.
MESSAGE_BYTES = 1300
#: The segment that each of ringmq's shards writes, and its four spares. Every broker is allowed the same.
SLACK_BYTES_A_SHARD = 5 * 32 * MIB
BURST_SECONDS_MAX = 30
#: Disk that is not back by then is taken never to come back.
RECLAIM_SECONDS_MAX = 40
#: Fills a segment every second or two.
STEADY_RATE = 20_000

SOAK_SAMPLES = 200
SOAK_LOADS: dict[str, dict[str, object]] = {
    "transient": {"rate": 1000},
    "fanout": {"rate": 100},
    "durable-48": {"rate": 1000},
    "large": {"rate": 10},
    "xa-across": {"rate": 200, "ack": "transacted"},
    "durable-topics": {"rate": 200},
    "request-reply-temp": {"rate": 100},
    "durable-1": {"rate": 100, "delay": 2},
}


def compaction(trial: Trial, broker: Broker) -> None:
    warm_up(trial, broker)
    shards = trial.settings.shards or len(os.sched_getaffinity(0))
    sent = 0

    def load(**options: object) -> None:
        nonlocal sent
        options |= {"strand_every": STRAND_EVERY, "keep": True, "patience": PATIENCE_SECONDS}
        sent += bench(broker, "compaction", **options)["sent"]

    def burst() -> None:
        load(messages=trial.scaled(MILLION), duration=BURST_SECONDS_MAX)
        trial.record(DISK_AFTER_BURST, broker.disk_bytes() / MIB)

    def seconds_until_reclaimed() -> float:
        start = time.monotonic()
        while (seconds := time.monotonic() - start) < RECLAIM_SECONDS_MAX:
            if broker.disk_bytes() <= 2 * sent / STRAND_EVERY * MESSAGE_BYTES + shards * SLACK_BYTES_A_SHARD:
                return round(seconds, 1)
            time.sleep(0.5)
        return math.inf

    burst()
    with ThreadPoolExecutor() as pool:
        reclaiming = pool.submit(seconds_until_reclaimed)
        while True:
            probing = pool.submit(probe, trial, broker)
            load(rate=STEADY_RATE, warm_up=0, duration=trial.settings.duration)
            probing.result()
            if reclaiming.done():
                break
    trial.record(RECLAIM_LOADED, reclaiming.result())
    burst()
    trial.record(RECLAIM_IDLE, seconds_until_reclaimed())


def soak(trial: Trial, broker: Broker) -> None:
    warm_up(trial, broker)
    seconds = trial.settings.soak_minutes * 60
    samples: list[tuple[float, float]] = []
    with ThreadPoolExecutor(len(SOAK_LOADS)) as pool:
        loads = [
            pool.submit(bench, broker, name, warm_up=0, duration=seconds, **options)
            for name, options in SOAK_LOADS.items()
        ]
        while len(samples) < SOAK_SAMPLES and not wait(loads, seconds / SOAK_SAMPLES, "FIRST_COMPLETED").done:
            samples.append((broker.resident_bytes() / MIB, broker.disk_bytes() / MIB))
        for load in loads:
            load.result()

    rows = "".join(f"{memory:.1f},{disk:.1f}\n" for memory, disk in samples)
    (trial.settings.output / f"soak.{broker.name}.csv").write_text(f"memory_mib,disk_mib\n{rows}")
    quarter = math.ceil(len(samples) / 4)
    for column, (name, growth) in enumerate([("memory", MEMORY_GROWTH), ("disk", DISK_GROWTH)]):
        first, last = (median(sample[column] for sample in part) for part in (samples[:quarter], samples[-quarter:]))
        trial.record(Figure(f"{name}, first quarter, MiB"), first)
        trial.record(Figure(f"{name}, last quarter, MiB"), last)
        trial.record(growth, last / first)
