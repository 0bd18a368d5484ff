import json
import time

import pytest

from stomp_client import converse

VERSIONS = pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
CONNECT = b"CONNECT\naccept-version:1.2\n\n\0"
DISCONNECT = b"DISCONNECT\nreceipt:bye\n\n\0"


@pytest.fixture
def client(connect_stomp):
    return connect_stomp()


@pytest.fixture
def queue(name):
    return f"/queue/{name}"


def fill(client, queue, texts, headers=None):
    for text in texts:
        client.send(queue, text, headers)


def left_after(client, queue):
    client.do("UNSUBSCRIBE", {"id": queue})
    client.subscribe(queue)
    return client.rest(queue)


@VERSIONS
def test_a_message_keeps_its_body_and_headers(connect_stomp, queue, version):
    client = connect_stomp(version=version)
    assert client.greeting.headers["version"] == version
    sent = {"persistent": "true", "priority": "7", "expires": "4102444800000", "correlation-id": "c", "type": "t"}
    sent |= {"reply-to": "/topic/back", "城市": "北京"} | ({"odd": "a:b\nc\\d"} if version != "1.0" else {})
    client.send(queue, "hi 😀", sent)
    client.subscribe(queue)
    message = client.receive()
    assert message.body.decode() == "hi 😀"
    assert message.headers.items() >= (sent | {"destination": queue, "subscription": queue}).items()
    assert not {"content-length", "receipt", "redelivered"} & message.headers.keys()


def test_the_length_or_amq_msg_type_decides_between_text_and_bytes(client, jms, name):
    client.send(name, "plain")
    client.send(name, b"\0\xff")
    client.send(name, b"forced", {"amq-msg-type": "text"})
    client.send(name, "forced", {"amq-msg-type": "bytes"})
    got = [jms.receive(f"queue://{name}") for _ in range(4)]
    assert [message["body"] for message in got] == ["plain", b"\0\xff", "forced", b"forced"]
    assert (got[0]["persistent"], got[0]["priority"]) == (False, 4)


def test_compressed_bodies_and_typed_properties_arrive_as_text(client, connect_jms, broker, name, queue):
    jms = connect_jms(broker.url("tcp") + "?jms.useCompression=true")
    jms.send(f"queue://{name}", "text" * 99, properties={"a": 2.0, "b": True})
    jms.send(f"queue://{name}", b"\0\1" * 99)
    client.subscribe(queue)
    first, second = client.receive(), client.receive()
    assert (first.body, first.headers["a"], first.headers["b"]) == (b"text" * 99, "2.0", "true")
    assert (second.body, second.headers["content-length"]) == (b"\0\1" * 99, "198")


def test_a_message_of_many_reads_arrives_whole(client, queue):
    client.send(queue, body := bytes(range(1, 256)) * 4000)
    client.subscribe(queue)
    assert client.receive().body == body


@VERSIONS
@pytest.mark.parametrize("mode, left", [("client", ["c"]), ("client-individual", ["a", "c"])])
def test_what_is_not_acknowledged_comes_back(connect_stomp, queue, version, mode, left):
    client = connect_stomp(version=version)
    fill(client, queue, "abc")
    client.subscribe(queue, {"ack": mode})
    client.settle([client.receive() for _ in "abc"][1])
    client.do("UNSUBSCRIBE", {"id": queue})
    client.subscribe(queue)
    again = [client.receive() for _ in left]
    assert [(it.body.decode(), it.headers["redelivered"]) for it in again] == [(text, "true") for text in left]
    assert client.rest(queue) == []


def test_automatic_acks_consume_and_keep_the_window_open(client, queue):
    fill(client, queue, "abcde")
    client.subscribe(queue, {"activemq.prefetchSize": "2"})
    assert (client.texts(5), left_after(client, queue)) == (list("abcde"), [])


def test_the_window_leaves_the_rest_to_others(client, connect_stomp, queue):
    fill(client, queue, "abc")
    client.subscribe(queue, {"ack": "client", "activemq.prefetchSize": "1"})
    assert client.texts(1) == ["a"]
    other = connect_stomp()
    other.subscribe(queue)
    assert other.rest(queue) == ["b", "c"]


def test_a_nack_makes_a_dead_letter_at_once(client, queue, name):
    client.send(queue, "bad", {"persistent": "true", "mark": name})
    client.subscribe(queue, {"ack": "client-individual"})
    client.settle(client.receive(), "NACK")
    client.subscribe("/queue/ActiveMQ.DLQ", {"selector": f"mark = '{name}'"})
    assert client.receive().headers["original-destination"] == queue


def test_transactions_overlap_and_only_a_commit_sends(client, queue):
    for transaction in ("kept", "dropped"):
        client.do("BEGIN", {"transaction": transaction})
        client.send(queue, transaction, {"transaction": transaction})
    client.do("ABORT", {"transaction": "dropped"})
    client.do("COMMIT", {"transaction": "kept"})
    client.subscribe(queue)
    assert client.rest(queue) == ["kept"]


