import contextlib
import queue
import socket
import struct
import subprocess
import time

import paho.mqtt.client as paho
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from broker import guards
from tools import PATIENCE_S

V3_1, V3_1_1, V5 = paho.MQTTv31, paho.MQTTv311, paho.MQTTv5
needs_5 = pytest.mark.ringmq_only("ActiveMQ lacks MQTT 5")
every_version = pytest.mark.parametrize("version", [V3_1, V3_1_1, pytest.param(V5, marks=needs_5)])


def properties_of(kind, **values):
    properties = Properties(kind)
    for key, value in values.items():
        setattr(properties, key, value)
    return properties


class Client:
    """paho, with each call waiting for its reply."""

    def __init__(self, broker, client_id="", version=V3_1_1, clean=True, will=None, login=None, by="mqtt", **values):
        self.replies, self.messages, self.endings = queue.Queue(), queue.Queue(), queue.Queue()
        self.paho = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if version == V5 else clean,
            protocol=version,
            transport="websockets" if by == "ws" else "tcp",
            reconnect_on_failure=False,
        )
        self.paho.on_connect = lambda _, __, *reply: self.replies.put(reply)
        self.paho.on_subscribe = self.paho.on_unsubscribe = lambda _, __, ___, codes, ____: self.replies.put(codes)
        self.paho.on_publish = lambda _, __, ___, code, ____: self.replies.put(code)
        self.paho.on_message = lambda _, __, message: self.messages.put(message)
        self.paho.on_disconnect = lambda *_: self.endings.put(True)
        if will:
            self.paho.will_set(*will)
        if login:
            self.paho.username_pw_set(*login)
        extra = {"clean_start": clean, "properties": properties_of(PacketTypes.CONNECT, **values)}
        self.paho.connect("127.0.0.1", broker.ports[by], **(extra if version == V5 else {}))
        self.paho.loop_start()
        flags, self.code, self.offered = self.reply()
        self.has_session = flags.session_present

    def reply(self):
        return self.replies.get(timeout=PATIENCE_S)

    def subscribe(self, *filter, **options):
        self.paho.subscribe(*filter, **options)
        return self.reply()[0].value

    def unsubscribe(self, filter):
        self.paho.unsubscribe(filter)
        self.reply()

    def publish(self, topic, payload, qos=1, retain=False, **values):
        self.paho.publish(topic, payload, qos, retain, properties_of(PacketTypes.PUBLISH, **values) if values else None)
        return self.reply().value

    def receive(self):
        return self.messages.get(timeout=PATIENCE_S)

    def payloads(self, count):
        return [self.receive().payload for _ in range(count)]

    def leave(self):
        self.paho.disconnect()
        self.paho.loop_stop()


def text(value):
    return struct.pack(">H", len(value)) + value.encode()


class Raw:
    """A socket, for the steps that paho takes by itself. Its packets are under 128 bytes."""

    def __init__(self, broker):
        self.socket = socket.create_connection(("127.0.0.1", broker.ports["mqtt"]), timeout=PATIENCE_S)

    def send(self, first, body=b""):
        self.socket.sendall(bytes([first, len(body)]) + body)

    def send_connect(self, client_id, flags=2, level=4, keep_alive_s=0, properties=b""):
        properties = bytes([len(properties)]) + properties if level == 5 else b""
        self.send(0x10, text("MQTT") + struct.pack(">BBH", level, flags, keep_alive_s) + properties + text(client_id))

    def connect(self, *arguments, **options):
        self.send_connect(*arguments, **options)
        first, body = self.receive()
        assert (first, body[1]) == (0x20, 0)
        return self

    def receive(self):
        """None once the broker has closed the socket."""
        header = b""
        while len(header) < 2:
            if not (byte := self.socket.recv(1)):
                return None
            header += byte
        return header[0], self.socket.recv(header[1]) if header[1] else b""

    def ask(self, *packet):
        self.send(*packet)
        return self.receive()


