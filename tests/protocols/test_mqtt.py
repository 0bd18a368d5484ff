import contextlib
import socket
import subprocess
import time

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.subscribeoptions import SubscribeOptions

from broker import guards
from mqtt_client import V3_1, V3_1_1, V5, Client, Raw, connect_packet, number, packet, properties_of, text
from tools import PATIENCE_S

needs_5 = pytest.mark.ringmq_only("ActiveMQ lacks MQTT 5")
every_version = pytest.mark.parametrize("version", [V3_1, V3_1_1, pytest.param(V5, marks=needs_5)])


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
    payloads = [b"%d" % index for index in range(300)] + [b"x" * 1_000_000]
    for payload in payloads:
        writer.paho.publish(name, payload, qos)
    assert reader.payloads(len(payloads)) == payloads


@pytest.mark.parametrize("by", ["ws", "auto"])
def test_other_listeners_carry_mqtt(connect, name, by):
    client = connect(by=by)
    client.subscribe(name, 2)
    client.publish(name, b"\xff" * 60_000, 2)
    assert client.payloads(1) == [b"\xff" * 60_000]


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


def test_a_will_can_be_retained(connect, name):
    reader = connect()
    reader.subscribe(name, 1)
    connect(will=(name, "lost", 1, True)).paho.socket().shutdown(socket.SHUT_RDWR)
    reader.receive()
    latecomer = connect()
    latecomer.subscribe(name, 1)
    assert latecomer.payloads(1) == [b"lost"]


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
    serve = [program, "serve", "--config", broker.config, "--data", broker.data, "--console", "off"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*serve, "--shards", "3"], **output) as resharded:
        assert any(" ready " in line for line in resharded.stdout)
        resharded.kill()
    subprocess.run([program, "store", "check", broker.data], check=True)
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
    for index in range(10):
        writer.publish(name, index)
    assert sorted(first.payloads(5) + second.payloads(5)) == [b"%d" % index for index in range(10)]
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
    ("data", "reason"),
    [
        (b"\x36\5\0\1a\0\1", 0x81),
        (b"\x30\4\0\1\xff\0", 0x81),
        (b"\x30\xff\xff\xff\xff", 0x81),
        (b"\x30\xff\xff\xff\x7f", 0x95),
        (b"\x30\4\0\1#\0", 0x90),
        (b"\x30\7\0\1a\3\x23\0\1", 0x94),
        (packet(0x30, text("a" * 4097) + b"\0"), 0x90),
        (packet(0x30, text("a") + number(5 * 1001) + b"\x26\0\0\0\0" * 1001), 0x97),
        (packet(0x82, b"\0\1\0" + b"\0\1a\0" * 1025), 0x97),
    ],
    ids=lambda value: value[:12].hex() if isinstance(value, bytes) else None,
)
def test_bad_input_gets_its_reason_code(raw, name, data, reason):
    client = raw().connect(name, level=5)
    client.socket.sendall(data)
    assert (client.receive(), client.receive()) == ((0xE0, bytes([reason])), None)


@needs_5
def test_filters_past_a_sessions_limits_are_refused(connect, name):
    many, long = connect(version=V5), connect(version=V5)
    assert many.subscribe([(f"{name}/{index}", SubscribeOptions()) for index in range(1024)]) == 0
    assert many.subscribe(name) == 0x97
    assert [long.subscribe(f"{name}/{index}".ljust(4096, "x")) for index in range(17)] == [0] * 16 + [0x97]


@needs_5
@pytest.mark.parametrize(("client_id", "reason"), [("a" * 4097, 0x85), ("a" * 65535, None)], ids=["id", "packet"])
def test_a_connect_past_the_limits_is_refused(raw, client_id, reason):
    client = raw()
    # Only its start, so that the refusal does not cross the rest.
    client.socket.sendall(connect_packet(client_id, level=5)[:8192])
    assert client.receive() == (reason and (0x20, bytes([0, reason, 0])))
