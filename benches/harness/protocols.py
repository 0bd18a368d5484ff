"""Throughput in protocols other than OpenWire."""

from collections.abc import Callable

from .brokers import HOST, Broker
from .figures import GENERATOR, RATE
from .speed import record_costs, timed
from .trial import Trial, bench


def over(protocol: str, shape: str) -> Callable[[Trial, Broker], None]:
    """A WebSocket carries MQTT."""

    def measure(trial: Trial, broker: Broker) -> None:
        broker.second_protocol = protocol
        broker.start()
        address = f"{HOST}:{broker.second_port}"
        options = {"mqtt": address, "websocket": True} if protocol == "websocket" else {protocol: address}
        if seconds := trial.settings.warm_up:
            bench(broker, shape, warm_up=0, duration=seconds, **options)
        for repeat in range(trial.settings.repeats):
            report = timed(trial, broker, shape, repeat, **options)
            trial.record(RATE, report["messages_per_second"])
            record_costs(trial, report)
            trial.record(GENERATOR, 100 * report["generator_cores"])

    return measure
