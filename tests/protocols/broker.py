"""Runs ringmq, or real ActiveMQ, from an activemq.xml with a loopback listener for each protocol."""

import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path
from xml.sax.saxutils import quoteattr

from tools import HERE, JAVA, jars, wait_for

# Each listener has the name of its plain scheme. These are its schemes with TLS.
SCHEMES = {"tcp": "ssl", "stomp": "stomp+ssl", "mqtt": "mqtt+ssl", "amqp": "amqp+ssl", "ws": "wss", "auto": "auto+ssl"}
CONSOLE_PASSWORD = "a long phrase"

CONFIG = """<beans xmlns="http://www.springframework.org/schema/beans"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://www.springframework.org/schema/beans
      http://www.springframework.org/schema/beans/spring-beans.xsd
      http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory={data} useJmx="false" schedulerSupport="true"
      {attributes}>
    {inside}
    <transportConnectors>{connectors}</transportConnectors>
  </broker>
</beans>"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Broker:
    """Lives in a temporary folder until `close`.

    `options` gives a listener's URI options, and `inside` and `attributes` add to the broker element. With `keys`,
    every listener has TLS. `config` is a file to run instead of all that.
    """

    def __init__(self, program, options=None, inside="", attributes="", keys=None, config=None, has_console=False):
        self.is_activemq = program == "activemq"
        self.program, self.keys, self.has_console = program, keys, has_console
        self.options = options or {}
        self.xml = {"inside": inside + (keys.ssl_context if keys else ""), "attributes": attributes}
        self.temporary = tempfile.TemporaryDirectory(prefix="ringmq-protocols-")
        self.folder = Path(self.temporary.name)
        self.data, self.is_config_given = self.folder / "data", config is not None
        self.config = config or self.folder / "activemq.xml"
        # ActiveMQ does not say which port the system gave it.
        self.ports = {} if config else {name: free_port() if self.is_activemq else 0 for name in SCHEMES}
        self.start()

    def url(self, listener):
        return f"{SCHEMES[listener] if self.keys else listener}://127.0.0.1:{self.ports[listener]}"

    def log(self):
        return (self.folder / "log").read_text()

    def write_config(self):
        uris = {name: f"{self.url(name)}?{self.options.get(name, '')}".rstrip("?") for name in SCHEMES}
        connectors = "".join(f'<transportConnector name="{name}" uri={quoteattr(uri)}/>' for name, uri in uris.items())
        self.config.write_text(CONFIG.format(data=quoteattr(str(self.data)), connectors=connectors, **self.xml))

    def start(self):
        """A second start takes the ports of the first."""
        if not self.is_config_given:
            self.write_config()
        if self.is_activemq:
            command = [*JAVA, "-cp", jars("broker"), HERE / "ActiveMq.java", f"xbean:file:{self.config}"]
        else:
            command = [self.program, "serve", "--config", self.config, "--data", self.data, "--shards", "2"]
            command += ["--console", "127.0.0.1:0" if self.has_console else "off"]
        environment = os.environ | {"RINGMQ_ADMIN_PASSWORD": CONSOLE_PASSWORD}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, env=environment)
        try:
            wait_for(lambda: " ready " in self.log() or self.process.poll() is not None, patience_s=120)
        except AssertionError:
            self.kill()
        assert self.process.poll() is None, self.log()
        self.ports |= {name: int(port) for name, port in re.findall(r'listener="(.+)" address=.*:(\d+)', self.log())}

    def kill(self):
        self.process.kill()
        self.process.wait()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def close(self):
        """Fails if the broker has ended by itself."""
        has_survived, log = self.process.poll() is None, self.log()
        self.kill()
        self.temporary.cleanup()
        assert has_survived, log


def guards(kind):
    """Plugins that admit only ann, with the password "secret", to the queues or topics under `open.`."""
    return f"""<plugins>
  <simpleAuthenticationPlugin><users>
    <authenticationUser username="ann" password="secret" groups="staff"/>
  </users></simpleAuthenticationPlugin>
  <authorizationPlugin><map><authorizationMap><authorizationEntries>
    <authorizationEntry {kind}="open.>" read="staff" write="staff" admin="staff"/>
    <authorizationEntry topic="ActiveMQ.Advisory.>" read="staff" write="staff" admin="staff"/>
  </authorizationEntries></authorizationMap></map></authorizationPlugin>
</plugins>"""