@pytest.fixture
def connect(broker):
    with contextlib.ExitStack() as stack:

        def connect(*arguments, to=broker, **options):
            client = Client(to, *arguments, **options)
            stack.callback(client.leave)
            return client

        yield connect


@pytest.fixture
def raw(broker):
    with contextlib.ExitStack() as stack:

        def raw():
            client = Raw(broker)
            stack.enter_context(client.socket)
            return client

        yield raw


@every_version
def test_a_message_comes_at_the_lower_qos(connect, name, version):
    client = connect(name, version)
    for granted in range(3):
        assert client.subscribe(f"{name}/{granted}", granted) == granted
        for sent in range(3):
            client.publish(f"{name}/{granted}", b"\0\xff", sent)
            message = client.receive()
            assert (message.topic, message.payload) == (f"{name}/{granted}", b"\0\xff")
            assert message.qos == min(sent, granted)


@pytest.mark.parametrize("qos", range(3))
def test_more_messages_than_a_window_keep_their_order(connect, name, qos):
    reader, writer = connect(name, clean=False), connect()
    reader.subscribe(name, qos)
    payloads = [b"%d" % number for number in range(300)] + [b"x" * 1_000_000]
    for payload in payloads:
        writer.paho.publish(name, payload, qos)
    assert reader.payloads(len(payloads)) == payloads


@pytest.mark.parametrize("by", ["ws", "auto"])
def test_other_listeners_carry_mqtt(connect, name, by):
    client = connect(by=by)
    client.subscribe(name, 2)
    client.publish(name, b"\xff" * 100_000, 2)
    assert client.payloads(1) == [b"\xff" * 100_000]


def test_overlapping_filters_get_a_copy_each_until_they_end(connect, name):
    client = connect()
    client.subscribe(f"{name}/#", 1)
    client.subscribe(f"{name}/+/c", 1)
    client.publish(name, "parent")
    assert client.payloads(1) == [b"parent"]
    client.publish(f"{name}//c", "both")
    assert client.payloads(2) == [b"both"] * 2
    client.unsubscribe(f"{name}/#")
    client.publish(name, "neither")
    client.publish(f"{name}/b/c", "one")
    assert client.payloads(1) == [b"one"]


def test_jms_and_mqtt_hear_each_other(connect, jms, name):
    client, topic = connect(), f"topic://{name}.v1/2"
    jms.subscribe(topic)
    client.publish(f"{name}/v1.2", "😀")
    message = jms.receive(topic)
    assert (message["body"], message["persistent"]) == ("😀".encode(), True)
    assert message["properties"]["ActiveMQ.MQTT.QoS"] == 1
    client.subscribe(f"{name}/v1.2", 1)
    for body, payload in [("é😀", "é😀".encode()), (b"\xff", b"\xff"), ({"k": "v"}, b"{k=v}")]:
        jms.send(topic, body)
        assert client.payloads(1) == [payload]


def test_a_virtual_topic_feeds_its_queues(connect, jms, name):
    jms.subscribe(f"queue://Consumer.a.VirtualTopic.{name}")
    connect().publish(f"VirtualTopic/{name}", "order")
    assert jms.receive(f"queue://Consumer.a.VirtualTopic.{name}")["body"] == b"order"


def test_a_retained_message_goes_to_each_new_subscription_until_it_is_removed(connect, name):
    client = connect()
    client.publish(name, "old", retain=True)
    client.publish(name, "new", retain=True)
    for _ in range(2):
        client.subscribe(name, 1)
        message = client.receive()
        assert (message.payload, message.retain) == (b"new", True)
    client.publish(name, "", retain=True)
    assert not client.receive().retain
    client.subscribe(f"{name}/#", 1)
    client.publish(name, "live")
    assert client.payloads(2) == [b"live"] * 2


def test_a_will_is_published_unless_the_client_says_goodbye(connect, name):
    reader = connect()
    reader.subscribe(name, 2)
    connect(will=(name, "left", 1)).leave()
    connect(will=(name, "lost", 1)).paho.socket().shutdown(socket.SHUT_RDWR)
    message = reader.receive()
    assert (message.payload, message.qos) == (b"lost", 1)


