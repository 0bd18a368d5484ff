"""Starts each broker on a free loopback port, with its data in a folder of its own."""

import os
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template

from . import tools

ACTIVEMQ, TUNED, ARTEMIS, RINGMQ = NAMES = ("activemq", "activemq-tuned", "artemis", "ringmq")
HOST = "127.0.0.1"
START_SECONDS_MAX = 300
USER = PASSWORD = "benchmark"
SSL_CONTEXT = f'<sslContext><sslContext keyStore="key.p12" keyStorePassword="{PASSWORD}"/></sslContext>'
LOGINS = f"""<plugins><simpleAuthenticationPlugin><users>
  <authenticationUser username="{USER}" password="{PASSWORD}" groups="load"/>
</users></simpleAuthenticationPlugin></plugins>"""
LISTENER = '[[listeners]]\nname = "{0}"\nprotocol = "{0}"\naddress = "{1}:{2}"'
CONNECTOR = '<transportConnector name="{0}" uri="{0}://{1}:{2}"/>'
STOP_SECONDS_MAX = 30


class RunError(Exception):
    """A broker failed at a workload. The other brokers and workloads go on."""


@dataclass
class Broker:
    name: str
    folder: Path
    ringmq: Path
    shards: int | None
    has_scheduler: bool
    #: How often to look for expired messages. This is every broker's default.
    expiry_period_ms: int = 30_000
    has_tls: bool = False
    #: Logins, and for ringmq rights, which the load generator's user passes. Artemis gets neither.
    is_guarded: bool = False
    has_console: bool = False
    #: What a second listener speaks beside the OpenWire one.
    second_protocol: str | None = None
    port: int = 0
    second_port: int = 0
    process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"{'ssl' if self.has_tls else 'tcp'}://{HOST}:{self.port}"

    @property
    def pid(self) -> int:
        if self.process is None or self.process.poll() is not None:
            said = [line for line in self.log().splitlines() if line and not line[0].isspace()]
            raise RunError(f"the broker stopped: {said[-1] if said else 'it logged nothing'}")
        return self.process.pid

    @property
    def expiry_queue(self) -> str:
        return "ExpiryQueue" if self.name == ARTEMIS else "ActiveMQ.DLQ"

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self) -> float:
        """Returns once its ports accept, with the time since 1970 at which the process was started."""
        with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
            self.port, self.second_port = first.getsockname()[1], second.getsockname()[1]
        ports = [self.port, self.second_port] if self.second_protocol else [self.port]
        command = self._command()
        with (self.folder / "log").open("ab") as log:
            started = time.time()
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        while self.pid and not all(map(accepts, ports)):
            waited = time.time() - started
            if waited > START_SECONDS_MAX:
                raise RunError(f"the port stayed closed for {START_SECONDS_MAX} s")
            # Precise to about 1%, without taking a core from the start that is being timed.
            time.sleep(max(0.0005, waited / 100))
        return started

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(STOP_SECONDS_MAX)
            except subprocess.TimeoutExpired:
                raise RunError(f"the broker took over {STOP_SECONDS_MAX} s to stop") from None

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def disk_bytes(self) -> int:
        # du also copes with files that go while it counts.
        listing = subprocess.run(["du", "-sB1", self.folder / "data"], capture_output=True, check=False)
        return int(listing.stdout.split()[0])

    def _command(self) -> list[str | Path]:
        if self.has_tls:
            self._make_key()
        if self.name == RINGMQ:
            shards = ["--shards", str(self.shards)] if self.shards else []
            guard = (tools.PEERS / "guard.toml").read_text() if self.is_guarded else ""
            second = LISTENER.format(self.second_protocol, HOST, self.second_port) if self.second_protocol else ""
            config = self._configure("ringmq.toml", second=second, tls=str(self.has_tls).lower(), guard=guard)
            console = f"{HOST}:0" if self.has_console else "off"
            return [self.ringmq, "serve", "--config", config, "--data", "data", "--console", console, *shards]
        if self.name == ARTEMIS:
            tls = f"sslEnabled=true;keyStorePath={self.folder}/key.p12;keyStorePassword={PASSWORD};"
            config = self._configure(
                "artemis.xml",
                journal=artemis_journal(),
                sync_ns=sync_ns(self.folder.parent),
                tls=tls if self.has_tls else "",
            )
            return [*tools.java("artemis"), "Artemis", config]
        config = self._configure(
            "activemq.xml",
            url=self.url,
            second=CONNECTOR.format(self.second_protocol, HOST, self.second_port) if self.second_protocol else "",
            guard=LOGINS if self.is_guarded else "",
            tls=SSL_CONTEXT if self.has_tls else "",
            scheduler=str(self.has_scheduler).lower(),
            optimized_dispatch=str(self.name == TUNED).lower(),
            preallocation="zeros" if self.name == TUNED else "sparse_file",
        )
        return [*tools.java("activemq"), "ActiveMq", config]

    def _make_key(self) -> None:
        """Every broker gets the same kind of key, and the load generator its certificate."""
        store: list[str | Path] = ["-alias", "broker", "-keystore", self.folder / "key.p12", "-storepass", PASSWORD]
        tools.call("keytool", "-genkeypair", *store, "-keyalg", "RSA", "-dname", "CN=bench", "-ext", f"san=ip:{HOST}")
        tools.call("keytool", "-exportcert", *store, "-rfc", "-file", self.folder / "trust.pem")

    def _configure(self, name: str, **settings: object) -> Path:
        common = {"port": self.port, "data": self.folder / "data", "expiry_period_ms": self.expiry_period_ms}
        template = Template((tools.PEERS / name).read_text())
        (self.folder / name).write_text(template.substitute(settings | common))
        return self.folder / name


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        # On loopback, a socket can be given the very port that it connects to, and so reach itself.
        return probe.connect_ex((HOST, port)) == 0 and probe.getsockname()[1] != port


@cache
def artemis_journal() -> str:
    return subprocess.check_output([*tools.java("artemis"), "Artemis"], text=True).strip()


@cache
def sync_ns(folder: Path) -> int:
    """How long it takes to overwrite a block and sync it: the best of a few rounds."""
    block, block_count, rounds = bytes(4096), 250, []
    with tempfile.TemporaryFile(dir=folder) as file:
        for _ in range(5):
            start_ns = time.monotonic_ns()
            for index in range(block_count):
                os.pwrite(file.fileno(), block, index * len(block))
                os.fdatasync(file.fileno())
            rounds.append((time.monotonic_ns() - start_ns) // block_count)
    return min(rounds)


def describe(name: str) -> str:
    if name == ARTEMIS:
        return f"Artemis {tools.version_of('artemis')} over OpenWire, {artemis_journal()} journal, 1 GiB heap"
    tuning = 'optimizedDispatch and preallocationStrategy="zeros"' if name == TUNED else "default settings"
    return f"ActiveMQ Classic {tools.version_of('activemq')}, {tuning}, 1 GiB heap"
