import pytest
import websocket

from broker import guards
from stomp_client import converse
from tools import PATIENCE_S

CONNECT = "CONNECT\naccept-version:1.2\n\n\0"
checks_origins = pytest.mark.ringmq_only("ActiveMQ admits any origin")


def open_socket(broker, subprotocols=("v12.stomp",), **options):
    return websocket.create_connection(
        broker.url("ws") + "/any/path", subprotocols=subprotocols, timeout=PATIENCE_S, **options
    )


def test_a_page_exchanges_text_with_jms(page, web_broker, connect_jms, name):
    jms = connect_jms(web_broker.url("tcp"))
    assert page.connect(web_broker.url("ws")) == "v12.stomp"
    page.send(f"/queue/{name}.out", "from the page 😀")
    assert jms.receive(f"queue://{name}.out")["body"] == "from the page 😀"
    jms.send(f"queue://{name}", long_text := "é" * 10_000)
    page.subscribe(f"/queue/{name}")
    assert page.receive()[0] == long_text


@pytest.mark.ringmq_only("ActiveMQ takes every body for UTF-8")
def test_a_page_exchanges_bytes(page, web_broker, name):
    page.connect(web_broker.url("ws"))
    page.subscribe(name)
    page.send(name, body := bytes(range(256)) * 400)
    assert page.receive()[0] == body


@checks_origins
def test_a_page_from_another_origin_is_refused_without_logins(page, broker):
    with pytest.raises(AssertionError, match="closed"):
        page.connect(broker.url("ws"))
    assert "allowed_origins" in broker.log()


@checks_origins
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"inside": guards("queue").replace("Plugin><users>", 'Plugin anonymousAccessAllowed="true"><users>')},
        {"inside": guards("queue"), "options": {"ws": "transport.allowedOrigins=https://shop.example"}},
    ],
    ids=["no logins", "anonymous logins", "a list"],
)
def test_an_origin_is_refused_for_every_protocol(start_broker, settings):
    broker = start_broker(**settings)
    for subprotocol in ("v12.stomp", "mqtt", "amqp"):
        for origin in ("https://page.example", "null", "http://127.0.0.1:1"):
            with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
                open_socket(broker, origin=origin, subprotocols=[subprotocol])


@pytest.mark.ringmq_only("ActiveMQ keeps some of these open")
@pytest.mark.parametrize("listener", ["stomp", "auto"])
def test_a_page_cannot_hide_frames_in_a_post_to_a_plain_port(broker, connect_stomp, name, listener):
    frames = f"\0{CONNECT}SEND\ndestination:{name}\n\nsmuggled\0"
    assert b"CONNECTED" not in converse(broker.ports[listener], f"POST / HTTP/1.1\r\nHost:a\r\n\r\n{frames}".encode())
    client = connect_stomp()
    client.subscribe(name)
    assert client.rest(name) == []


@checks_origins
def test_a_page_gains_nothing_by_giving_its_own_name_to_the_broker(broker):
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        open_socket(broker, host="page.example:80", origin="http://page.example:80")


def test_with_logins_any_origin_may_try_a_password(start_broker):
    broker = start_broker(inside=guards("queue"))
    for password, answer in [("secret", "CONNECTED"), ("wrong", "ERROR")]:
        client = open_socket(broker, origin="https://page.example")
        client.send(f"CONNECT\nlogin:ann\npasscode:{password}\n\n\0")
        assert client.recv().startswith(answer)


@pytest.mark.ringmq_only("ActiveMQ reads one frame from each message")
def test_messages_are_a_stream_coming_in_and_one_frame_each_going_out(broker):
    client = open_socket(broker, subprotocols=None)
    client.send(CONNECT + "BEGIN\ntransaction:t\nrec")
    client.send_binary(b"eipt:1\n\n\0DISCONNECT\nreceipt:2\n\n\0")
    assert client.recv().startswith("CONNECTED")
    assert [client.recv(), client.recv()] == [f"RECEIPT\nreceipt-id:{number}\n\n\0\n" for number in (1, 2)]
    assert client.recv_data(control_frame=True) == (websocket.ABNF.OPCODE_CLOSE, (1000).to_bytes(2, "big"))


def test_what_was_sent_before_a_close_is_kept(broker, jms, name):
    client = open_socket(broker)
    client.ping("there?")
    assert client.recv_data(control_frame=True) == (websocket.ABNF.OPCODE_PONG, b"there?")
    client.send(CONNECT)
    client.recv()
    client.send(f"SEND\ndestination:{name}\n\nlast words\0")
    client.close()
    assert jms.receive(f"queue://{name}")["body"] == "last words"


@pytest.mark.ringmq_only("the statuses and limits are ringmq's own")
def test_bad_input_gets_its_own_status(broker):
    assert converse(broker.ports["ws"], b"GET /".ljust(16 << 10, b"a")).startswith(b"HTTP/1.1 431")
    assert converse(broker.ports["ws"], b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").startswith(b"HTTP/1.1 426")
    assert converse(broker.ports["ws"], CONNECT.encode()).startswith(b"HTTP/1.1 400")
    client = open_socket(broker)
    client.sock.sendall(b"\x82\xff" + (1 << 20).to_bytes(8, "big") + b"mask")
    assert client.recv_frame().data == (1009).to_bytes(2, "big")
