"""Runs ringmq, or real ActiveMQ, from an activemq.xml with a loopback listener for each protocol."""

import re
import socket
import subprocess
from xml.sax.saxutils import quoteattr

from tools import HERE, JAVA, jars, wait_for

SCHEMES = ("tcp", "stomp", "mqtt", "amqp", "ws", "auto")

CONFIG = """<beans xmlns="http://www.springframework.org/schema/beans"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="http://www.springframework.org/schema/beans
      http://www.springframework.org/schema/beans/spring-beans.xsd
      http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" dataDirectory={data} useJmx="false" schedulerSupport="true">
    {inside}
    <transportConnectors>{connectors}</transportConnectors>
  </broker>
</beans>"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Broker:
    """`options` gives a scheme's URI options, and may add schemes. `inside` is more XML for the broker element."""

    def __init__(self, program, folder, options=None, inside=""):
        self.is_activemq = program == "activemq"
        self.program, self.folder, self.inside = program, folder, inside
        self.options = dict.fromkeys(SCHEMES, "") | (options or {})
        # ActiveMQ does not say which port the system gave it.
        self.ports = {scheme: free_port() if self.is_activemq else 0 for scheme in self.options}
        self.start()

    def url(self, scheme):
        return f"{scheme}://127.0.0.1:{self.ports[scheme]}"

    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        config, data = self.folder / "activemq.xml", self.folder / "data"
        uris = {scheme: f"{self.url(scheme)}?{options}".rstrip("?") for scheme, options in self.options.items()}
        connectors = "".join(f'<transportConnector name="{name}" uri={quoteattr(uri)}/>' for name, uri in uris.items())
        config.write_text(CONFIG.format(data=quoteattr(str(data)), inside=self.inside, connectors=connectors))
        if self.is_activemq:
            command = [*JAVA, "-cp", jars("broker"), HERE / "ActiveMq.java", f"xbean:file:{config}"]
        else:
            command = [self.program, "serve", "--config", config, "--data", data, "--shards", "2", "--console", "off"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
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
