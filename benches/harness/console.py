"""Measures what scraping costs the broker, and how quick the console is on a broker that holds a lot."""

import base64
import json
import re
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Event

from .backlogs import MILLION, fill, probe
from .brokers import Broker
from .figures import PAGE, PURGE, SCRAPE_CPU, SCRAPE_LOSS, STORED, Figure
from .speed import timed
from .trial import PATIENCE_SECONDS, Trial, bench

#: What Prometheus, Telegraf and Metricbeat read between them.
SCRAPED_PATHS = (
    "/metrics",
    *(f"/admin/xml/{feed}.jsp" for feed in ("queues", "topics", "subscribers")),
    "/api/jolokia/read/org.apache.activemq:brokerName=*,destinationName=*,destinationType=Queue,type=Broker",
)
PAGE_LOADS = 5
SCRAPES_TIMED = 200


class Console:
    """Starts the broker with a console."""

    def __init__(self, broker: Broker) -> None:
        broker.has_console = True
        broker.start()
        # The broker's port accepts a moment before the log names the console's.
        while broker.pid and not (roots := re.findall(r"url=(\S+)/admin/", broker.log())):
            time.sleep(0.01)
        self.root = roots[-1]
        self.login = base64.b64encode(b"admin:" + (broker.folder / "data/admin-password").read_bytes().strip()).decode()
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path: str, method: str = "GET") -> bytes:
        headers = {"Authorization": f"Basic {self.login}"}
        with self.opener.open(urllib.request.Request(self.root + path, headers=headers, method=method)) as response:
            return bytes(response.read())

    def seconds(self, path: str, method: str = "GET") -> float:
        start = time.monotonic()
        self.call(path, method)
        return time.monotonic() - start

    def scrape(self) -> None:
        for path in SCRAPED_PATHS:
            self.call(path)

    def scrape_until(self, done: Event) -> None:
        while not done.wait(1):
            self.scrape()

    def time_pages(self, trial: Trial, pages: dict[str, str]) -> None:
        times_ms = {
            name: median(self.seconds(f"/admin/{path}") * 1000 for _ in range(PAGE_LOADS))
            for name, path in pages.items()
        }
        for name, time_ms in times_ms.items():
            trial.record(Figure(f"{name}, ms"), time_ms)
        trial.record(PAGE, max(times_ms.values()))


def scraping(trial: Trial, broker: Broker) -> None:
    console = Console(broker)
    rates = {False: 0.0, True: 0.0}
    # In this order, a drift of the machine falls on both sides alike.
    for repeat, is_scraped in enumerate((False, True, True, False)):
        done = Event()
        with ThreadPoolExecutor() as pool:
            scraper = pool.submit(console.scrape_until, done) if is_scraped else None
            try:
                rates[is_scraped] += timed(trial, broker, "many-queues", repeat, keep=True)["messages_per_second"]
            finally:
                done.set()
            if scraper:
                scraper.result()
    trial.record(SCRAPE_LOSS, 100 * (1 - rates[True] / rates[False]))
    # Two runs of a load differ by more than a scrape costs, so its CPU time is the finer measure.
    before = broker.cpu_seconds()
    for _ in range(SCRAPES_TIMED):
        console.scrape()
    trial.record(SCRAPE_CPU, 100 * (broker.cpu_seconds() - before) / SCRAPES_TIMED)


def many_queues(trial: Trial, broker: Broker) -> None:
    console = Console(broker)
    bench(broker, "idle-queues", idle_queues=trial.scaled(50_000), duration=0.1, patience=PATIENCE_SECONDS, keep=True)
    pages = {
        "overview": "index.jsp",
        "queues": "queues.jsp",
        "sorted, page 250": "queues.jsp?queuesSort=-1&queuesPage=250",
        "filtered": "queues.jsp?QueueFilter=99",
        "dead letters": "deadLetters.jsp",
    }
    console.time_pages(trial, pages)


def deep_queue(trial: Trial, broker: Broker) -> None:
    console = Console(broker)
    stored = fill(broker, trial.scaled(10 * MILLION), size=16)["messages"]
    trial.record(STORED, stored)
    name = max(json.loads(console.call("/api/queues")), key=lambda queue: queue["pending"])["name"]
    browse = f"browse.jsp?JMSDestination={name}"
    pages = {
        "queues": "queues.jsp",
        "first page": browse,
        "last page": f"{browse}&page={stored}",
        "selector without a match": f"{browse}&selector=absent%3D1",
    }
    console.time_pages(trial, pages)
    with ThreadPoolExecutor() as pool:
        probing = pool.submit(probe, trial, broker)
        time.sleep(trial.settings.duration / 10)
        trial.record(PURGE, console.seconds(f"/api/queues/messages?queue={name}", "DELETE"))
        probing.result()
