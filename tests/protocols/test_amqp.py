import socket
import struct
import subprocess
import time
import uuid

import pytest
from proton import Delivery, Described, Link, Message, Terminus, int32, symbol, ubyte, ulong

from amqp_client import Client
from broker import guards
from tools import HERE, JAVA, PATIENCE_S, jars

SELECTOR, NO_LOCAL = ulong(0x468C00000004), symbol("apache.org:no-local-filter:list")


@pytest.fixture
def connect(broker):
    clients = []

    def connect(to=broker, **settings):
        clients.append(Client(to.ports["amqp"], **settings))
        return clients[-1]

    yield connect
    for client in clients:
        client.socket.close()


@pytest.fixture
def client(connect):
    return connect()


def test_open_offers_what_qpid_jms_looks_for(client):
    assert {"ANONYMOUS-RELAY", "DELAYED_DELIVERY"} <= set(client.connection.remote_offered_capabilities)
    assert client.connection.remote_properties["topic-prefix"] == "topic://"


def test_a_container_id_in_use_is_refused(connect, name):
    connect(container=name)
    second = connect(container=name)
    assert second.error_of(second.connection) == "amqp:invalid-field"
    assert second.connection.remote_properties["amqp:connection-establishment-failed"]


def test_sasl_checks_the_password_and_links_need_rights(start_broker, connect):
    guarded = start_broker(inside=guards("queue"))
    for login in ({"user": "ann", "password": "wrong"}, {}):
        assert connect(guarded, **login).transport.condition.name == "amqp:unauthorized-access"
    ann = connect(guarded, user="ann", password="secret")
    ann.send_to("open.door", "in")
    assert ann.bodies_in("open.door") == ["in"]
    assert ann.error_of(ann.sender("shut")) == "amqp:unauthorized-access"
    assert ann.error_of(ann.receiver("shut")) == "amqp:unauthorized-access"
    refused = ann.send(ann.sender(), Message(address="shut"))
    assert (refused.remote_state, refused.remote.condition.name) == (Delivery.REJECTED, "amqp:unauthorized-access")


@pytest.mark.ringmq_only("ActiveMQ needs an option for it")
def test_sasl_may_be_left_out(connect, name):
    connect(sasl=False).send_to(name, "plain")


def test_amqp_to_amqp_is_exact(client, name):
    sent = Message(body={"a": [1, ubyte(2), {symbol("k"): uuid.uuid4()}]}, id=uuid.uuid4(), correlation_id=b"\x01")
    sent.durable, sent.subject, sent.properties, sent.annotations = True, "😀", {"n": ulong(7)}, {"x-opt-mine": 1.5}
    client.send(client.sender(name), sent)
    assert client.receive_bytes(client.receiver(name))[0] == sent.encode()


def test_credit_is_the_only_window_and_drain_uses_up_the_rest(client, connect, name):
    client.send_to(name, *range(6))
    link = client.receiver(name, credit=2)
    assert [client.receive(link, None).body for _ in range(2)] == [0, 1]
    other = connect()
    assert other.receive(other.receiver(name, credit=1)).body == 2
    assert client.drain(link, 10) == [3, 4, 5]
    assert link.credit == 0
    client.send_to(name, 6)
    assert other.bodies_in(name) == [6]


def test_one_link_reads_several_queues(client, name):
    for index in range(6):
        client.send_to(f"{name}.{index}", index)
    link = client.receiver(f"{name}.>", credit=0)
    taken = []
    for _ in range(3):
        link.flow(1)
        taken.append(client.receive(link).body)
    assert sorted(taken + client.drain(link)) == list(range(6))


@pytest.mark.parametrize("presettled", [False, True])
def test_a_sender_gets_more_credit_and_its_order_holds(client, name, presettled):
    sender, count = client.sender(name, presettled), 2500
    for index in range(count):
        client.start_send(sender, Message(body=index))
    link = client.receiver(name, credit=count, presettled=presettled)
    assert [client.receive(link).body for _ in range(count)] == list(range(count))
    client.end(link)
    assert client.bodies_in(name) == []


