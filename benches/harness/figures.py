"""What the table's rows are called."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Figure:
    name: str
    higher_is_better: bool = False
    #: Otherwise it describes the run, and gets no ratio.
    is_compared: bool = True


RATE = Figure("msg/s", higher_is_better=True)
CPU = Figure("CPU, µs a message")
MEMORY = Figure("memory, MiB")
GENERATOR = Figure("load generator, % of a core", is_compared=False)
LATENCY = {name: Figure(f"{name}, µs") for name in ("p50", "p99", "p99.9", "p99.99")}
PROBE = {name: Figure(f"other queues' {name}, ms") for name in ("p99", "max")}
START = Figure("start, ms")
MEMORY_IDLE = Figure("memory when idle, MiB")
MEMORY_LOADED = Figure("memory with the backlog, MiB")
RESTART = Figure("restart to first message, ms")
DRAIN = Figure("drain, msg/s", higher_is_better=True)
MATCH = Figure("time to the match, s")
WILDCARD_COST = Figure("CPU beside 10,000 ÷ beside 10")
RIGHTS_COST = Figure("CPU with rights ÷ without")
LOGIN_RATE = Figure("rate with a login ÷ without", higher_is_better=True, is_compared=False)
BYTES_EACH = Figure("memory each, B")
EARLY = Figure("messages early")
LATENESS = Figure("p99 lateness, ms")
DISK_LEFT = Figure("disk afterwards, MiB")
CPU_IDLE = Figure("idle CPU, % of a core")
STORED = Figure("messages stored", higher_is_better=True)
EXPIRY = Figure("all expired and read back, s")
DISK_AFTER_BURST = Figure("disk after a burst, MiB")
RECLAIM_LOADED = Figure("disk back under load, s")
RECLAIM_IDLE = Figure("disk back when idle, s")
MEMORY_GROWTH = Figure("memory, last quarter ÷ first")
DISK_GROWTH = Figure("disk, last quarter ÷ first")
SCRAPE_LOSS = Figure("throughput lost to scraping, %")
SCRAPE_CPU = Figure("CPU for a scrape a second, % of a core")
PAGE = Figure("slowest page, ms")
PURGE = Figure("purge, s")