def test_a_second_connection_replaces_the_first(connect, name):
    first = connect(name)
    assert connect(name).code == 0
    assert first.endings.get(timeout=PATIENCE_S)


def test_a_session_collects_messages_until_a_clean_start(connect, name):
    reader, writer = connect(name, clean=False), connect()
    reader.subscribe(f"{name}/#", 1)
    reader.leave()
    writer.publish(name, "kept")
    reader = connect(name, clean=False)
    assert reader.payloads(1) == [b"kept"]
    reader.leave()
    writer.publish(name, "discarded")
    cleaner = connect(name)
    # ActiveMQ deletes only after its CONNACK.
    cleaner.subscribe(f"other/{name}", 0)
    cleaner.unsubscribe(f"other/{name}")
    cleaner.leave()
    reader = connect(name, clean=False)
    assert not reader.has_session
    reader.subscribe(f"{name}/#", 1)
    writer.publish(name, "fresh")
    assert reader.payloads(1) == [b"fresh"]


def test_an_unacknowledged_message_returns_with_its_packet_id(connect, raw, name):
    reader = raw().connect(name, flags=0)
    reader.ask(0x82, b"\0\1" + text(name) + b"\1")
    connect().publish(name, "again")
    first, body = reader.receive()
    reader.socket.close()
    assert (first, raw().connect(name, flags=0).receive()) == (0x32, (0x3A, body))


def test_a_silent_client_is_dropped(raw, name):
    client = raw().connect(name, keep_alive_s=1)
    assert client.ask(0xC0) == (0xD0, b"")
    assert client.receive() is None


def test_an_empty_client_id_needs_a_clean_session(raw):
    client = raw()
    client.send_connect("", flags=0)
    assert client.receive() == (0x20, b"\0\2")


def test_a_wildcard_in_a_topic_closes_the_connection(raw, name):
    assert raw().connect(name).ask(0x30, text("a/#")) is None


def test_a_dollar_topic_is_acknowledged_and_dropped(connect, name):
    client = connect()
    client.subscribe(f"${name}", 1)
    client.subscribe(name, 1)
    client.publish(f"${name}", "dropped")
    client.publish(name, "kept")
    assert client.payloads(1) == [b"kept"]


@pytest.mark.ringmq_only("ActiveMQ forgets retained messages, and never reports a session")
def test_sessions_and_retained_messages_survive_crashes_and_another_shard_count(connect, start_broker, program):
    broker = start_broker()
    reader, writer = connect("reader", clean=False, to=broker), connect(to=broker)
    reader.subscribe("orders/#", 2)
    reader.subscribe("ticks", 0)
    reader.subscribe("$share/group/jobs", 1)
    reader.leave()
    for topic, payload in [("state/a", "old"), ("state/b", "gone"), ("state/b", ""), ("state/a", "new")]:
        writer.publish(topic, payload, retain=True)
    writer.publish("orders/1", "order", 2)
    writer.publish("jobs", "job")
    broker.kill()
    data = broker.folder / "data"
    serve = [program, "serve", "--config", broker.folder / "activemq.xml", "--data", data, "--console", "off"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*serve, "--shards", "3"], **output) as resharded:
        assert any(" ready " in line for line in resharded.stdout)
        resharded.kill()
    subprocess.run([program, "store", "check", data], check=True)
    broker.start()

    reader = connect("reader", clean=False, to=broker)
    assert reader.has_session
    assert sorted(reader.payloads(2)) == [b"job", b"order"]
    reader.subscribe("state/+", 1)
    message = reader.receive()
    assert (message.payload, message.retain) == (b"new", True)
    reader.publish("ticks", "tick")
    assert reader.payloads(1) == [b"tick"]


