"""Throughput in protocols other than OpenWire."""

from collections.abc import Callable

from .brokers import HOST, Broker
from .figures import RATE
from .speed import record_costs, timed
from .trial import Trial, bench


def stomp(shape: str) -> Callable[[Trial, Broker], None]:
    def measure(trial: Trial, broker: Broker) -> None:
        broker.detects_protocols = True
        broker.start()
        address = f"{HOST}:{broker.port}"
        if seconds := trial.settings.warm_up:
            bench(broker, shape, warm_up=0, duration=seconds, stomp=address)
        for repeat in range(trial.settings.repeats):
            report = timed(trial, broker, shape, repeat, stomp=address)
            trial.record(RATE, report["messages_per_second"])
            record_costs(trial, report)

    return measure
