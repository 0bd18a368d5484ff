"""Measures rates, latency and CPU time under a steady load."""

import json
import re
import subprocess
from collections.abc import Callable

from . import tools
from .brokers import PASSWORD, USER, Broker, RunError
from .figures import CPU, LATENCY, MEMORY, MIB, RATE, WILDCARD_COST, Figure
from .trial import PATIENCE_SECONDS, Report, Trial, bench, check

SHARD_COUNTS = (1, 2, 8, 32)


def timed(trial: Trial, broker: Broker, workload: str, repeat: int, **options: object) -> Report:
    settings = trial.settings
    if "messages" not in options:
        options["warm_up"] = settings.settling if repeat else settings.re_warm
    report = bench(broker, workload, duration=settings.duration, **options)
    if not report["messages"]:
        raise RunError("no message got through")
    return report


def record_costs(trial: Trial, report: Report) -> None:
    trial.record(CPU, report["broker"]["cpu_us_per_message"])
    trial.record(MEMORY, report["broker"]["resident_bytes"] / MIB)


def record_latency(trial: Trial, report: Report) -> None:
    for name, figure in LATENCY.items():
        trial.record(figure, report["latency_us"][name])


def throughput(**options: object) -> Callable[[Trial, Broker], None]:
    def measure(trial: Trial, broker: Broker) -> None:
        for repeat in range(trial.settings.repeats):
            report = timed(trial, broker, trial.workload, repeat, **options)
            trial.record(RATE, report["messages_per_second"])
            record_costs(trial, report)

    return measure


def latency(trial: Trial, broker: Broker) -> None:
    if trial.settings.re_warm:
        # At full speed, so that a JVM compiles all that it will.
        bench(broker, "latency", warm_up=0, duration=trial.settings.re_warm, rate=0)
    runs = []
    for repeat in range(1, trial.settings.repeats + 1):
        hgrm = broker.folder / f"{repeat}.hgrm"
        report = timed(trial, broker, "latency", repeat, hgrm=hgrm)
        record_latency(trial, report)
        record_costs(trial, report)
        runs.append((report["latency_us"]["p99"], hgrm.read_text()))
    _, median = sorted(runs)[len(runs) // 2]
    (trial.settings.output / f"{broker.name}.hgrm").write_text(median)


def run_java_client(trial: Trial, broker: Broker) -> list[Report]:
    """Returns a report for each repeat."""
    settings = trial.settings
    url = broker.url + (f"?jms.userName={USER}&jms.password={PASSWORD}" if broker.is_guarded else "")
    arguments = [trial.workload, url, broker.pid, settings.client_warm_up, settings.duration, settings.repeats]
    command = [*tools.java("activemq"), "JmsLoad", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    check(finished)
    return [json.loads(line) for line in finished.stdout.splitlines()]


def jms(trial: Trial, broker: Broker) -> None:
    for report in run_java_client(trial, broker):
        trial.record(RATE, report["messages_per_second"])
        trial.record(CPU, report["cpu_us_per_message"])
        record_latency(trial, report)
    trial.record(MEMORY, broker.resident_bytes() / MIB)


def wildcards(trial: Trial, broker: Broker) -> None:
    for repeat in range(trial.settings.repeats):
        few = timed(trial, broker, "wildcards", repeat, idle_wildcards=10)
        many = timed(trial, broker, "wildcards", repeat, idle_wildcards=trial.scaled(10_000), patience=PATIENCE_SECONDS)
        trial.record(RATE, many["messages_per_second"])
        trial.record(WILDCARD_COST, many["broker"]["cpu_us_per_message"] / few["broker"]["cpu_us_per_message"])


def scaling(shape: str, **options: object) -> Callable[[Trial, Broker], None]:
    def measure(trial: Trial, _: Broker) -> None:
        for shards in SHARD_COUNTS:
            label = f"{shards} shard{'s' * (shards > 1)}"
            with trial.fresh_broker(shards=shards) as broker:
                broker.start()
                for repeat in range(trial.settings.repeats):
                    report = timed(trial, broker, shape, repeat, **options)
                    trial.record(Figure(f"{label}: {CPU.name}"), report["broker"]["cpu_us_per_message"])
                broker.stop()
                if not (cores := re.findall(r"local=(\d+) mailed=(\d+)", broker.log())):
                    raise RunError("the broker logged no count of sends and deliveries at its stop")
                local, mailed = (sum(map(int, column)) for column in zip(*cores, strict=True))
                trial.record(Figure(f"{label}: crossing cores, %"), 100 * mailed / (local + mailed))

    return measure