@pytest.mark.ringmq_only("ActiveMQ delivers the repeat")
def test_a_repeated_qos_2_publish_is_delivered_once_even_across_a_reconnect(connect, raw, name):
    reader, writer, publish = connect(), raw().connect(name, flags=0), text(name) + b"\0\7"
    reader.subscribe(name, 2)
    assert writer.ask(0x34, publish + b"once") == writer.ask(0x3C, publish + b"once") == (0x50, b"\0\7")
    writer = raw().connect(name, flags=0)
    assert writer.ask(0x3C, publish + b"once") == (0x50, b"\0\7")
    assert writer.ask(0x62, b"\0\7") == (0x70, b"\0\7")
    writer.ask(0x34, publish + b"next")
    assert reader.payloads(2) == [b"once", b"next"]


@pytest.mark.ringmq_only("it expects the resumption that the specification asks for")
def test_a_received_qos_2_message_resumes_with_its_release(connect, raw, name):
    reader = raw().connect(name, flags=0)
    reader.ask(0x82, b"\0\1" + text(name) + b"\2")
    connect().publish(name, "", 2)
    packet_id = reader.receive()[1][-2:]
    assert reader.ask(0x50, packet_id) == raw().connect(name, flags=0).receive() == (0x62, packet_id)


@pytest.mark.ringmq_only("ActiveMQ reads destination syntax in names, and sends advisories to #")
def test_names_are_literal_and_advisories_stay_out(connect, start_broker):
    broker = start_broker()
    reader = connect(to=broker)
    reader.subscribe("#", 1)
    writer = connect(to=broker)
    for topic in ["x,y", "o?k=v", " spaces ", "a%2Cb", "queue://a,b", "*/>"]:
        writer.publish(topic, "")
        assert reader.receive().topic == topic


@pytest.mark.ringmq_only("it expects packets to count that came just before a close")
def test_a_client_need_not_wait_for_its_connack(connect, raw, name):
    reader, writer = connect(), raw()
    reader.subscribe(name, 0)
    writer.send_connect(name)
    writer.send(0x30, text(name) + b"hasty")
    writer.socket.shutdown(socket.SHUT_WR)
    assert reader.payloads(1) == [b"hasty"]


@pytest.mark.ringmq_only("ActiveMQ acknowledges a publish that it refused")
def test_what_the_broker_refuses_is_never_acknowledged(connect, start_broker):
    broker = start_broker(inside=guards("topic"))
    assert connect(login=("ann", "wrong"), to=broker).code == "Not authorized"
    old, new = (connect("", version, login=("ann", "secret"), to=broker) for version in (V3_1_1, V5))
    assert (old.subscribe("open/a", 1), old.subscribe("closed", 1), new.subscribe("closed", 1)) == (1, 0x80, 0x87)
    assert (new.publish("closed", ""), new.publish("open/a", "")) == (0x87, 0)
    old.paho.publish("closed", "", 1)
    assert old.endings.get(timeout=PATIENCE_S) and old.replies.empty()


@needs_5
def test_properties_arrive_as_they_were_sent(connect, name):
    client = connect(version=V5)
    assert client.offered.AssignedClientIdentifier
    client.subscribe(name, 1, properties=properties_of(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=300))
    sent = {
        "PayloadFormatIndicator": 1,
        "ContentType": "text/plain",
        "ResponseTopic": "back/v1.2",
        "CorrelationData": b"\xff\0",
        "UserProperty": [("b", "1"), ("a", "😀"), ("b", "2")],
    }
    client.publish(name, "😀", MessageExpiryInterval=600, **sent)
    message = client.receive()
    assert {key: getattr(message.properties, key) for key in sent} == sent
    assert (message.payload.decode(), message.properties.SubscriptionIdentifier) == ("😀", [300])
    assert 500 < message.properties.MessageExpiryInterval <= 600


