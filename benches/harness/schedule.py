"""The order in which brokers meet workloads, and how long that will take."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from . import table, tools
from .brokers import ARTEMIS, RINGMQ, Broker, RunError
from .results import Result
from .speed import jms
from .trial import Settings, Trial, warm_up
from .workloads import GROUPS, WORKLOADS

JVM_START_SECONDS = 3
#: For connecting, receiving the last messages and cleaning up.
RUN_OVERHEAD_SECONDS = 0.4


def plan(workloads: Sequence[str], brokers: Sequence[str], settings: Settings) -> list[list[Trial]]:
    """Batches of trials, each of one group on one broker. Those that share a process come first."""
    batches = []
    for group in GROUPS.values():
        names = sorted((name for name in group if name in workloads), key=lambda name: group[name].fresh is not None)
        for broker in brokers:
            fitting = [name for name in names if broker == RINGMQ or not group[name].is_ringmq_only]
            fitting = [name for name in fitting if broker != ARTEMIS or group[name].suits_artemis]
            batches.append([Trial(name, broker, settings) for name in fitting])
    return [batch for batch in batches if batch]


def estimate_seconds(batch: Sequence[Trial]) -> float:
    settings, is_ringmq = batch[0].settings, batch[0].broker_name == RINGMQ
    start = 0 if is_ringmq else JVM_START_SECONDS
    timed = settings.re_warm + settings.repeats * (settings.duration + settings.settling + RUN_OVERHEAD_SECONDS)
    total = start + settings.warm_up if WORKLOADS[batch[0].workload].fresh is None else 0
    for trial in batch:
        workload = WORKLOADS[trial.workload]
        if workload.measure is jms:
            total += JVM_START_SECONDS + settings.client_warm_up + settings.repeats * settings.duration
        elif trial.workload == "soak":
            total += start + settings.warm_up + settings.soak_minutes * 60
        elif (fresh := workload.fresh) and fresh.is_repeated:
            work = (fresh.ringmq_seconds if is_ringmq else fresh.peer_seconds) * settings.scale
            total += settings.repeats * (start + settings.warm_up * fresh.is_warmed + settings.duration + work)
        else:
            total += workload.timed_runs * timed
    return total


def run(batch: Sequence[Trial]) -> Iterator[Result]:
    shared: Broker | None = None
    with ExitStack() as sharing:
        for trial in batch:
            print(f"{trial.workload} on {trial.broker_name}: ", end="", file=sys.stderr, flush=True)
            workload = WORKLOADS[trial.workload]
            try:
                if fresh := workload.fresh:
                    sharing.close()
                    for _ in range(trial.settings.repeats if fresh.is_repeated else 1):
                        with trial.fresh_broker(has_scheduler=fresh.has_scheduler) as broker:
                            workload.measure(trial, broker)
                else:
                    # A failure ends the broker, since what it left behind could spoil the next workload.
                    with sharing.pop_all() as attempt:
                        if shared is None:
                            shared = attempt.enter_context(trial.fresh_broker())
                            warm_up(trial, shared)
                        workload.measure(trial, shared)
                        sharing.push(attempt.pop_all())
            except RunError as error:
                trial.error, shared = str(error), None
            result = Result.of(trial)
            tools.say(trial.error or "; ".join(f"{table.summary(result, each)} {each.name}" for each in trial.samples))
            yield result