@pytest.mark.parametrize("kind", ["queue", "topic"])
@pytest.mark.parametrize(
    ("outcome", "failed", "count"),
    [(Delivery.RELEASED, False, 0), (Delivery.MODIFIED, False, 0), (Delivery.MODIFIED, True, 1)],
)
def test_a_released_or_modified_message_comes_again(client, name, kind, outcome, failed, count):
    link = client.receiver(f"{kind}://{name}")
    client.send_to(f"{kind}://{name}", "again", priority=7)
    client.settle(client.receive(link, None), outcome, failed)
    message = client.receive(link)
    assert (message.body, message.priority, message.delivery_count) == ("again", 7, count)
    assert client.drain(link) == []


@pytest.mark.ringmq_only("ActiveMQ keeps it for the same link")
def test_a_released_message_is_free_for_another_consumer(client, connect, name):
    client.send_to(name, "yours")
    client.receive(client.receiver(name, credit=1), Delivery.RELEASED)
    other = connect()
    assert other.receive(other.receiver(name)).body == "yours"


@pytest.mark.parametrize("outcome", [Delivery.REJECTED, Delivery.MODIFIED])
def test_a_rejected_or_undeliverable_message_is_a_dead_letter(client, name, outcome):
    client.send_to(name, "bad", durable=True, subject=name)
    client.settle(client.receive(client.receiver(name), None), outcome, undeliverable=True)
    mine = {symbol("s"): Described(SELECTOR, f"JMSType = '{name}'")}
    assert client.receive(client.receiver("ActiveMQ.DLQ", filters=mine)).body == "bad"


def test_what_a_lost_client_left_unsettled_comes_back_flagged(client, connect, name):
    client.send_to(name, "twice")
    lost = connect()
    lost.receive(lost.receiver(name), None)
    lost.socket.close()
    assert client.receive(client.receiver(name)).delivery_count == 1


def test_what_a_closed_link_left_unsettled_comes_back_as_it_was(client, name):
    client.send_to(name, "prefetched")
    link = client.receiver(name)
    client.receive(link, None)
    client.end(link)
    assert client.receive(client.receiver(name)).delivery_count == 0


@pytest.mark.ringmq_only("ActiveMQ can block the whole connection")
def test_a_full_queue_holds_back_only_its_own_senders(start_broker, connect):
    policy = """<destinationPolicy><policyMap><policyEntries>
      <policyEntry queue="small" memoryLimit="20kb">
        <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
      </policyEntry>
    </policyEntries></policyMap></destinationPolicy>"""
    client = connect(start_broker(inside=policy, options={"amqp": "transport.producerCredit=8"}))
    sender, count = client.sender("small"), 0
    for _ in range(100):
        if sender.credit:
            client.start_send(sender, Message(body=[count, "x" * 2000]))
            count += 1
        client.send_to("other", "passes")
    assert count < 100
    link = client.receiver("small", credit=count)
    assert [client.receive(link).body[0] for _ in range(count)] == list(range(count))
    client.until(lambda: sender.credit)


@pytest.mark.ringmq_only("ActiveMQ multiplies a prefetch of 0, and keeps nothing")
def test_a_pending_limit_that_is_a_rate_counts_from_the_policys_prefetch(start_broker, connect):
    policy = """<destinationPolicy><policyMap><policyEntries>
      <policyEntry topic="news" topicPrefetch="3"><pendingMessageLimitStrategy>
        <prefetchRatePendingMessageLimitStrategy multiplier="2"/>
      </pendingMessageLimitStrategy></policyEntry>
    </policyEntries></policyMap></destinationPolicy>"""
    client = connect(start_broker(inside=policy))
    link = client.receiver("topic://news", credit=0)
    client.send_to("topic://news", *range(10))
    assert client.drain(link) == list(range(4, 10))


def test_a_receiver_may_settle_second(client, name):
    client.send_to(name, "once")
    link = client.session.receiver(name)
    link.source.address, link.rcv_settle_mode = name, Link.RCV_SECOND
    client.attach(link).flow(1)
    delivery = client.receive(link, None).delivery
    delivery.update(Delivery.ACCEPTED)
    client.until(lambda: delivery.settled)
    client.end(link)
    assert client.bodies_in(name) == []