@needs_5
def test_a_jms_request_gets_its_reply(connect, jms, name):
    client, reply_to = connect(version=V5), jms.temporary_queue()
    client.subscribe(name, 2)
    jms.send(f"topic://{name}", "ask", reply_to=reply_to, correlation_id="c1", properties={"size": 2.5})
    request = client.receive()
    asked = request.properties
    assert (request.qos, asked.UserProperty) == (1, [("size", "2.5")])
    answer = {"CorrelationData": asked.CorrelationData, "UserProperty": ("k", "v"), "PayloadFormatIndicator": 1}
    client.publish(asked.ResponseTopic, "😀", **answer)
    reply = jms.receive(reply_to)
    assert (reply["body"], reply["correlation_id"], reply["properties"]["k"]) == ("😀", "c1", "v")


@needs_5
def test_messages_and_sessions_expire(connect, name):
    writer = connect(version=V5)
    for client_id, expiry_s in [(f"{name}-brief", 1), (name, 600)]:
        reader = connect(client_id, V5, SessionExpiryInterval=expiry_s)
        reader.subscribe(name, 1)
        reader.leave()
    writer.publish(name, "stale", MessageExpiryInterval=1)
    writer.publish(name, "fresh")
    time.sleep(2.5)
    assert not connect(f"{name}-brief", V5, clean=False).has_session
    reader = connect(name, V5, clean=False)
    assert reader.payloads(1) == [b"fresh"]
    reader.leave()
    assert not connect(name, V5, clean=False).has_session


@needs_5
def test_a_shared_subscription_gives_each_message_to_one_member_and_ends_with_the_last(connect, name):
    first, second, writer, shared = connect(version=V5), connect(version=V5), connect(), f"$share/g/{name}/#"
    first.subscribe(shared, 1)
    second.subscribe(shared, 1)
    for number in range(10):
        writer.publish(name, number)
    assert sorted(first.payloads(5) + second.payloads(5)) == [b"%d" % number for number in range(10)]
    first.publish(f"other/{name}", "after its acks")
    first.unsubscribe(shared)
    writer.publish(name, "left")
    assert second.payloads(1) == [b"left"]
    second.unsubscribe(shared)
    writer.publish(name, "unheard")
    first.subscribe(shared, 1)
    writer.publish(name, "anew")
    assert first.payloads(1) == [b"anew"]


@needs_5
def test_subscription_options_take_effect(connect, name):
    client, other = connect(version=V5, MaximumPacketSize=200), connect()
    other.publish(name, "not wanted", retain=True)
    client.subscribe(name, options=SubscribeOptions(1, noLocal=True, retainAsPublished=True, retainHandling=2))
    client.publish(name, "own")
    other.publish(name, "too large" * 30)
    other.publish(name, "flagged", retain=True)
    message = client.receive()
    assert (message.payload, message.retain) == (b"flagged", True)


@needs_5
def test_the_receive_maximum_covers_all_filters(connect, raw, name):
    reader, writer = raw().connect(name, level=5, properties=b"\x21\0\1"), connect()
    reader.ask(0x82, b"\0\1\0" + text(f"{name}/a") + b"\1" + text(f"{name}/b") + b"\1")
    writer.publish(f"{name}/a", "")
    packet_id = reader.receive()[1][-3:-1]
    writer.publish(f"{name}/b", "b")
    assert reader.ask(0xC0) == (0xD0, b"")
    assert reader.ask(0x40, packet_id)[1].endswith(b"b")


@needs_5
@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        (b"\x36\5\0\1a\0\1", 0x81),
        (b"\x30\4\0\1\xff\0", 0x81),
        (b"\x30\xff\xff\xff\xff", 0x81),
        (b"\x30\xff\xff\xff\x7f", 0x95),
        (b"\x30\4\0\1#\0", 0x90),
        (b"\x30\7\0\1a\3\x23\0\1", 0x94),
    ],
)
def test_bad_input_gets_its_reason_code(raw, name, packet, reason):
    client = raw().connect(name, level=5)
    client.socket.sendall(packet)
    assert (client.receive(), client.receive()) == ((0xE0, bytes([reason])), None)
