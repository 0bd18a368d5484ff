"""The activemq.xml that ActiveMQ ships, with its five listeners."""

import re
import shutil
import subprocess
import tarfile

import pytest

from parties import PARTIES, Letter
from tools import POM, cached, fetch

pytestmark = pytest.mark.ringmq_only("it is ActiveMQ's own file")


def unpack_conf(folder):
    fetch("distribution", folder)
    (archive,) = folder.iterdir()
    with tarfile.open(archive) as files:
        for member in files:
            if name := re.fullmatch(r"[^/]+/conf/(\w[^/]*)", member.name):
                (folder / name[1]).write_bytes(files.extractfile(member).read())
    archive.unlink()


@pytest.fixture
def config(folder):
    return shutil.copytree(cached("conf", POM, unpack_conf), folder / "conf") / "activemq.xml"


def test_it_passes_the_check_unchanged(program, config):
    subprocess.run([program, "config", "check", config], cwd=config.parent, check=True)


def test_each_listener_serves_its_clients(start_broker, join, config):
    # A test must not open fixed ports to the network.
    on_loopback, count = re.subn(r"://0\.0\.0\.0:\d+", "://127.0.0.1:0", config.read_text())
    assert count == on_loopback.count("<transportConnector ") == 5
    config.write_text(on_loopback)
    broker = start_broker(config=config)
    broker.ports["tcp"] = broker.ports["openwire"]

    with pytest.raises(AssertionError, match="closed"):
        join("stomp.js", broker)
    names = [name for name, (_, listener) in PARTIES.items() if listener != "auto" and name != "stomp.js"]
    parties, letter = [join(name, broker) for name in names], Letter(b"\0\xff", "Oslo", "back")
    for party in parties:
        party.subscribe("all")
    parties[0].send("all", letter)
    assert [party.receive().body for party in parties] == [letter.body] * len(parties)