@pytest.mark.parametrize("ending, left", [("COMMIT", []), ("ABORT", ["a"])])
def test_an_ack_counts_only_if_its_transaction_commits(client, queue, ending, left):
    client.send(queue, "a")
    client.subscribe(queue, {"ack": "client"})
    client.do("BEGIN", {"transaction": "t"})
    client.settle(client.receive(), transaction="t")
    client.do(ending, {"transaction": "t"})
    assert left_after(client, queue) == left


def test_a_commit_stays_ahead_of_later_sends(client, broker, queue):
    send = f"SEND\ndestination:{queue}\npersistent:true\n"
    rounds = [f"BEGIN\ntransaction:t\n\n\0{send}transaction:t\n\nin\0COMMIT\ntransaction:t\n\n\0{send}\nout\0"] * 20
    assert b"receipt-id:bye" in converse(broker.ports["stomp"], CONNECT + "".join(rounds).encode() + DISCONNECT)
    client.subscribe(queue)
    assert client.rest(queue) == ["in", "out"] * 20


def test_the_receipt_of_a_subscription_precedes_its_first_message(client, queue):
    client.send(queue, "waiting")
    client.raw.get_listener("").on_message = client.replies.put
    client.raw.send(f"{queue}.slow", "to be synced", headers={"persistent": "true", "receipt": "sent"})
    client.raw.subscribe(queue, "s", headers={"receipt": "subscribed"})
    assert [client.reply().headers.get("receipt-id") for _ in range(3)] == ["sent", "subscribed", None]


def test_a_selector_converts_string_properties(client, queue):
    client.send(queue, "small", {"size": "9"})
    client.send(queue, "large", {"size": "100"})
    client.subscribe(queue, {"selector": "size > 10"})
    assert client.texts(1) == ["large"]


def test_wildcards_and_comma_lists_work(client, name):
    client.subscribe(f"/topic/{name}.>")
    client.subscribe(f"/queue/{name}")
    client.send(f"/topic/{name}.a.b,/queue/{name}", "both")
    assert client.texts(2) == ["both"] * 2


@pytest.mark.parametrize("header", [{"activemq.exclusive": "true"}, {"activemq.priority": "5"}])
def test_an_exclusive_or_preferred_subscription_gets_everything(client, connect_stomp, queue, header):
    connect_stomp().subscribe(queue)
    client.subscribe(queue, header)
    fill(client, queue, "abcd")
    assert client.texts(4) == list("abcd")


def test_a_subscription_can_be_retroactive_and_leave_out_its_own_messages(client, connect_stomp, name):
    other, topic = connect_stomp(), f"/topic/{name}"
    other.send(topic, "earlier", {"ActiveMQ.Retain": "true"})
    client.subscribe(topic, {"activemq.retroactive": "true", "activemq.noLocal": "true"})
    client.send(topic, "own")
    other.send(topic, "later")
    assert client.texts(2) == ["earlier", "later"]


def test_a_delay_holds_a_message_back(client, queue):
    client.subscribe(queue)
    client.send(queue, "later", {"AMQ_SCHEDULED_DELAY": "1000"})
    client.send(queue, "now")
    assert client.texts(2) == ["now", "later"]


def test_a_browser_sees_copies_and_then_the_end(client, queue):
    fill(client, queue, "ab")
    client.subscribe(queue, {"browser": "true"})
    assert (client.texts(2), client.receive().headers["browser"]) == (["a", "b"], "end")
    assert left_after(client, queue) == ["a", "b"]


def test_a_reply_reaches_a_temporary_queue_under_its_alias(client, connect_stomp, queue):
    server = connect_stomp()
    server.subscribe(queue)
    client.subscribe("/temp-queue/answers")
    client.send(queue, "ping", {"reply-to": "/temp-queue/answers"})
    reply_to = server.receive().headers["reply-to"]
    assert reply_to.startswith("/remote-temp-queue/")
    server.send(reply_to, "pong")
    assert client.receive().headers["destination"] == "/temp-queue/answers"


def test_a_durable_subscription_outlasts_a_crash_until_it_is_deleted(start_broker, connect_stomp):
    broker, durable = start_broker(), {"activemq.subscriptionName": "news", "id": "s"}
    client = connect_stomp(broker.ports["stomp"], headers={"client-id": "me"})
    client.subscribe("/topic/news", durable)
    client.do("UNSUBSCRIBE", {"id": "s"})
    client.send("/topic/news", "kept", {"persistent": "true"})
    broker.crash_and_restart()
    client = connect_stomp(broker.ports["stomp"], headers={"client-id": "me"})
    client.subscribe("/topic/news", durable)
    assert client.texts(1) == ["kept"]
    assert client.ask("UNSUBSCRIBE", durable).cmd == "ERROR"
    client.do("UNSUBSCRIBE", {"id": "s"})
    assert [client.ask("UNSUBSCRIBE", durable).cmd for _ in range(2)] == ["RECEIPT", "ERROR"]


