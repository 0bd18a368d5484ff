"""Measures the import of ActiveMQ's store."""

import os
import subprocess
import time
from dataclasses import replace

from .backlogs import MILLION, fill
from .brokers import ACTIVEMQ, Broker, RunError
from .figures import MEMORY, Figure
from .trial import PATIENCE_SECONDS, Trial, bench

IMPORT = Figure("import, s")


def import_backlog(trial: Trial, broker: Broker) -> None:
    """ActiveMQ fills the store. ringmq imports it, and must then deliver every message."""
    messages, source = trial.scaled(MILLION), replace(broker, name=ACTIVEMQ)
    try:
        source.start()
        fill(source, messages)
        source.stop()
    finally:
        source.kill()
    started = time.monotonic()
    command: list[str | os.PathLike[str]] = [broker.ringmq, "import", "kahadb", "data/kahadb", "--data", "data"]
    importer = subprocess.Popen(command, cwd=broker.folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(importer.pid, 0)
    if status != 0:
        raise RunError("the import failed")
    trial.record(IMPORT, time.monotonic() - started)
    trial.record(MEMORY, usage.ru_maxrss / 1024)
    broker.start()
    bench(broker, "backlog-drain", messages=messages, patience=PATIENCE_SECONDS)
