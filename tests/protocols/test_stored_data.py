"""MQTT's part of data format 1, as ringmq 0.1.0 wrote it. tests/faults has the rest."""

import shutil

import pytest

from mqtt_client import V5, Client
from tools import HERE

pytestmark = pytest.mark.ringmq_only("it is ringmq's own format")


def test_a_lasting_session_and_a_retained_message_of_format_1_open_whole(start_broker):
    broker = start_broker()
    broker.kill()
    shutil.rmtree(broker.data)
    shutil.copytree(HERE / "format-1", broker.data)
    broker.start()

    reader = Client(broker, "reader", V5, clean=False)
    assert reader.has_session
    Client(broker).publish("rooms/hall", b"after the upgrade")
    assert [reader.receive().payload for _ in range(3)] == [b"kept", b"waiting", b"after the upgrade"]

    newcomer = Client(broker)
    newcomer.subscribe("rooms/#")
    assert newcomer.receive().payload == b"kept"
