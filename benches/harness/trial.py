"""One workload on one broker: fresh brokers, runs of the load generator, and the figures that they give."""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .brokers import PASSWORD, USER, Broker, RunError
from .figures import Figure

Report = dict[str, Any]

#: For filling or removing a backlog, at which a broker may be silent for long.
PATIENCE_SECONDS = 300
#: Between them they use queues, topics, the store and transactions.
WARM_UP_LOADS = ("transient", "durable-topics", "durable-48", "ack-transacted")


class LossError(RunError):
    """Messages never arrived."""


@dataclass(frozen=True)
class Settings:
    ringmq: Path
    data: Path
    output: Path
    shards: int | None
    repeats: int
    duration: float
    warm_up: float
    re_warm: float
    scale: float
    soak_minutes: float

    @property
    def settling(self) -> float:
        """The seconds of load that a repeat discards, while its new connections get up to speed."""
        return min(0.5, self.re_warm)

    @property
    def client_warm_up(self) -> float:
        """The Java client starts cold, however warm the broker is."""
        return max(self.re_warm, self.warm_up / 2)


@dataclass
class Trial:
    workload: str
    broker_name: str
    settings: Settings
    samples: dict[Figure, list[float]] = field(default_factory=lambda: defaultdict(list))
    error: str | None = None

    def record(self, figure: Figure, value: float) -> None:
        self.samples[figure].append(value)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.settings.scale))

    @contextmanager
    def fresh_broker(self, *, has_scheduler: bool = False, shards: int | None = None) -> Iterator[Broker]:
        """A broker that is yet to be started, and that is gone with its data afterwards."""
        settings = self.settings
        with tempfile.TemporaryDirectory(dir=settings.data, prefix=f"{self.broker_name}-") as folder:
            broker = Broker(self.broker_name, Path(folder), settings.ringmq, shards or settings.shards, has_scheduler)
            try:
                yield broker
            except RunError:
                _ = broker.pid  # If the broker has stopped, its last words say more than the client's.
                raise
            finally:
                broker.kill()
                for log in broker.folder.glob("log"):
                    (settings.output / f"{self.workload}.{self.broker_name}.log").write_bytes(log.read_bytes())


def bench(broker: Broker, workload: str, seconds_max: float | None = None, /, **options: object) -> Report:
    """Runs `ringmq bench`. Each keyword is one of its options, and `True` stands for a switch."""
    command = [str(broker.ringmq), "bench", workload, "--json", "--url", broker.url, "--broker-pid", str(broker.pid)]
    if broker.has_tls:
        options["trust"] = broker.folder / "trust.pem"
    if broker.is_guarded:
        options["user"] = USER
    for name, value in options.items():
        command += [f"--{name.replace('_', '-')}"] + ([] if value is True else [str(value)])
    environment = {**os.environ, "RINGMQ_BENCH_PASSWORD": PASSWORD} if broker.is_guarded else None
    try:
        finished = subprocess.run(
            command, capture_output=True, text=True, check=False, timeout=seconds_max, env=environment
        )
    except subprocess.TimeoutExpired:
        raise LossError(f"some messages had not arrived after {seconds_max} s") from None
    report: Report = json.loads(finished.stdout or "{}")
    if report.get("lost"):
        raise LossError(finished.stderr.strip())
    check(finished)
    return report


def warm_up(trial: Trial, broker: Broker) -> None:
    """Starts the broker. Every broker gets the same mix, at full speed so that a JVM compiles all that it will."""
    broker.start()
    if seconds := trial.settings.warm_up:
        with ThreadPoolExecutor(len(WARM_UP_LOADS)) as pool:
            list(pool.map(lambda name: bench(broker, name, warm_up=0, duration=seconds), WARM_UP_LOADS))


def check(finished: subprocess.CompletedProcess[str]) -> None:
    if finished.returncode != 0:
        raise RunError((finished.stderr.strip() or f"the client ended with {finished.returncode}").splitlines()[-1])
