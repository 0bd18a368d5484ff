"""QoS 2 is exactly once across kill -9, in both directions."""

import contextlib
import random
import time

import paho.mqtt.client as paho
import pytest

from mqtt_client import Client, Raw, text
from tools import wait_for

pytestmark = pytest.mark.ringmq_only("ActiveMQ keeps no packet ids")

PUBLISH, REPEAT, PUBREC, PUBREL, PUBCOMP, SUBSCRIBE = 0x34, 0x3C, 0x50, 0x62, 0x70, 0x82
ID = b"\0\7"


def resume(broker, client_id):
    return Raw(broker).connect(client_id, flags=0)


@pytest.fixture
def own(start_broker):
    """A broker where the session "reader" has subscribed to "a"."""
    broker = start_broker()
    resume(broker, "reader").ask(SUBSCRIBE, ID + text("a") + b"\2")
    return broker


def send(broker, payload):
    assert Raw(broker).connect("").ask(PUBLISH, text("a") + ID + payload) == (PUBREC, ID)


def payloads_left(broker):
    send(broker, b"end")
    reader = Client(broker, "reader", clean=False)
    payloads = list(iter(lambda: reader.receive().payload, b"end"))
    reader.leave()
    return payloads


def test_a_publish_that_is_repeated_after_a_crash_is_taken_once(own):
    for first in (PUBLISH, REPEAT, REPEAT):
        writer = resume(own, "writer")
        assert writer.ask(first, text("a") + ID + b"once") == (PUBREC, ID)
        own.crash_and_restart()
    assert payloads_left(own) == [b"once"]


def test_so_is_one_that_a_virtual_topic_copies(start_broker, connect_stomp):
    broker, queues = start_broker(), [f"/queue/Consumer.{name}.VirtualTopic.orders" for name in "abcd"]
    maker = connect_stomp(broker.ports["stomp"])
    for queue in queues:
        maker.send(queue, "start", {"persistent": "true"})
    for first in (PUBLISH, REPEAT):
        assert resume(broker, "writer").ask(first, text("VirtualTopic/orders") + ID + b"once") == (PUBREC, ID)
        broker.crash_and_restart()
    client = connect_stomp(broker.ports["stomp"])
    for queue in queues:
        client.subscribe(queue)
        assert client.rest(queue) == ["start", "once"]


def test_a_released_packet_id_is_free_after_a_crash(own):
    for payload in (b"first", b"second"):
        writer = resume(own, "writer")
        writer.ask(REPEAT, text("a") + ID + payload)
        assert writer.ask(PUBREL, ID) == (PUBCOMP, ID)
        own.crash_and_restart()
    assert payloads_left(own) == [b"first", b"second"]


def test_a_delivery_goes_on_from_the_step_that_a_crash_interrupted(own):
    reader = resume(own, "reader")
    send(own, b"")
    first, body = reader.receive()
    assert first == PUBLISH
    own.crash_and_restart()

    reader, packet_id = resume(own, "reader"), body[-2:]
    assert reader.receive() == (REPEAT, body)
    assert reader.ask(PUBREC, packet_id) == (PUBREL, packet_id)
    own.crash_and_restart()

    reader = resume(own, "reader")
    assert reader.receive() == (PUBREL, packet_id)
    reader.send(PUBCOMP, packet_id)
    # The SUBACK follows a save of the session, which no longer has the packet id.
    reader.ask(SUBSCRIBE, ID + text("b") + b"\0")
    own.crash_and_restart()
    assert payloads_left(own) == []


def test_paho_to_paho_loses_and_repeats_nothing_while_the_broker_is_killed(start_broker):
    broker, received, sent, dice = start_broker(), [], [], random.Random(1)
    subscriber = Client(broker, "reader", clean=False)
    subscriber.subscribe("#", 2)
    subscriber.leave()
    # After a failed attempt to reconnect, paho publishes again what it has released, which MQTT takes for a new
    # message. So the test reconnects it, once the broker is back.
    clients = reader, writer = [
        paho.Client(paho.CallbackAPIVersion.VERSION2, name, clean_session=False, reconnect_on_failure=False)
        for name in ("reader", "writer")
    ]
    reader.on_message = lambda _, __, message: received.append((message.topic, int(message.payload)))

    @contextlib.contextmanager
    def connected():
        try:
            for client in clients:
                client.connect("127.0.0.1", broker.ports["mqtt"])
                client.loop_start()
            yield
        finally:
            broker.kill()
            for client in clients:
                client.loop_stop()
            broker.start()

    for _ in range(10):
        # The topics lie on both shards.
        for topic in [f"t/{index % 5}" for index in range(200)]:
            writer.publish(topic, len(sent), qos=2)
            sent.append((topic, len(sent)))
        with connected():
            wait_for(lambda: sent[-200] in received)
            time.sleep(dice.random() / 100)
    with connected():
        wait_for(lambda: set(received) == set(sent))
    assert sorted(received, key=lambda message: message[0]) == sorted(sent)