def test_a_selector_filters_and_only_known_filters_are_echoed(client, name):
    for size in (5, 50):
        client.send_to(name, size, properties={"size": int32(size)})
    filters = {symbol("any"): Described(SELECTOR, "size > 10"), symbol("odd"): Described(symbol("x:y"), "z")}
    link = client.receiver(name, filters=filters)
    assert client.receive(link).body == 50
    link.remote_source.filter.rewind()
    link.remote_source.filter.next()
    assert list(link.remote_source.filter.get_object()) == ["any"]
    bad = client.receiver(name, filters={symbol("any"): Described(SELECTOR, "size >")})
    assert client.error_of(bad) == "amqp:invalid-field"


def test_no_local_leaves_out_the_connections_own_messages(client, connect, name):
    link = client.receiver(f"topic://{name}", filters={symbol("n"): Described(NO_LOCAL, [])})
    client.send_to(f"topic://{name}", "mine")
    connect().send_to(f"topic://{name}", "theirs")
    assert client.receive(link).body == "theirs"


def test_a_browser_takes_nothing(client, name):
    client.send_to(name, 1, 2, 3)
    link = client.receiver(name, distribution_mode=Terminus.DIST_MODE_COPY)
    assert [client.receive(link).body for _ in range(3)] == [1, 2, 3]
    assert client.bodies_in(name) == [1, 2, 3]


def test_an_address_takes_consumer_options(client, name):
    first, second = (client.receiver(f"{name}?consumer.exclusive=true") for _ in range(2))
    client.send_to(name, 1, 2, 3)
    assert ([client.receive(first).body for _ in range(3)], client.drain(second)) == ([1, 2, 3], [])


def test_a_dynamic_node_takes_replies_until_its_link_closes(client, connect):
    link, server = client.receiver(dynamic=True), connect()
    address, relay = link.remote_source.address, server.sender()
    assert address.startswith("temp-queue://")
    server.send(relay, Message(address=address, body="reply"))
    assert client.receive(link).body == "reply"
    client.end(link)
    assert server.send(relay, Message(address=address)).remote_state == Delivery.REJECTED


def test_the_anonymous_relay_routes_by_to(client, name):
    relay = client.sender()
    assert client.send(relay, Message(body="lost")).remote_state == Delivery.REJECTED
    client.send(relay, Message(address=f"queue://{name}", body="found"))
    assert client.bodies_in(name) == ["found"]


def test_a_durable_subscription_outlives_a_crash_but_not_a_close(start_broker, connect):
    own = start_broker()
    subscriber = connect(own, container="c")
    subscriber.receiver("topic://news", name="s", durability=Terminus.DELIVERIES)
    subscriber.close()
    connect(own).send_to("topic://news", "kept", durable=True)
    own.crash_and_restart()

    subscriber = connect(own, container="c")
    link = subscriber.receiver(name="s", type=Terminus.UNSPECIFIED)
    assert (link.remote_source.address, subscriber.receive(link).body) == ("topic://news", "kept")
    subscriber.end(link)
    subscriber.close()
    subscriber = connect(own, container="c")
    assert subscriber.error_of(subscriber.receiver(name="s", type=Terminus.UNSPECIFIED)) == "amqp:not-found"


def test_annotations_schedule_a_message(client, name):
    annotations = {"x-opt-delivery-delay": 300, "x-opt-delivery-period": 50, "x-opt-delivery-repeat": int32(2)}
    client.send_to(name, "later", annotations=annotations)
    client.send_to(name, "far", annotations={"x-opt-delivery-time": int(time.time() * 1000) + 3_600_000})
    link = client.receiver(name)
    assert [client.receive(link).body for _ in range(3)] + client.drain(link) == ["later"] * 3


def test_large_messages_pass_through_small_frames_and_a_small_window(connect, name):
    client = connect(max_frame_size=512, capacity=2048)
    bodies = [bytes([index]) * size for index, size in enumerate([300_000, 10, 5000])]
    client.send_to(name, *bodies)
    link = client.receiver(name)
    messages = [client.receive(link) for _ in bodies]
    assert [bytes(message.body) for message in messages] == bodies