def test_maps_travel_as_json(client, jms, queue, name):
    entries = [{"string": ["city", "Oslo"]}, {"string": "size", "long": 3}]
    client.send(f"{queue}.in", json.dumps({"map": {"entry": entries}}), {"transformation": "jms-map-json"})
    assert jms.receive(f"queue://{name}.in")["body"] == {"city": "Oslo", "size": 3}
    jms.send(f"queue://{name}", {"city": "Oslo", "size": 3})
    client.subscribe(queue, {"transformation": "jms-map-json"})
    assert sorted(json.loads(client.receive().body)["map"]["entry"], key=len) == entries


def test_a_failed_transformation_passes_the_body_on(client, jms, name):
    client.send(name, "not JSON", {"transformation": "jms-map-json"})
    message = jms.receive(f"queue://{name}")
    assert message["body"] == "not JSON" and "transformation-error" in message["properties"]


@pytest.mark.parametrize(
    "command, headers",
    [
        ("SEND", {}),
        ("SEND", {"destination": "a", "transaction": "unknown"}),
        ("SUBSCRIBE", {"destination": "a"}),
        ("SUBSCRIBE", {"destination": "a", "id": "s", "selector": "a ="}),
        ("SUBSCRIBE", {"destination": "a", "id": "s", "activemq.subscriptionName": "on a queue"}),
        ("UNSUBSCRIBE", {"id": "unknown"}),
        ("ACK", {"id": "unknown"}),
        ("COMMIT", {"transaction": "unknown"}),
    ],
)
def test_a_failed_command_leaves_the_connection_open(client, queue, command, headers):
    assert client.ask(command, headers).cmd == "ERROR"
    client.send(queue, "still here")


@pytest.mark.parametrize(
    "frames",
    [
        b"CONNECT\naccept-version:3.0\n\n\0",
        b"CONNECT\nheart-beat:soon\n\n\0",
        b"SHOUT\n\n\0",
        b"SEND\ncontent-length:999999999999\n\n",
        b"SEND\nno colon\n\n\0",
        pytest.param(b"CONNECT\n" + b"a:b\n" * 1001, id="1001 headers"),
        pytest.param(b"CONNECT\na:" + b"b" * 10_239, id="a long header"),
        b"CONNECT\ncontent-length:65536\n\n",
    ],
)
@pytest.mark.ringmq_only("ActiveMQ keeps some of these open, and sends a stack trace")
def test_bad_input_gets_one_sentence_and_a_close(broker, frames):
    said = converse(broker.ports["stomp"], frames)
    assert said.startswith(b"ERROR\nmessage:") and len(said) < 250


@pytest.mark.ringmq_only("ActiveMQ words it otherwise")
def test_the_listener_limits_a_frame_and_the_time_to_log_in(start_broker, connect_stomp):
    options = "wireFormat.maxFrameSize=100000&wireFormat.connectionAttemptTimeout=1500"
    port = start_broker(options={"stomp": options}).ports["stomp"]
    client = connect_stomp(port)
    client.send("a", bytes(99_000))
    client.raw.send_frame("SEND", {"destination": "a", "content-length": 100_000})
    assert client.reply().headers["message"] == "The frame is over the limit of 100000 bytes"
    assert converse(port, b"CONN") == b""


def test_a_client_id_in_use_is_refused(connect_stomp, broker, name):
    connect_stomp(headers={"client-id": name})
    assert converse(broker.ports["stomp"], f"CONNECT\nclient-id:{name}\n\n\0".encode()).startswith(b"ERROR")


def test_the_broker_beats_and_drops_a_silent_client(broker):
    said = converse(broker.ports["stomp"], b"CONNECT\naccept-version:1.2\nheart-beat:600,200\n\n\0")
    greeting, beats = said.split(b"\0")[:2]
    assert b"heart-beat:200,600" in greeting and beats.startswith(b"\n\n")


@pytest.mark.ringmq_only("ActiveMQ allows a punctual client no margin")
def test_heart_beats_keep_an_idle_client(connect_stomp, queue):
    client = connect_stomp(heartbeats=(600, 0))
    time.sleep(1.5)
    client.send(queue, "still here")


@pytest.mark.ringmq_only("ActiveMQ cuts the text short, and lets the rest pass for a frame")
def test_text_with_a_nul_gets_a_length(client, jms, name, queue):
    jms.send(f"queue://{name}", "a\0b", properties={"subscription": "forged"})
    client.subscribe(queue)
    message = client.receive()
    assert (message.body, message.headers["subscription"]) == (b"a\0b", queue)


def test_one_port_serves_stomp_and_openwire(broker, connect_stomp, connect_jms, name):
    connect_stomp(broker.ports["auto"]).send(name, "hello")
    assert connect_jms(f"tcp://127.0.0.1:{broker.ports['auto']}").receive(f"queue://{name}")["body"] == "hello"


def test_detection_admits_only_the_listed_protocols(start_broker):
    port = start_broker(options={"auto": "auto.protocols=default"}).ports["auto"]
    assert converse(port, CONNECT) == converse(port, b"nonsense") == b""