@pytest.mark.ringmq_only("ActiveMQ answers no later transfer on that link")
def test_an_aborted_transfer_leaves_nothing(client, name):
    link = client.sender(name)
    client.until(lambda: link.credit)
    delivery = link.delivery("a")
    link.stream(Message(body="half").encode()[:-2])
    client.pump()
    delivery.abort()
    client.send(link, Message(body="whole"))
    assert client.bodies_in(name) == ["whole"]


@pytest.mark.ringmq_only("ActiveMQ keeps the silent one past its timeout")
def test_heartbeats_keep_a_quiet_client_and_a_silent_one_is_dropped(start_broker, connect):
    own = start_broker(options={"amqp": "wireFormat.idleTimeout=1000"})
    quiet, silent = connect(own, idle_timeout=1.0), connect(own)
    end = time.monotonic() + 2.5
    quiet.until(lambda: time.monotonic() > end)
    quiet.send_to("a", "still here")
    silent.socket.settimeout(PATIENCE_S)
    while silent.socket.recv(1024):
        pass


@pytest.mark.ringmq_only("ActiveMQ closes the connection")
def test_a_message_over_the_limit_ends_only_its_link(start_broker, connect):
    client = connect(start_broker(options={"amqp": "wireFormat.maxFrameSize=200000"}))
    link = client.sender("a")
    assert link.remote_max_message_size == 200_000
    client.start_send(link, Message(body=bytes(300_000)))
    assert client.error_of(link) == "amqp:link:message-size-exceeded"
    client.send_to("a", "small")


@pytest.mark.ringmq_only("the limits are ringmq's own")
def test_a_long_link_name_and_a_hasty_idle_timeout_are_refused(client, connect):
    client.session.sender("x" * 33_000).open()
    assert client.error_of(client.connection) == "amqp:resource-limit-exceeded"
    hasty = connect(idle_timeout=0.15)
    assert hasty.error_of(hasty.connection) == "amqp:invalid-field"


@pytest.mark.ringmq_only("ActiveMQ overflows its stack, or passes it on")
def test_a_malformed_message_is_rejected_and_a_deep_one_is_carried(client, name):
    link = client.sender(name)
    assert client.send(link, b"\x00\x53\x74\xd1\xff\xff\xff\xff").remote_state == Delivery.REJECTED
    levels = range(50_000, 0, -1)
    nested = b"".join(struct.pack(">BII", 0xD0, 9 * level - 4, 1) for level in levels) + b"\x40"
    deep = b"\x00\x53\x74" + struct.pack(">BII", 0xD1, len(nested) + 7, 2) + b"\xa1\x01k" + nested
    assert client.send(link, deep).remote_state == Delivery.ACCEPTED
    assert client.receive_bytes(client.receiver(name))[0] == deep


@pytest.mark.ringmq_only("ActiveMQ closes without a reason")
@pytest.mark.parametrize(
    ("data", "answer"),
    [
        (b"GET / HTTP/1.1\r\n", b"AMQP\x03\x01\x00\x00"),
        (b"AMQP\x00\x01\x00\x00\xff\xff\xff\xff", b"amqp:connection:framing-error"),
        (b"AMQP\x00\x01\x00\x00\x00\x00\x00\x00", b"amqp:connection:framing-error"),
        (b"AMQP\x00\x01\x00\x00\x00\x00\x00\x0d\x02\x00\x00\x00\x00\x53\x10\xc0\xff", b"amqp:decode-error"),
        (b"AMQP\x00\x01\x00\x00\x00\x00\x00\x0c\x02\x00\x00\x00\x00\x53\x17\x45", b"amqp:illegal-state"),
    ],
)
def test_bad_input_gets_an_amqp_error_and_a_close(broker, data, answer):
    with socket.create_connection(("127.0.0.1", broker.ports["amqp"]), PATIENCE_S) as raw:
        raw.sendall(data)
        assert answer in raw.makefile("rb").read()


@pytest.mark.parametrize("body", ["text 😀", b"\x00\xff", {"a": 1, "b": "two"}])
def test_a_jms_message_reaches_amqp(client, jms, name, body):
    jms.send(f"queue://{name}", body, properties={"size": 2.5}, reply_to="topic://back", correlation_id="c", type="t")
    message = client.receive(client.receiver(name))
    assert (message.body, message.properties, message.reply_to) == (body, {"size": 2.5}, "topic://back")
    assert (message.address, message.correlation_id, message.subject, message.durable) == (
        f"queue://{name}",
        "c",
        "t",
        True,
    )


def test_jms_sees_a_native_message_as_its_encoded_bytes(client, jms, name):
    sent = Message(body="text", properties={"n": 1}, subject="t", reply_to="topic://back", priority=6)
    client.send(client.sender(name), sent)
    message = jms.receive(f"queue://{name}")
    assert (message["body"], message["properties"]["n"], message["persistent"]) == (sent.encode(), 1, False)
    assert (message["type"], message["reply_to"], message["priority"]) == ("t", "topic://back", 6)


def test_the_raw_transformer_maps_nothing(start_broker, connect, connect_jms):
    own = start_broker(options={"amqp": "transport.transformer=raw"})
    client, sent = connect(own), Message(body="text", properties={"n": 1})
    client.send(client.sender("a"), sent)
    message = connect_jms(own.url("tcp")).receive("queue://a")
    assert (message["body"], message["persistent"], "n" in message["properties"]) == (sent.encode(), True, False)


def test_the_jms_transformer_converts_bodies_and_restores_them(start_broker, connect, connect_jms):
    own = start_broker(options={"amqp": "transport.transformer=jms"})
    client, jms = connect(own), connect_jms(own.url("tcp"))
    json, number = Message(body=b'"\xc3\xa9"', inferred=True, content_type="application/json"), Message(body=7)
    cases = [(Message(body=body), body) for body in ("text 😀", b"\x00\xff", {"a": 1, "b": "two"})]
    for sent, seen in [*cases, (json, '"é"'), (number, number.encode())]:
        client.send(client.sender("to.jms"), sent)
        assert jms.receive("queue://to.jms")["body"] == seen
    link = client.receiver("to.amqp")
    for sent in [json, number, Message(body=[1, "b"], inferred=True), *(sent for sent, _ in cases)]:
        sent.id, sent.correlation_id, sent.annotations = uuid.uuid4(), b"\x01\x02", {"x-opt-mine": "a"}
        client.send(client.sender("to.amqp"), sent)
        back = client.receive(link)
        assert (back.body, back.inferred, back.id, back.correlation_id) == (
            sent.body,
            sent.inferred,
            sent.id,
            b"\x01\x02",
        )
        assert back.annotations["x-opt-mine"] == "a"


@pytest.mark.parametrize(
    "body",
    ["text 😀", b"\x00\xff", pytest.param({"a": 1}, marks=pytest.mark.ringmq_only("from ActiveMQ it is no map"))],
)
def test_qpid_jms_reads_openwire_and_replies(broker, jms, connect_jms, name, body):
    qpid, replies = connect_jms(broker.url("amqp")), jms.temporary_queue()
    jms.send(f"queue://{name}", body, reply_to=replies)
    request = qpid.receive(f"queue://{name}")
    assert request["body"] == body
    qpid.send(request["reply_to"], "done", properties={"n": 1})
    assert jms.receive(replies)["properties"]["n"] == 1


@pytest.mark.parametrize(("listener", "scheme"), [("ws", "amqpws"), ("auto", "amqp")])
def test_amqp_passes_through_websocket_and_detection(broker, connect_jms, name, listener, scheme):
    qpid, body = connect_jms(f"{scheme}://127.0.0.1:{broker.ports[listener]}"), "😀" * 100_000
    qpid.send(f"queue://{name}", body)
    assert qpid.receive(f"queue://{name}")["body"] == body


def test_qpid_jms_scenarios(broker, name):
    command = [*JAVA, "-cp", jars("clients"), HERE / "QpidJms.java", broker.url("amqp"), name]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
